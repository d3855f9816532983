// SPDX-License-Identifier: GPL-2.0-only
/*
 * The serving end of a survey. A request has a topic and a cursor; the reply is one page of
 * records and the cursor to go on from, so no state is kept between requests.
 *
 * The peer's other control messages wait meanwhile. So nothing here may wait for a donor, or
 * take a lock that anyone holds while waiting for a donor.
 */
#include <linux/delay.h>
#include <linux/module.h>

#include "api/monitor/monitor.h"
#include "api/swap/disk.h"
#include "cluster/config.h"
#include "cluster/node_list.h"
#include "donor/donor.h"
#include "region/monitor/blocked_tasks.h"
#include "store/inflight.h"

/* The most time that one page spends searching the processes. */
#define SEARCH_TIME	(HZ / 20)

/* A survey of swap waits this often, and this long each time, for jobs to be read. */
#define TAG_WAITS	25
#define TAG_WAIT_MS	20

#define LANES		(OCM_ROLE_WRITE + 1)

struct survey_reply {
	struct ocm_survey_question request;	/* a copy, since the page overwrites it */
	struct ocm_survey_writer out;
	kuid_t uid;		/* whose processes to list; invalid for everybody's */
	u64 major;		/* the cursor: (pid, region or waits), (rank, lane) or (region, tid) */
	u64 minor;
};

static void survey_put_counters(struct ocm_survey_writer *out, const struct ocm_counters *counters)
{
	ocm_survey_put(out, OCM_A_FAULTS, counters->faults);
	ocm_survey_put(out, OCM_A_HITS, counters->hits);
	ocm_survey_put(out, OCM_A_WAITS, counters->waits);
	ocm_survey_put(out, OCM_A_STALL_NS, counters->stall_ns);
	ocm_survey_put(out, OCM_A_READ, counters->read);
	ocm_survey_put(out, OCM_A_WRITTEN, counters->written);
	ocm_survey_put(out, OCM_A_PREFETCHED, counters->prefetched);
	ocm_survey_put(out, OCM_A_PREFETCH_USED, counters->prefetch_used);
}

static noinline_for_stack void survey_put_memory(struct ocm_survey_writer *out,
						 const struct ocm_disk_totals *swap)
{
	u64 id, count = 0, resident = 0, dirty = 0, degraded = swap->degraded, lost = swap->lost;
	struct ocm_region_info region;

	for (id = 0; ocm_region_info_next(id, &region); id = region.id + 1) {
		count++;
		resident += region.resident;
		dirty += region.dirty;
		/* A named region would count on every node that has it open. */
		if (!region.shared_id) {
			degraded += min(region.store.degraded, region.length);
			lost += min(region.store.lost, region.length);
		}
		cond_resched();
	}
	ocm_survey_put(out, OCM_A_REGIONS, count);
	ocm_survey_put(out, OCM_A_RESIDENT, resident);
	ocm_survey_put(out, OCM_A_DIRTY, dirty);
	ocm_survey_put(out, OCM_A_DEGRADED, degraded);
	ocm_survey_put(out, OCM_A_LOST, lost);
	if (swap->length) {
		ocm_survey_put(out, OCM_A_SWAP_LENGTH, swap->length);
		ocm_survey_put(out, OCM_A_SWAP_USED, swap->used);
	}
	ocm_survey_put(out, OCM_A_SWAP_READ, swap->read);
	ocm_survey_put(out, OCM_A_SWAP_WRITTEN, swap->written);
}

/* What the nodes of a pool should have in common. */
static void survey_put_settings(struct ocm_survey_writer *out)
{
	ocm_survey_put_text(out, OCM_A_MODULE_VERSION, THIS_MODULE->version);
	ocm_survey_put(out, OCM_A_VERSION_MAX, OCM_WIRE_VERSION_MAX);
	ocm_survey_put(out, OCM_A_NODES, ocm_node_list_size(NULL));
	ocm_survey_put(out, OCM_A_LIST_HASH, ocm_node_list_hash());
	ocm_survey_put(out, OCM_A_COPIES, READ_ONCE(ocm_settings.copies));
	ocm_survey_put(out, OCM_A_ENCRYPT, READ_ONCE(ocm_settings.encrypt));
	ocm_survey_put(out, OCM_A_SUSPICION_MS, READ_ONCE(ocm_settings.suspicion_ms));
	ocm_survey_put(out, OCM_A_TIMEOUT_MS, READ_ONCE(ocm_settings.timeout_ms));
	ocm_survey_put(out, OCM_A_LEASE_MS, READ_ONCE(ocm_settings.lease_ms));
}

/* Each survey_fill_*() moves the cursor past what it writes, and returns whether more is left. */
static bool survey_fill_totals(struct survey_reply *reply)
{
	struct ocm_survey_writer *out = &reply->out;
	struct ocm_donor_status donor;
	struct ocm_disk_totals swap;
	struct ocm_node_stats stats;

	ocm_donor_status(&donor);
	ocm_survey_put(out, OCM_A_LEND, donor.lend);
	ocm_survey_put(out, OCM_A_LENT, donor.lent);
	ocm_survey_put(out, OCM_A_FREE, donor.free);
	ocm_survey_put(out, OCM_A_BORROWED, ocm_node_list_borrowed());
	survey_put_settings(out);
	ocm_disk_totals(&swap);
	survey_put_memory(out, &swap);
	ocm_stats_of_node(&stats);
	ocm_survey_put(out, OCM_A_LOSSES, stats.losses);
	ocm_survey_put(out, OCM_A_AUTH_FAILURES, ocm_store_auth_failures());
	survey_put_counters(out, &stats.counters);
	ocm_survey_put_histogram(out, OCM_A_FAULT_TIMES, stats.wait_time);
	ocm_survey_end(out);
	return false;
}

static struct ocm_task_search survey_task_search(const struct survey_reply *reply)
{
	return (struct ocm_task_search){
		.pid = min_t(u64, reply->major, PID_MAX_LIMIT),
		.region = reply->minor,
		.uid = reply->uid,
		.deadline = jiffies + SEARCH_TIME,
	};
}

static void survey_put_task(struct ocm_survey_writer *out, const struct ocm_task_info *task)
{
	ocm_survey_put(out, OCM_A_PID, task->pid);
	ocm_survey_put(out, OCM_A_UID, from_kuid(&init_user_ns, task->uid));
	ocm_survey_put_text(out, OCM_A_EXECUTABLE, task->tag.exe);
	ocm_survey_put_text(out, OCM_A_JOB, task->tag.job);
	if (task->tag.rank >= 0)
		ocm_survey_put(out, OCM_A_TASK_RANK, task->tag.rank);
}

static bool survey_put_use(struct ocm_survey_writer *out, const struct ocm_task_info *task)
{
	struct ocm_region_info region;

	if (!ocm_region_info_next(task->region, &region) || region.id != task->region)
		return true;
	survey_put_task(out, task);
	ocm_survey_put(out, OCM_A_ID, region.id);
	if (region.shared_id)
		ocm_survey_put(out, OCM_A_SHARED_ID, region.shared_id);
	ocm_survey_put(out, OCM_A_LENGTH, region.length);
	ocm_survey_put(out, OCM_A_REMOTE, region.store.placed);
	ocm_survey_put(out, OCM_A_COPIES, region.store.copies);
	ocm_survey_put(out, OCM_A_HEALTH, region.store.health);
	ocm_survey_put(out, OCM_A_RESIDENT, region.resident);
	ocm_survey_put(out, OCM_A_DIRTY, region.dirty);
	survey_put_counters(out, &region.counters);
	return ocm_survey_end(out);
}

static bool survey_fill_uses(struct survey_reply *reply)
{
	struct ocm_task_search search = survey_task_search(reply);
	struct ocm_task_info task;

	while (ocm_task_seek(&search, &task) && survey_put_use(&reply->out, &task))
		search.region++;
	reply->major = search.pid;
	reply->minor = search.region;
	return !search.ended;
}

static bool survey_fill_swappers(struct survey_reply *reply)
{
	struct ocm_task_search search = survey_task_search(reply);
	struct ocm_task_info task;

	if (!ocm_disks_hold_swap())
		return false;
	search.swap = true;
	for (; ocm_task_seek(&search, &task); search.pid++) {
		/* End the page too, so that the peer's other messages get their turn. */
		if (task.tag_pending && reply->minor < TAG_WAITS) {
			reply->minor++;
			msleep(TAG_WAIT_MS);
			break;
		}
		survey_put_task(&reply->out, &task);
		ocm_survey_put(&reply->out, OCM_A_SWAPPED, task.swapped);
		ocm_survey_put(&reply->out, OCM_A_FAULTS, task.faults);
		if (!ocm_survey_end(&reply->out))
			break;
	}
	reply->major = search.pid;
	return !search.ended;
}

static bool survey_kill_job(struct survey_reply *reply)
{
	struct ocm_task_search search = survey_task_search(reply);
	struct ocm_task_info task;
	u32 killed = 0;

	while (ocm_task_seek(&search, &task)) {
		search.region++;
		if (strcmp(task.tag.job, reply->request.job))
			continue;
		ocm_task_kill(&task);
		killed++;
		search.pid++;
		search.region = 0;
	}
	if (killed)
		pr_info_ratelimited("killed %u processes to release job \"%*pE\"\n", killed,
				    (int)strlen(reply->request.job), reply->request.job);
	ocm_survey_put(&reply->out, OCM_A_PROCESSES, killed);
	ocm_survey_end(&reply->out);
	reply->major = search.pid;
	reply->minor = search.region;
	return !search.ended;
}

struct lane_load {
	u32 in_flight;
	u32 queued;
	unsigned long age;
};

static void survey_count_op(const struct ocm_op_info *op, void *lanes)
{
	static const enum ocm_lane_role roles[] = {
		[OCM_IO_DEMAND] = OCM_ROLE_DEMAND,
		[OCM_IO_READ] = OCM_ROLE_READ,
		[OCM_IO_WRITE] = OCM_ROLE_WRITE,
	};
	struct lane_load *lane = (struct lane_load *)lanes + roles[op->kind];

	if (op->state == OCM_OP_POSTED)
		lane->in_flight++;
	else
		lane->queued++;
	lane->age = max(lane->age, op->age);
}

static void survey_put_link(struct ocm_survey_writer *out, const struct ocm_node_info *donor,
			    const struct lane_load *load)
{
	ocm_survey_put_text(out, OCM_A_NAME, donor->name);
	/* While a donor is being reconnected, I/O to it still waits, so report it as down. */
	ocm_survey_put(out, OCM_A_STATE, donor->state == OCM_NODE_UP ? OCM_NODE_UP : OCM_NODE_DOWN);
	ocm_survey_put(out, OCM_A_SILENT_MS, jiffies64_to_msecs(donor->silent));
	ocm_survey_put(out, OCM_A_BORROWED, donor->borrowed);
	ocm_survey_put(out, OCM_A_READ, donor->read);
	ocm_survey_put(out, OCM_A_WRITTEN, donor->written);
	ocm_survey_put(out, OCM_A_IN_FLIGHT, load->in_flight);
	ocm_survey_put(out, OCM_A_QUEUED, load->queued);
}

/* Returns false if the page is full. */
static bool survey_put_lanes(struct survey_reply *reply, struct ocm_node *node)
{
	struct lane_load lanes[LANES] = {};
	struct ocm_node_info donor;
	bool written = reply->minor;
	u64 role;

	ocm_node_describe(node, &donor);
	if (donor.state != OCM_NODE_UP && !donor.borrowed)
		return true;
	ocm_store_visit_ops(node, survey_count_op, lanes);
	for (role = reply->minor; role < LANES; role++) {
		if (!lanes[role].in_flight && !lanes[role].queued)
			continue;
		survey_put_link(&reply->out, &donor, &lanes[role]);
		ocm_survey_put(&reply->out, OCM_A_LANE, role);
		ocm_survey_put(&reply->out, OCM_A_AGE_NS, jiffies64_to_nsecs(lanes[role].age));
		if (!ocm_survey_end(&reply->out))
			return false;
		reply->minor = role + 1;
		written = true;
	}
	if (written)
		return true;
	survey_put_link(&reply->out, &donor, &lanes[0]);
	return ocm_survey_end(&reply->out);
}

static bool survey_fill_links(struct survey_reply *reply)
{
	struct ocm_node *node;
	bool fits;

	for (; reply->major < U32_MAX && (node = ocm_node_list_at(reply->major)); reply->major++) {
		fits = survey_put_lanes(reply, node);
		ocm_node_put(node);
		if (!fits)
			return true;
		reply->minor = 0;
		cond_resched();
	}
	return false;
}

static bool survey_put_waiter(struct ocm_survey_writer *out,
			      const struct ocm_blocked_task_info *blocked)
{
	struct ocm_node *node = ocm_node_list_at(blocked->donor);
	struct ocm_node_info donor;

	if (node) {
		ocm_node_describe(node, &donor);
		ocm_node_put(node);
		ocm_survey_put_text(out, OCM_A_NAME, donor.name);
	}
	ocm_survey_put(out, OCM_A_PID, blocked->tgid);
	ocm_survey_put(out, OCM_A_TID, blocked->tid);
	ocm_survey_put(out, OCM_A_UID, from_kuid(&init_user_ns, blocked->uid));
	ocm_survey_put_text(out, OCM_A_EXECUTABLE, blocked->comm);
	ocm_survey_put(out, OCM_A_WAIT, blocked->kind);
	ocm_survey_put(out, OCM_A_AGE_NS, jiffies64_to_nsecs(blocked->age));
	ocm_survey_put(out, OCM_A_ID, blocked->region);
	ocm_survey_put(out, OCM_A_OFFSET, blocked->offset);
	return ocm_survey_end(out);
}

static bool survey_fill_waiters(struct survey_reply *reply)
{
	struct ocm_blocked_task_info blocked;

	while (ocm_blocked_task_next(reply->major, min_t(u64, reply->minor, PID_MAX_LIMIT),
				     &blocked)) {
		if ((!uid_valid(reply->uid) || uid_eq(reply->uid, blocked.uid)) &&
		    !survey_put_waiter(&reply->out, &blocked))
			return true;
		reply->major = blocked.region;
		reply->minor = blocked.tid + 1;
	}
	return false;
}

static bool (*const topics[])(struct survey_reply *reply) = {
	[OCM_TOPIC_TOTALS] = survey_fill_totals,
	[OCM_TOPIC_USES] = survey_fill_uses,
	[OCM_TOPIC_LINKS] = survey_fill_links,
	[OCM_TOPIC_WAITERS] = survey_fill_waiters,
	[OCM_TOPIC_SWAPPERS] = survey_fill_swappers,
};

int ocm_survey_serve(void *buf, unsigned int size)
{
	struct survey_reply reply = { .out.page = buf, .uid = INVALID_UID };
	const struct ocm_survey_question *request = &reply.request;
	struct ocm_survey_page *page = buf;
	bool more = false;

	if (ocm_survey_check_question(buf, size))
		return -EPROTO;
	memcpy(&reply.request, buf, sizeof(reply.request));
	if (!(request->flags & OCM_SURVEY_ADMIN))
		reply.uid = make_kuid(&init_user_ns, le32_to_cpu(request->uid));
	reply.major = le64_to_cpu(request->cursor.major);
	reply.minor = le64_to_cpu(request->cursor.minor);

	memset(page, 0, OCM_SURVEY_HEADER);
	if (request->topic == OCM_SURVEY_RELEASE)
		more = survey_kill_job(&reply);
	else if (request->topic < ARRAY_SIZE(topics))
		more = topics[request->topic](&reply);
	else
		page->status = OCM_SURVEY_UNKNOWN;
	if (more) {
		page->status = OCM_SURVEY_MORE;
		page->cursor.major = cpu_to_le64(reply.major);
		page->cursor.minor = cpu_to_le64(reply.minor);
	}
	return OCM_SURVEY_HEADER + reply.out.used;
}

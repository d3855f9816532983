// SPDX-License-Identifier: GPL-2.0-only
/*
 * What this node tells a survey. The asker's other requests wait meanwhile, so
 * nothing here waits for a donor, or takes a lock that is held by one who does.
 */
#include "api/monitor/serve.h"
#include "api/monitor/tasks.h"
#include "cluster/node_list.h"
#include "donor/donor.h"
#include "region/monitor/blocked_tasks.h"
#include "store/inflight.h"

/* For looking through the processes, on each page. */
#define SEARCH_TIME	(HZ / 20)

#define LANES		(OCM_ROLE_WRITE + 1)

/**
 * struct answer - a page being written
 * @question: a copy, since the page takes its place
 * @out: the page
 * @uid: whose processes to tell of; invalid for everybody's
 * @major: the cursor, which each topic moves past what it has written
 * @minor: likewise
 */
struct answer {
	struct ocm_survey_question question;
	struct ocm_survey_writer out;
	kuid_t uid;
	u64 major;
	u64 minor;
};

static void put_counters(struct ocm_survey_writer *out, const struct ocm_counters *counters)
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

static noinline_for_stack void put_cache(struct ocm_survey_writer *out)
{
	u64 id, count = 0, resident = 0, dirty = 0;
	struct ocm_region_info region;

	for (id = 0; ocm_region_info_next(id, &region); id = region.id + 1) {
		count++;
		resident += region.resident;
		dirty += region.dirty;
		cond_resched();
	}
	ocm_survey_put(out, OCM_A_REGIONS, count);
	ocm_survey_put(out, OCM_A_RESIDENT, resident);
	ocm_survey_put(out, OCM_A_DIRTY, dirty);
}

/* Each topic returns whether it has more to tell. */
static bool tell_totals(struct answer *answer)
{
	struct ocm_survey_writer *out = &answer->out;
	struct ocm_donor_status donor;
	struct ocm_node_stats stats;

	ocm_donor_status(&donor);
	ocm_survey_put(out, OCM_A_LEND, donor.lend);
	ocm_survey_put(out, OCM_A_LENT, donor.lent);
	ocm_survey_put(out, OCM_A_FREE, donor.free);
	ocm_survey_put(out, OCM_A_BORROWED, ocm_node_list_borrowed());
	put_cache(out);
	ocm_stats_of_node(&stats);
	put_counters(out, &stats.counters);
	ocm_survey_put_histogram(out, OCM_A_FAULT_TIMES, stats.wait_time);
	ocm_survey_end(out);
	return false;
}

static struct ocm_task_search search_from(const struct answer *answer)
{
	return (struct ocm_task_search){
		.pid = min_t(u64, answer->major, PID_MAX_LIMIT),
		.region = answer->minor,
		.uid = answer->uid,
		.deadline = jiffies + SEARCH_TIME,
	};
}

static bool put_use(struct ocm_survey_writer *out, const struct ocm_task_info *user)
{
	struct ocm_region_info region;

	if (!ocm_region_info_next(user->region, &region) || region.id != user->region)
		return true;
	ocm_survey_put(out, OCM_A_PID, user->pid);
	ocm_survey_put(out, OCM_A_UID, from_kuid(&init_user_ns, user->uid));
	ocm_survey_put_text(out, OCM_A_EXECUTABLE, user->tag.exe);
	ocm_survey_put_text(out, OCM_A_JOB, user->tag.job);
	if (user->tag.rank >= 0)
		ocm_survey_put(out, OCM_A_TASK_RANK, user->tag.rank);
	ocm_survey_put(out, OCM_A_ID, region.id);
	if (region.shared_id)
		ocm_survey_put(out, OCM_A_SHARED_ID, region.shared_id);
	ocm_survey_put(out, OCM_A_LENGTH, region.length);
	ocm_survey_put(out, OCM_A_REMOTE, region.store.placed);
	ocm_survey_put(out, OCM_A_COPIES, region.store.copies);
	ocm_survey_put(out, OCM_A_HEALTH, region.store.health);
	ocm_survey_put(out, OCM_A_RESIDENT, region.resident);
	ocm_survey_put(out, OCM_A_DIRTY, region.dirty);
	put_counters(out, &region.counters);
	return ocm_survey_end(out);
}

static bool tell_uses(struct answer *answer)
{
	struct ocm_task_search search = search_from(answer);
	struct ocm_task_info user;

	while (ocm_task_seek(&search, &user) && put_use(&answer->out, &user))
		search.region++;
	answer->major = search.pid;
	answer->minor = search.region;
	return !search.ended;
}

static bool kill_job(struct answer *answer)
{
	struct ocm_task_search search = search_from(answer);
	struct ocm_task_info user;
	u32 killed = 0;

	while (ocm_task_seek(&search, &user)) {
		search.region++;
		if (strcmp(user.tag.job, answer->question.job))
			continue;
		ocm_task_kill(&user);
		killed++;
		search.pid++;
		search.region = 0;
	}
	if (killed)
		pr_info_ratelimited("killed %u processes to release job \"%*pE\"\n", killed,
				    (int)strlen(answer->question.job), answer->question.job);
	ocm_survey_put(&answer->out, OCM_A_PROCESSES, killed);
	ocm_survey_end(&answer->out);
	answer->major = search.pid;
	answer->minor = search.region;
	return !search.ended;
}

struct lane_load {
	u32 in_flight;
	u32 queued;
	unsigned long age;
};

static void count_op(const struct ocm_op_info *op, void *lanes)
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

static void put_link(struct ocm_survey_writer *out, const struct ocm_node_info *donor,
		     const struct lane_load *load)
{
	ocm_survey_put_text(out, OCM_A_NAME, donor->name);
	/* A donor that is being dialled again is still down to those who wait. */
	ocm_survey_put(out, OCM_A_STATE, donor->state == OCM_NODE_UP ? OCM_NODE_UP : OCM_NODE_DOWN);
	ocm_survey_put(out, OCM_A_SILENT_MS, jiffies64_to_msecs(donor->silent));
	ocm_survey_put(out, OCM_A_BORROWED, donor->borrowed);
	ocm_survey_put(out, OCM_A_READ, donor->read);
	ocm_survey_put(out, OCM_A_WRITTEN, donor->written);
	ocm_survey_put(out, OCM_A_IN_FLIGHT, load->in_flight);
	ocm_survey_put(out, OCM_A_QUEUED, load->queued);
}

/* Returns false if the page is full. */
static bool put_lanes(struct answer *answer, struct ocm_node *node)
{
	struct lane_load lanes[LANES] = {};
	struct ocm_node_info donor;
	bool told = answer->minor;
	u64 role;

	ocm_node_describe(node, &donor);
	if (donor.state != OCM_NODE_UP && !donor.borrowed)
		return true;
	ocm_store_visit_ops(node, count_op, lanes);
	for (role = answer->minor; role < LANES; role++) {
		if (!lanes[role].in_flight && !lanes[role].queued)
			continue;
		put_link(&answer->out, &donor, &lanes[role]);
		ocm_survey_put(&answer->out, OCM_A_LANE, role);
		ocm_survey_put(&answer->out, OCM_A_AGE_NS, jiffies64_to_nsecs(lanes[role].age));
		if (!ocm_survey_end(&answer->out))
			return false;
		answer->minor = role + 1;
		told = true;
	}
	if (told)
		return true;
	put_link(&answer->out, &donor, &lanes[0]);
	return ocm_survey_end(&answer->out);
}

static bool tell_links(struct answer *answer)
{
	struct ocm_node *node;
	bool fits;

	for (; answer->major < U32_MAX && (node = ocm_node_list_at(answer->major)); answer->major++) {
		fits = put_lanes(answer, node);
		ocm_node_put(node);
		if (!fits)
			return true;
		answer->minor = 0;
		cond_resched();
	}
	return false;
}

static bool put_waiter(struct ocm_survey_writer *out, const struct ocm_blocked_task_info *waiter)
{
	struct ocm_node *node = ocm_node_list_at(waiter->donor);
	struct ocm_node_info donor;

	if (node) {
		ocm_node_describe(node, &donor);
		ocm_node_put(node);
		ocm_survey_put_text(out, OCM_A_NAME, donor.name);
	}
	ocm_survey_put(out, OCM_A_PID, waiter->tgid);
	ocm_survey_put(out, OCM_A_TID, waiter->tid);
	ocm_survey_put(out, OCM_A_UID, from_kuid(&init_user_ns, waiter->uid));
	ocm_survey_put_text(out, OCM_A_EXECUTABLE, waiter->comm);
	ocm_survey_put(out, OCM_A_WAIT, waiter->kind);
	ocm_survey_put(out, OCM_A_AGE_NS, jiffies64_to_nsecs(waiter->age));
	ocm_survey_put(out, OCM_A_ID, waiter->region);
	ocm_survey_put(out, OCM_A_OFFSET, waiter->offset);
	return ocm_survey_end(out);
}

static bool tell_waiters(struct answer *answer)
{
	struct ocm_blocked_task_info waiter;

	while (ocm_blocked_task_next(answer->major, min_t(u64, answer->minor, PID_MAX_LIMIT), &waiter)) {
		if ((!uid_valid(answer->uid) || uid_eq(answer->uid, waiter.uid)) &&
		    !put_waiter(&answer->out, &waiter))
			return true;
		answer->major = waiter.region;
		answer->minor = waiter.tid + 1;
	}
	return false;
}

static bool (*const topics[])(struct answer *answer) = {
	[OCM_TOPIC_TOTALS] = tell_totals,
	[OCM_TOPIC_USES] = tell_uses,
	[OCM_TOPIC_LINKS] = tell_links,
	[OCM_TOPIC_WAITERS] = tell_waiters,
};

int ocm_survey_serve(void *text, unsigned int size)
{
	struct answer answer = { .out.page = text, .uid = INVALID_UID };
	const struct ocm_survey_question *question = &answer.question;
	struct ocm_survey_page *page = text;
	bool more = false;

	if (ocm_survey_check_question(text, size))
		return -EPROTO;
	memcpy(&answer.question, text, sizeof(answer.question));
	if (!(question->flags & OCM_SURVEY_ADMIN))
		answer.uid = make_kuid(&init_user_ns, le32_to_cpu(question->uid));
	answer.major = le64_to_cpu(question->cursor.major);
	answer.minor = le64_to_cpu(question->cursor.minor);

	memset(page, 0, OCM_SURVEY_HEADER);
	if (question->topic == OCM_SURVEY_RELEASE)
		more = kill_job(&answer);
	else if (question->topic < ARRAY_SIZE(topics))
		more = topics[question->topic](&answer);
	else
		page->status = OCM_SURVEY_UNKNOWN;
	if (more) {
		page->status = OCM_SURVEY_MORE;
		page->cursor.major = cpu_to_le64(answer.major);
		page->cursor.minor = cpu_to_le64(answer.minor);
	}
	return OCM_SURVEY_HEADER + answer.out.used;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * A node's state machine, run by node->work: it connects, sends heartbeats, disconnects, and
 * gives up the node's loans once the node has been silent for the lease.
 *
 *   UNKNOWN, IDLE or DOWN  ->  UP or DOWN   when probed, or while the node holds loans
 *   UP  ->  DOWN                            on an error, or silence for the suspicion time
 *   UP  ->  IDLE                            with no loans and no use for IDLE_TIME
 *
 * Disconnecting loses nothing: the donor keeps our extents for the lease.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "cluster/config.h"
#include "cluster/loan.h"
#include "trace.h"

#define IDLE_TIME	(60 * HZ)
#define REDIAL_MIN	(HZ / 5)
#define REDIAL_MAX	(2 * HZ)
#define STALE_RETRIES	3

static DEFINE_SPINLOCK(up_lock);
static LIST_HEAD(up_nodes);
static unsigned int nr_up;
static unsigned int nr_idled;

unsigned int ocm_nodes_nr_up(void)
{
	return READ_ONCE(nr_up);
}

unsigned int ocm_nodes_nr_idled(void)
{
	unsigned int count;

	spin_lock_bh(&up_lock);
	count = nr_idled;
	spin_unlock_bh(&up_lock);
	return count;
}

unsigned int ocm_nodes_up(struct ocm_node **nodes, unsigned int max)
{
	unsigned int count = 0;
	struct ocm_node *node;

	spin_lock_bh(&up_lock);
	list_for_each_entry(node, &up_nodes, up_entry) {
		if (count == max)
			break;
		nodes[count++] = ocm_node_get(node);
	}
	spin_unlock_bh(&up_lock);
	return count;
}

/* Returns whether the state changed. */
static bool node_change_state(struct ocm_node *node, enum ocm_node_state state, int error)
{
	bool changed = state != node->state;

	lockdep_assert_held(&node->lock);

	if (node->state == OCM_NODE_UP)
		ocm_link_count(node->link, &node->read, &node->written);
	rcu_assign_pointer(node->live, state == OCM_NODE_UP ? node->link : NULL);

	spin_lock(&up_lock);
	if (node->state == OCM_NODE_UP) {
		list_del(&node->up_entry);
		WRITE_ONCE(nr_up, nr_up - 1);
	}
	if (state == OCM_NODE_UP) {
		list_add_tail(&node->up_entry, &up_nodes);
		WRITE_ONCE(nr_up, nr_up + 1);
	}
	nr_idled += state == OCM_NODE_IDLE;
	if (changed && state == OCM_NODE_DOWN)
		WRITE_ONCE(node->down_since, ocm_node_is_up(node) ? node->last_heard : jiffies);
	WRITE_ONCE(node->returned, state == OCM_NODE_UP && node->state == OCM_NODE_DOWN);
	WRITE_ONCE(node->state, state);
	spin_unlock(&up_lock);

	WRITE_ONCE(node->error, error);
	if (changed)
		trace_ocm_link_state(node->rank, (const void *)&node->addr, state, error);
	return changed;
}

static void node_notify_state(struct ocm_node *node)
{
	ocm_node_notify(node, OCM_NODE_STATE_CHANGED);
	if (ocm_node_holds_loans(node))
		ocm_node_notify(node, OCM_NODE_LOANS_CHANGED);
}

static void node_expire_loans(struct ocm_node *node, const char *why)
{
	bool had_loans = ocm_node_holds_loans(node);
	u64 lost = ocm_loans_expire(node);

	if (lost)
		pr_warn("gave up %llu KiB on %pISpc: %s\n", lost / SZ_1K, &node->addr, why);
	if (had_loans)
		ocm_node_notify(node, OCM_NODE_LOANS_CHANGED);
}

static bool node_is_idle(const struct ocm_node *node)
{
	return !ocm_node_holds_loans(node) &&
	       (node->rank == OCM_NO_RANK || time_after(jiffies, node->last_used + IDLE_TIME));
}

/* Ends the link if it has failed, is idle, or the node is closing. Returns whether it stays. */
static bool node_check_link(struct ocm_node *node)
{
	bool closing = READ_ONCE(node->closing), keep;
	struct ocm_link *link = node->link;
	struct ocm_wire_msg bye;
	int err;

	if (closing && ocm_node_holds_loans(node)) {
		ocm_wire_init(&bye, OCM_WIRE_BYE, 0);
		ocm_link_request(link, &bye, ocm_suspicion());
	}
	if (time_after(jiffies, READ_ONCE(node->last_heard) + ocm_suspicion()))
		ocm_link_fail(link, -ETIMEDOUT);
	err = ocm_link_check(link);

	spin_lock_bh(&node->lock);
	keep = !err && !closing && !node_is_idle(node);
	if (!keep) {
		node_change_state(node, err ? OCM_NODE_DOWN : OCM_NODE_IDLE, err);
		node->link = NULL;
		/* The link's cluster key has expired, and the new key most likely works. */
		node->probe_wanted = err == -EKEYEXPIRED;
	}
	spin_unlock_bh(&node->lock);
	if (keep)
		return true;

	node->renew_keys = err == -EIO;
	if (err && READ_ONCE(node->borrowed))
		pr_info_ratelimited("link to %pISpc failed: %pe\n", &node->addr, ERR_PTR(err));
	ocm_link_stop(link);
	ocm_loans_fail_waiting(node);
	/* Destroying can take as long as packets stay queued; failover must not wait for it. */
	node_notify_state(node);
	wake_up_all(&ocm_node_wait);
	ocm_link_destroy(link);
	return false;
}

/* Returns the time until the link should be checked again. */
static unsigned long node_heartbeat(struct ocm_node *node)
{
	unsigned long interval = min_t(unsigned long, ocm_suspicion() / 4, HZ);

	if (time_after_eq(jiffies, node->last_heartbeat + interval)) {
		node->last_heartbeat = jiffies;
		ocm_link_heartbeat(node->link);
	}
	return DIV_ROUND_UP(interval, 2);
}

static int node_try_link(struct ocm_node *node, struct ocm_link *link)
{
	struct ocm_wire_welcome welcome;
	bool closing, resumed;
	int err;

	spin_lock_bh(&node->lock);
	closing = node->closing;
	node->link = link;
	spin_unlock_bh(&node->lock);

	err = closing ? -ESHUTDOWN : ocm_link_dial(link, node->account, &welcome);
	if (err)
		return err;
	resumed = le32_to_cpu(welcome.flags) & OCM_WIRE_RESUMED;
	if (!resumed)
		node_expire_loans(node, "it restarted, or our lease ran out");
	if (!resumed || !node->key_serial || node->key_serial != le32_to_cpu(welcome.key_serial))
		WRITE_ONCE(node->keys_since, node->generation + 1);
	node->key_serial = le32_to_cpu(welcome.key_serial);
	ocm_node_update_offer(node, &welcome.offer);
	return 0;
}

static void node_dial(struct ocm_node *node)
{
	struct ocm_link *link = ocm_link_create(node);
	int err = link ? node_try_link(node, link) : -ENOMEM;
	bool changed = false;

	spin_lock_bh(&node->lock);
	if (link && link->handshake.transcript.challenge.port) {
		const struct ocm_wire_greeting *peer = &link->handshake.transcript.challenge;

		node->version_min = le16_to_cpu(peer->version_min);
		node->version_max = le16_to_cpu(peer->version_max);
		node->mtu = le16_to_cpu(peer->mtu);
	}
	if (!err) {
		node->generation++;
		node->last_used = jiffies;
		node->last_heartbeat = jiffies - HZ;
		node->probe_wanted = false;
	} else {
		node->link = NULL;
	}
	if (err == -EAGAIN && node->stale_retries++ < STALE_RETRIES) {
		/* The peer has now dropped a stale connection from before our reboot. */
		node->probe_wanted = true;
	} else {
		node->stale_retries = 0;
		changed = node_change_state(node, err ? OCM_NODE_DOWN : OCM_NODE_UP, err);
	}
	/* loan_work does nothing until the state is UP. */
	if (!err)
		queue_work(ocm_cluster_wq, &node->loan_work);
	node->probing = false;
	spin_unlock_bh(&node->lock);

	if (changed)
		node_notify_state(node);
	wake_up_all(&ocm_node_wait);
	if (err && link) {
		ocm_link_stop(link);
		ocm_link_destroy(link);
	}
}

/* Returns the time until the next attempt, or a negative number if none is called for. */
static long node_dial_delay(struct ocm_node *node)
{
	unsigned long pause = REDIAL_MIN;
	long delay = -1;

	spin_lock_bh(&node->lock);
	if (!node->probe_wanted)
		pause = clamp_t(unsigned long, (jiffies - node->last_heard) / 16,
				REDIAL_MIN, REDIAL_MAX);
	if (node->probe_wanted || ocm_node_holds_loans(node))
		delay = max_t(long, node->last_dial + pause - jiffies, 0);
	if (!delay) {
		node->probing = node->probe_wanted;
		node->probe_wanted = false;
		node->last_dial = jiffies;
	}
	spin_unlock_bh(&node->lock);
	return delay;
}

static void node_finish_closing(struct ocm_node *node)
{
	node_expire_loans(node, "this node was taken down");
	spin_lock_bh(&node->lock);
	node->probe_wanted = false;
	WRITE_ONCE(node->closed, true);
	spin_unlock_bh(&node->lock);
	wake_up_all(&ocm_node_wait);
}

/* Returns the time until the next step, or a negative number to wait for a kick. */
static long node_step(struct ocm_node *node)
{
	long delay;

	if (node->link && node_check_link(node))
		return node_heartbeat(node);

	if (READ_ONCE(node->closing)) {
		node_finish_closing(node);
		return -1;
	}
	if (ocm_node_holds_loans(node) && time_after(jiffies, node->last_heard + ocm_lease())) {
		node_expire_loans(node, "silent for longer than the lease");
		/* Else a donor with a longer lease would resume the account, and never free it. */
		get_random_bytes(node->account, sizeof(node->account));
	}

	delay = node_dial_delay(node);
	if (!delay)
		node_dial(node);
	return delay;
}

static void node_work(struct work_struct *work)
{
	struct ocm_node *node = container_of(work, struct ocm_node, work.work);
	unsigned int flags;
	long delay;

	/* Writeback may be waiting for this link, so do not wait for writeback. */
	flags = memalloc_noio_save();
	delay = node_step(node);
	memalloc_noio_restore(flags);
	if (delay >= 0)
		queue_delayed_work(ocm_cluster_wq, &node->work, delay);
}

struct ocm_node *ocm_node_create(const union ocm_addr *addr)
{
	struct ocm_node *node;

	node = kzalloc(sizeof(*node), GFP_KERNEL);
	if (!node)
		return NULL;
	kref_init(&node->ref);
	node->addr = *addr;
	INIT_DELAYED_WORK(&node->work, node_work);
	INIT_WORK(&node->loan_work, ocm_loan_work);
	INIT_LIST_HEAD(&node->up_entry);
	sema_init(&node->bulk_requests, OCM_BULK_REQUESTS);
	get_random_bytes(node->account, sizeof(node->account));
	spin_lock_init(&node->lock);
	node->rank = OCM_NO_RANK;
	node->last_dial = jiffies - 3600 * HZ;
	INIT_LIST_HEAD(&node->loans);
	INIT_LIST_HEAD(&node->returning);
	INIT_LIST_HEAD(&node->ungranted);
	return node;
}

void ocm_node_close(struct ocm_node *node)
{
	spin_lock_bh(&node->lock);
	node->closing = true;
	/* A link that is up is left to node_check_link(), which sends BYE first. */
	if (node->link && node->state != OCM_NODE_UP)
		ocm_link_fail(node->link, -ESHUTDOWN);
	ocm_node_kick(node);
	spin_unlock_bh(&node->lock);
}

void ocm_node_wait_closed(struct ocm_node *node)
{
	wait_event(ocm_node_wait, READ_ONCE(node->closed));
	cancel_delayed_work_sync(&node->work);
	cancel_work_sync(&node->loan_work);
}

void ocm_node_describe(struct ocm_node *node, struct ocm_node_info *info)
{
	info->addr = node->addr;
	info->rtt_ns = READ_ONCE(node->rtt_ns);

	spin_lock_bh(&node->lock);
	strscpy(info->name, node->names, sizeof(info->name));
	strscpy(info->domain, node->names + strlen(node->names) + 1, sizeof(info->domain));
	info->read = node->read;
	info->written = node->written;
	if (node->state == OCM_NODE_UP)
		ocm_link_count(node->link, &info->read, &info->written);
	info->rank = node->rank;
	info->state = node->state;
	if (node->state != OCM_NODE_UP &&
	    (node->probe_wanted || node->probing || node->probe_queued))
		info->state = OCM_NODE_CONNECTING;
	info->error = node->error;
	info->version_min = node->version_min;
	info->version_max = node->version_max;
	info->mtu = node->mtu;
	info->offer = node->offer;
	info->borrowed = node->borrowed;
	info->connects = node->generation;
	info->silent = jiffies - node->last_heard;
	spin_unlock_bh(&node->lock);
}

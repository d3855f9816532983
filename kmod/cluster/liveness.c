// SPDX-License-Identifier: GPL-2.0-only
/*
 * A node's work: it dials, sends heartbeats, hangs up, and watches the lease.
 *
 *   UNKNOWN, IDLE or DOWN  ->  UP or DOWN   when probed, or while it holds loans
 *   UP  ->  DOWN                            on an error, or silence for the suspicion time
 *   UP  ->  IDLE                            with no loans and no use for a while
 *
 * Hanging up loses nothing: the donor keeps our extents for the lease.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "cluster/config.h"
#include "cluster/link.h"
#include "cluster/loan.h"
#include "cluster/node.h"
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

/* Returns whether there is news. */
static bool set_state(struct ocm_node *node, enum ocm_node_state state, int error)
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
	WRITE_ONCE(node->state, state);
	spin_unlock(&up_lock);

	WRITE_ONCE(node->error, error);
	if (changed)
		trace_ocm_link_state(node->rank, (const void *)&node->addr, state, error);
	return changed;
}

static void announce(struct ocm_node *node)
{
	ocm_node_notify(node, OCM_NODE_STATE_CHANGED);
	if (ocm_node_holds_loans(node))
		ocm_node_notify(node, OCM_NODE_LOANS_CHANGED);
}

static void forfeit(struct ocm_node *node, const char *why)
{
	bool had_loans = ocm_node_holds_loans(node);
	u64 lost = ocm_loans_expire(node);

	if (lost)
		pr_warn("gave up %llu KiB on %pISpc: %s\n", lost / SZ_1K, &node->addr, why);
	if (had_loans)
		ocm_node_notify(node, OCM_NODE_LOANS_CHANGED);
}

static void say_goodbye(struct ocm_link *link)
{
	struct ocm_wire_msg msg;

	ocm_wire_init(&msg, OCM_WIRE_BYE, 0);
	ocm_link_request(link, &msg, ocm_suspicion());
}

static bool unneeded(const struct ocm_node *node)
{
	return !ocm_node_holds_loans(node) &&
	       (node->rank == OCM_NO_RANK || time_after(jiffies, node->last_used + IDLE_TIME));
}

/* Returns whether the link is still there. */
static bool keep_or_hang_up(struct ocm_node *node)
{
	bool closing = READ_ONCE(node->closing), keep;
	struct ocm_link *link = node->link;
	int err;

	if (closing && ocm_node_holds_loans(node))
		say_goodbye(link);
	if (time_after(jiffies, READ_ONCE(node->last_heard) + ocm_suspicion()))
		ocm_link_fail(link, -ETIMEDOUT);
	err = ocm_link_check(link);

	spin_lock_bh(&node->lock);
	keep = !err && !closing && !unneeded(node);
	if (!keep) {
		set_state(node, err ? OCM_NODE_DOWN : OCM_NODE_IDLE, err);
		node->link = NULL;
		/* The key that replaced it most likely works. */
		node->wanted = err == -EKEYEXPIRED;
	}
	spin_unlock_bh(&node->lock);
	if (keep)
		return true;

	if (err && READ_ONCE(node->borrowed))
		pr_info_ratelimited("link to %pISpc failed: %pe\n", &node->addr, ERR_PTR(err));
	ocm_link_stop(link);
	ocm_loans_hang_up(node);
	/* Destroying can take as long as packets stay queued; failover must not wait for it. */
	announce(node);
	wake_up_all(&ocm_node_wait);
	ocm_link_destroy(link);
	return false;
}

/* Returns the time until the next look. */
static unsigned long heartbeat(struct ocm_node *node)
{
	unsigned long interval = min_t(unsigned long, ocm_suspicion() / 4, HZ);
	struct ocm_wire_msg msg;

	if (time_after_eq(jiffies, node->last_heartbeat + interval)) {
		node->last_heartbeat = jiffies;
		ocm_node_make_ping(node, &msg);
		ocm_link_heartbeat(node->link, &msg);
	}
	return DIV_ROUND_UP(interval, 2);
}

static int try_link(struct ocm_node *node, struct ocm_link *link)
{
	struct ocm_wire_welcome welcome;
	bool closing;
	int err;

	spin_lock_bh(&node->lock);
	closing = node->closing;
	node->link = link;
	spin_unlock_bh(&node->lock);

	err = closing ? -ESHUTDOWN : ocm_link_dial(link, node->account, &welcome);
	if (err)
		return err;
	if (!(le32_to_cpu(welcome.flags) & OCM_WIRE_RESUMED))
		forfeit(node, "it restarted, or our lease ran out");
	ocm_node_heard(node, &welcome.offer);
	return 0;
}

static void dial(struct ocm_node *node)
{
	struct ocm_link *link = ocm_link_create(node);
	int err = link ? try_link(node, link) : -ENOMEM;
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
		node->wanted = false;
	} else {
		node->link = NULL;
	}
	if (err == -EAGAIN && node->stale_retries++ < STALE_RETRIES) {
		/* The refusal made the peer drop its old connection. */
		node->wanted = true;
	} else {
		node->stale_retries = 0;
		changed = set_state(node, err ? OCM_NODE_DOWN : OCM_NODE_UP, err);
	}
	/* Only now can they find the link. */
	if (!err)
		queue_work(ocm_cluster_wq, &node->loan_work);
	node->probing = false;
	spin_unlock_bh(&node->lock);

	if (changed)
		announce(node);
	wake_up_all(&ocm_node_wait);
	if (err && link) {
		ocm_link_stop(link);
		ocm_link_destroy(link);
	}
}

/* Returns the time until the next attempt, or a negative number if none is called for. */
static long time_to_dial(struct ocm_node *node)
{
	unsigned long pause = REDIAL_MIN;
	long delay = -1;

	spin_lock_bh(&node->lock);
	if (!node->wanted)
		pause = clamp_t(unsigned long, (jiffies - node->last_heard) / 16,
				REDIAL_MIN, REDIAL_MAX);
	if (node->wanted || ocm_node_holds_loans(node))
		delay = max_t(long, node->last_dial + pause - jiffies, 0);
	if (!delay) {
		node->probing = node->wanted;
		node->wanted = false;
		node->last_dial = jiffies;
	}
	spin_unlock_bh(&node->lock);
	return delay;
}

static void finish_closing(struct ocm_node *node)
{
	forfeit(node, "this node was taken down");
	spin_lock_bh(&node->lock);
	node->wanted = false;
	WRITE_ONCE(node->closed, true);
	spin_unlock_bh(&node->lock);
	wake_up_all(&ocm_node_wait);
}

/* Returns the time until the next step, or a negative number to wait for a kick. */
static long step(struct ocm_node *node)
{
	long delay;

	if (node->link && keep_or_hang_up(node))
		return heartbeat(node);

	if (READ_ONCE(node->closing)) {
		finish_closing(node);
		return -1;
	}
	if (ocm_node_holds_loans(node) && time_after(jiffies, node->last_heard + ocm_lease())) {
		forfeit(node, "silent for longer than the lease");
		/* Under the old name, a donor with a longer lease would keep it for good. */
		get_random_bytes(node->account, sizeof(node->account));
	}

	delay = time_to_dial(node);
	if (!delay)
		dial(node);
	return delay;
}

void ocm_node_work(struct work_struct *work)
{
	struct ocm_node *node = container_of(work, struct ocm_node, work.work);
	unsigned int flags;
	long delay;

	/* Writeback may be waiting for this link, so do not wait for writeback. */
	flags = memalloc_noio_save();
	delay = step(node);
	memalloc_noio_restore(flags);
	if (delay >= 0)
		queue_delayed_work(ocm_cluster_wq, &node->work, delay);
}

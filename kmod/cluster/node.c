// SPDX-License-Identifier: GPL-2.0-only
/* Reads and updates a node's fields. liveness.c has the state machine that acts on them. */
#include <linux/jhash.h>
#include <linux/slab.h>

#include "cluster/config.h"
#include "cluster/node.h"

BLOCKING_NOTIFIER_HEAD(ocm_node_notifier);
DECLARE_WAIT_QUEUE_HEAD(ocm_node_wait);

static void node_release(struct kref *ref)
{
	struct ocm_node *node = container_of(ref, struct ocm_node, ref);

	kfree(node->names);
	kfree_sensitive(node);
}

void ocm_node_put(struct ocm_node *node)
{
	kref_put(&node->ref, node_release);
}

void ocm_node_notify(struct ocm_node *node, enum ocm_node_event event)
{
	blocking_notifier_call_chain(&ocm_node_notifier, event, node);
}

/* Only under node->lock while the node is not closing, or from the node's link or work item. */
void ocm_node_kick(struct ocm_node *node)
{
	mod_delayed_work(ocm_cluster_wq, &node->work, 0);
}

void ocm_node_set_rank(struct ocm_node *node, u32 rank, char *names)
{
	const char *domain = names + strlen(names) + 1;
	size_t length = strlen(domain);

	spin_lock_bh(&node->lock);
	node->rank = rank;
	swap(node->names, names);
	/* A node without a domain is one of its own. Hashes are odd, so none equals a pointer. */
	if (length)
		node->domain = (u64)jhash(domain, length, 0) << 32 | jhash(domain, length, 1) | 1;
	else
		node->domain = (unsigned long)node;
	spin_unlock_bh(&node->lock);
	kfree(names);
}

bool ocm_node_clear_rank(struct ocm_node *node)
{
	bool holds;

	spin_lock_bh(&node->lock);
	node->rank = OCM_NO_RANK;
	holds = ocm_node_holds_loans(node);
	spin_unlock_bh(&node->lock);
	return holds;
}

void ocm_node_probe(struct ocm_node *node)
{
	spin_lock_bh(&node->lock);
	/* The caller relies on a link that is up not being closed as idle. */
	node->last_used = jiffies;
	if (!node->closing && node->state != OCM_NODE_UP && !node->probe_wanted) {
		node->probe_wanted = true;
		ocm_node_kick(node);
	}
	WRITE_ONCE(node->probe_queued, false);
	spin_unlock_bh(&node->lock);
}

bool ocm_node_probing(struct ocm_node *node)
{
	bool probing;

	spin_lock_bh(&node->lock);
	probing = node->probe_wanted || node->probing;
	spin_unlock_bh(&node->lock);
	return probing;
}

void ocm_node_make_ping(struct ocm_node *node, struct ocm_wire_msg *msg)
{
	ocm_wire_init(msg, OCM_WIRE_PING, 0);
	msg->ping = (struct ocm_wire_ping){
		.flags = cpu_to_le32(READ_ONCE(node->stuck) ? OCM_WIRE_STUCK : 0),
	};
}

void ocm_node_update_offer(struct ocm_node *node, const struct ocm_wire_offer *offer)
{
	bool wants_more, notice;

	spin_lock_bh(&node->lock);
	WRITE_ONCE(node->last_heard, jiffies);
	node->offer.lend = le64_to_cpu(offer->lend);
	node->offer.free = le64_to_cpu(offer->free);
	node->offer.allowance = le64_to_cpu(offer->allowance);
	node->offer.excess = le64_to_cpu(offer->excess);
	notice = node->offer.notices != le64_to_cpu(offer->notices);
	WRITE_ONCE(node->offer.notices, le64_to_cpu(offer->notices));
	if (!node->offer.excess)
		WRITE_ONCE(node->stuck, false);
	wants_more = node->offer.excess > node->leaving;
	/* A search for room brings replies itself. Rate-limit, or each would start the next one. */
	if (node->stuck && time_before(jiffies, node->last_excess_event + HZ))
		wants_more = false;
	if (wants_more)
		node->last_excess_event = jiffies;
	spin_unlock_bh(&node->lock);

	if (wants_more)
		ocm_node_notify(node, OCM_NODE_LOANS_CHANGED);
	if (notice)
		ocm_node_notify(node, OCM_NODE_NOTICE);
}

bool ocm_node_suspect(const struct ocm_node *node)
{
	return !ocm_node_is_up(node) &&
	       time_after_eq(jiffies, READ_ONCE(node->last_heard) + ocm_suspicion());
}

bool ocm_node_offer(struct ocm_node *node, struct ocm_offer *offer, u64 *domain)
{
	bool open;

	spin_lock_bh(&node->lock);
	open = node->state == OCM_NODE_UP && node->rank != OCM_NO_RANK;
	node->last_used = jiffies;
	*offer = node->offer;
	*domain = node->domain;
	spin_unlock_bh(&node->lock);
	return open;
}

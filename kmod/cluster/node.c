// SPDX-License-Identifier: GPL-2.0-only
/* What others can ask of a node. liveness.c is what it does by itself. */
#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "cluster/config.h"
#include "cluster/link.h"
#include "cluster/loan.h"
#include "cluster/node.h"

BLOCKING_NOTIFIER_HEAD(ocm_node_notifier);
DECLARE_WAIT_QUEUE_HEAD(ocm_node_wait);

struct ocm_node *ocm_node_create(const union ocm_addr *addr)
{
	struct ocm_node *node;

	node = kzalloc(sizeof(*node), GFP_KERNEL);
	if (!node)
		return NULL;
	kref_init(&node->ref);
	node->addr = *addr;
	INIT_DELAYED_WORK(&node->work, ocm_node_work);
	INIT_WORK(&node->loan_work, ocm_loan_work);
	INIT_LIST_HEAD(&node->up_entry);
	get_random_bytes(node->account, sizeof(node->account));
	spin_lock_init(&node->lock);
	node->rank = OCM_NO_RANK;
	node->last_dial = jiffies - 3600 * HZ;
	INIT_LIST_HEAD(&node->loans);
	INIT_LIST_HEAD(&node->returning);
	INIT_LIST_HEAD(&node->ungranted);
	return node;
}

static void node_release(struct kref *ref)
{
	struct ocm_node *node = container_of(ref, struct ocm_node, ref);

	kfree(node->label);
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

/* Only under the lock while it is not closing, or from its link or its work. */
void ocm_node_kick(struct ocm_node *node)
{
	mod_delayed_work(ocm_cluster_wq, &node->work, 0);
}

static const char *domain_of(const char *label)
{
	return label + strlen(label) + 1;
}

void ocm_node_enlist(struct ocm_node *node, u32 rank, char *label)
{
	const char *domain = domain_of(label);
	size_t length = strlen(domain);

	spin_lock_bh(&node->lock);
	node->rank = rank;
	swap(node->label, label);
	/* Odd for a named domain. A node without one is a domain of its own. */
	if (length)
		node->domain = (u64)jhash(domain, length, 0) << 32 | jhash(domain, length, 1) | 1;
	else
		node->domain = (unsigned long)node;
	spin_unlock_bh(&node->lock);
	kfree(label);
}

bool ocm_node_retire(struct ocm_node *node)
{
	bool holds;

	spin_lock_bh(&node->lock);
	node->rank = OCM_NO_RANK;
	holds = ocm_node_holds_loans(node);
	spin_unlock_bh(&node->lock);
	return holds;
}

void ocm_node_close(struct ocm_node *node)
{
	spin_lock_bh(&node->lock);
	node->closing = true;
	/* A link that is up says goodbye first. */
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

void ocm_node_probe(struct ocm_node *node)
{
	spin_lock_bh(&node->lock);
	/* If it is up, the caller relies on its staying so. */
	node->last_used = jiffies;
	if (!node->closing && node->state != OCM_NODE_UP && !node->wanted) {
		node->wanted = true;
		ocm_node_kick(node);
	}
	WRITE_ONCE(node->asked, false);
	spin_unlock_bh(&node->lock);
}

bool ocm_node_probing(struct ocm_node *node)
{
	bool probing;

	spin_lock_bh(&node->lock);
	probing = node->wanted || node->probing;
	spin_unlock_bh(&node->lock);
	return probing;
}

struct ocm_link *ocm_node_link_locked(struct ocm_node *node)
{
	lockdep_assert_held(&node->lock);

	if (node->state != OCM_NODE_UP)
		return NULL;
	percpu_ref_get(&node->link->users);
	return node->link;
}

struct ocm_link *ocm_node_link(struct ocm_node *node)
{
	struct ocm_link *link;

	rcu_read_lock();
	link = rcu_dereference(node->live);
	if (link && !percpu_ref_tryget_live_rcu(&link->users))
		link = NULL;
	rcu_read_unlock();
	return link;
}

/* Also keeps it from being closed as idle. */
struct ocm_link *ocm_node_use_link(struct ocm_node *node)
{
	struct ocm_link *link;

	spin_lock_bh(&node->lock);
	node->last_used = jiffies;
	link = ocm_node_link_locked(node);
	spin_unlock_bh(&node->lock);
	return link;
}

void ocm_node_make_ping(struct ocm_node *node, struct ocm_wire_msg *msg)
{
	ocm_wire_init(msg, OCM_WIRE_PING, 0);
	msg->ping = (struct ocm_wire_ping){
		.flags = cpu_to_le32(READ_ONCE(node->stuck) ? OCM_WIRE_STUCK : 0),
	};
}

void ocm_node_refresh(struct ocm_node *node)
{
	struct ocm_wire_msg msg;
	struct ocm_link *link;

	if (wait_event_killable_timeout(ocm_node_wait, list_empty(&node->returning) ||
					!ocm_node_is_up(node), ocm_suspicion()) < 0)
		return;
	link = ocm_node_link(node);
	if (!link)
		return;
	ocm_node_make_ping(node, &msg);
	ocm_link_request(link, &msg, ocm_request_timeout());
	ocm_link_put(link);
}

void ocm_node_heard(struct ocm_node *node, const struct ocm_wire_offer *offer)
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
	/* Searching for room brings replies too, which must not start the next search. */
	if (node->stuck && time_before(jiffies, node->last_reminder + HZ))
		wants_more = false;
	if (wants_more)
		node->last_reminder = jiffies;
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

void ocm_node_describe(struct ocm_node *node, struct ocm_node_info *info)
{
	info->addr = node->addr;
	info->rtt_ns = READ_ONCE(node->rtt_ns);

	spin_lock_bh(&node->lock);
	strscpy(info->name, node->label, sizeof(info->name));
	strscpy(info->domain, domain_of(node->label), sizeof(info->domain));
	info->read = node->read;
	info->written = node->written;
	if (node->state == OCM_NODE_UP)
		ocm_link_count(node->link, &info->read, &info->written);
	info->rank = node->rank;
	info->state = node->state;
	if (node->state != OCM_NODE_UP && (node->wanted || node->probing || node->asked))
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

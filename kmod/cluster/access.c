// SPDX-License-Identifier: GPL-2.0-only
/* Finds the remote key and the lane for an access. The fast path takes only the lane's lock. */
#include <linux/blkdev.h>
#include <linux/slab.h>

#include "cluster/loan.h"

/* What the current task has queued on one lane under its blk_plug. Holds a reference to @link. */
struct lane_plug {
	struct blk_plug_cb cb;
	struct ocm_link *link;
	unsigned int count;
	unsigned int bytes;
	bool last;		/* of the plug's callbacks, so it may sleep and delay no other */
};

static void access_unplug(struct blk_plug_cb *cb, bool from_schedule)
{
	struct lane_plug *plug = container_of(cb, struct lane_plug, cb);

	if (plug->count && (from_schedule || !plug->last))
		ocm_lane_kick(cb->data);
	else if (plug->count)
		ocm_lane_submit(cb->data, NULL);
	ocm_link_put(plug->link);
	kfree(plug);
}

/* Returns false if the caller must submit @rdma now, which also posts those queued before it. */
static bool access_plug(struct ocm_link *link, struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct blk_plug_cb *cb = blk_check_plugged(access_unplug, lane, sizeof(struct lane_plug));
	struct lane_plug *plug;

	if (!cb)
		return false;
	plug = container_of(cb, struct lane_plug, cb);
	if (!plug->link) {
		percpu_ref_get(&link->users);
		plug->link = link;
		plug->last = list_is_last(&cb->list, &current->plug->cb_list);
	}

	plug->bytes += rdma->length;
	if (++plug->count < OCM_CHAIN_OPS && plug->bytes < OCM_CHAIN_BYTES) {
		ocm_lane_queue(lane, rdma);
		return true;
	}
	plug->count = 0;
	plug->bytes = 0;
	return false;
}

/* A demand read still waits for what other lanes have put on the wire, so throttle those. */
static struct ocm_lane *access_demand_lane(struct ocm_link *link)
{
	enum ocm_lane_kind kind;
	unsigned int n;

	for (kind = OCM_LANE_READ; kind <= OCM_LANE_WRITE; kind++)
		for (n = 0; n < link->group[kind].count; n++)
			ocm_lane_yield(&link->group[kind].lane[n]);
	return ocm_link_lane(link, OCM_LANE_DEMAND, raw_smp_processor_id());
}

/* An address always takes the same lane, so that writes to it stay in order. */
static struct ocm_lane *access_bulk_lane(struct ocm_link *link, const struct ocm_access *access)
{
	return ocm_link_lane(link, access->lane,
			     access->loan->id + (access->rdma.addr >> OCM_WIRE_KEY_SHIFT));
}

static void access_start(struct ocm_link *link, struct ocm_access *access)
{
	struct ocm_rdma *rdma = &access->rdma;
	struct ocm_loan *loan = access->loan;
	struct ocm_lane *lane;

	rdma->key = loan->keys[rdma->addr >> loan->key_shift];
	if (access->masked) {
		ocm_patch_queue_submit(link, access);
		return;
	}
	if (access->lane == OCM_LANE_DEMAND) {
		lane = access_demand_lane(link);
	} else {
		lane = access_bulk_lane(link, access);
		if (access->plugged && access_plug(link, lane, rdma))
			return;
	}
	ocm_lane_submit(lane, rdma);
}

/*
 * While the caller holds the link, the generations and the keys that are good are stable. A view
 * asks again on each link, since the donor revokes its keys without telling.
 */
static bool loan_has_keys(const struct ocm_loan *loan)
{
	const struct ocm_node *node = loan->node;

	/* Pairs with loan_fetch_keys(). */
	return smp_load_acquire(&loan->generation) >=
	       (loan->id & OCM_WIRE_VIEW ? READ_ONCE(node->generation) : READ_ONCE(node->keys_since));
}

/* Returns -EINPROGRESS if @access was queued, 0 if the keys have just come, or -ENOTCONN. */
static int access_wait_for_keys(struct ocm_access *access)
{
	struct ocm_node *node = access->loan->node;
	int err = 0;

	spin_lock_bh(&node->lock);
	if (access->loan->lost) {
		err = -ENOTCONN;
	} else if (!loan_has_keys(access->loan)) {
		/* A worker will submit it, among others. */
		access->rdma.poll = false;
		list_add_tail(&access->rdma.entry, &node->ungranted);
		queue_work(ocm_cluster_wq, &node->loan_work);
		err = -EINPROGRESS;
	}
	spin_unlock_bh(&node->lock);
	return err;
}

void ocm_loan_submit(struct ocm_access *access)
{
	struct ocm_link *link = ocm_node_link(access->loan->node);
	int err = -ENOTCONN;

	access->rdma.submitted = jiffies;
	if (likely(link)) {
		/* A loan that was lost has no keys for this link. */
		err = likely(loan_has_keys(access->loan)) ? 0 : access_wait_for_keys(access);
		if (likely(!err))
			access_start(link, access);
		ocm_link_put(link);
	}
	if (unlikely(err == -ENOTCONN))
		access->rdma.done(&access->rdma, err);
}

void ocm_loans_visit(struct ocm_node *node,
		     void (*visit)(const struct ocm_rdma *rdma, bool posted, void *data),
		     void *data)
{
	struct ocm_rdma *rdma;
	struct ocm_link *link;
	struct ocm_lane *lane;

	spin_lock_bh(&node->lock);
	list_for_each_entry(rdma, &node->ungranted, entry)
		visit(rdma, false, data);
	link = ocm_node_link_locked(node);
	spin_unlock_bh(&node->lock);
	if (!link)
		return;
	ocm_for_each_lane(lane, link)
		ocm_lane_visit(lane, visit, data);
	ocm_link_put(link);
}

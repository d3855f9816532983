// SPDX-License-Identifier: GPL-2.0-only
/* Gets an access its key and its lane. As a rule that takes no lock but the lane's. */
#include <linux/blkdev.h>
#include <linux/slab.h>

#include "cluster/loan.h"

/* What the current task has queued on a lane. It holds the link. */
struct ocm_plug {
	struct blk_plug_cb cb;
	struct ocm_link *link;
	unsigned int count;
	unsigned int bytes;
	bool last;		/* of the callbacks, so that its sleeping holds up no other */
};

static void unplug(struct blk_plug_cb *cb, bool from_schedule)
{
	struct ocm_plug *plug = container_of(cb, struct ocm_plug, cb);

	if (plug->count && (from_schedule || !plug->last))
		ocm_lane_kick(cb->data);
	else if (plug->count)
		ocm_lane_submit(cb->data, NULL);
	ocm_link_put(plug->link);
	kfree(plug);
}

/* Returns false if the access has to go now, which takes those before it along. */
static bool hold_back(struct ocm_link *link, struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct blk_plug_cb *cb = blk_check_plugged(unplug, lane, sizeof(struct ocm_plug));
	struct ocm_plug *plug;

	if (!cb)
		return false;
	plug = container_of(cb, struct ocm_plug, cb);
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

/* A lane of its own does not get a read past what the others have put on the wire. */
static struct ocm_lane *demand_lane(struct ocm_link *link)
{
	ocm_lane_yield(&link->lane[OCM_LANE_READ]);
	ocm_lane_yield(&link->lane[OCM_LANE_WRITE]);
	return ocm_link_demand_lane(link, raw_smp_processor_id() % ocm_link_demand_lanes(link));
}

static void start(struct ocm_link *link, struct ocm_access *access)
{
	struct ocm_lane *lane = &link->lane[access->lane];
	struct ocm_rdma *rdma = &access->rdma;
	struct ocm_loan *loan = access->loan;

	rdma->key = loan->keys[rdma->addr >> loan->key_shift];
	if (access->masked) {
		ocm_patcher_submit(link, access);
		return;
	}
	if (access->lane == OCM_LANE_DEMAND)
		lane = demand_lane(link);
	else if (access->plugged && hold_back(link, lane, rdma))
		return;
	ocm_lane_submit(lane, rdma);
}

/* While the caller holds the link, neither its generation nor keys of that generation change. */
static bool has_keys(const struct ocm_loan *loan)
{
	/* Pairs with fetch_keys(). */
	return smp_load_acquire(&loan->generation) == READ_ONCE(loan->node->generation);
}

/* Returns -EINPROGRESS if the access now waits for them, or 0 if they have just come. */
static int ask_for_keys(struct ocm_access *access)
{
	struct ocm_node *node = access->loan->node;
	int err = 0;

	spin_lock_bh(&node->lock);
	if (access->loan->lost) {
		err = -ENOTCONN;
	} else if (!has_keys(access->loan)) {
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
		err = likely(has_keys(access->loan)) ? 0 : ask_for_keys(access);
		if (likely(!err))
			start(link, access);
		ocm_link_put(link);
	}
	if (unlikely(err == -ENOTCONN))
		access->rdma.done(&access->rdma, err);
}

void ocm_loans_visit(struct ocm_node *node,
		     void (*visit)(const struct ocm_rdma *rdma, bool posted, void *data), void *data)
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

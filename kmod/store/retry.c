// SPDX-License-Identifier: GPL-2.0-only
/* Operations that have to wait: for a donor, for their pages, or for memory. */
#include "store/bounce.h"
#include "store/op.h"

#define RETRY_INTERVAL	(HZ / 10)

static struct workqueue_struct *provision_wq;

/* Only failed attempts, and writes that had to wait for their range, use these lists. */
static DEFINE_SPINLOCK(parked_lock);	/* from softirqs; before an extent's lock */
static LIST_HEAD(parked);
static LLIST_HEAD(ready);
static void ops_retry_parked(struct work_struct *work);
static void ops_issue_ready(struct work_struct *work);
static DECLARE_DELAYED_WORK(retry_work, ops_retry_parked);
static DECLARE_WORK(ready_work, ops_issue_ready);

void ocm_op_park(struct ocm_op *op)
{
	if (time_after(jiffies, op->started + ocm_timeout())) {
		ocm_op_fail(op, -ETIMEDOUT);
		return;
	}
	ocm_bounce_put(op);
	op->choice++;
	spin_lock_bh(&parked_lock);
	list_add_tail(&op->parking, &parked);
	spin_unlock_bh(&parked_lock);
	queue_delayed_work(ocm_io_wq, &retry_work, RETRY_INTERVAL);
}

void ocm_op_defer_for_alloc(struct ocm_op *op)
{
	struct ocm_store *store = op->store;

	ocm_bounce_put(op);
	/* The lock keeps the operation, and so the store, from ending before the work is queued. */
	spin_lock_bh(&parked_lock);
	llist_add(&op->entry, &store->unprovisioned);
	queue_work(provision_wq, &store->provision_work);
	spin_unlock_bh(&parked_lock);
}

static void op_reissue(struct ocm_op *op)
{
	unsigned int cookie = ocm_store_enter_reserves(op->store);

	op->poll = false;
	ocm_op_issue(op);
	ocm_store_leave_reserves(cookie);
	cond_resched();
}

/* One at a time, so that the others stay where ocm_store_visit_ops() sees them. */
static void ops_retry_parked(struct work_struct *work)
{
	unsigned int count = 0;
	struct ocm_op *op;

	spin_lock_bh(&parked_lock);
	list_for_each_entry(op, &parked, parking)
		count++;
	while (count--) {
		op = list_first_entry(&parked, struct ocm_op, parking);
		list_del(&op->parking);
		spin_unlock_bh(&parked_lock);
		op_reissue(op);
		spin_lock_bh(&parked_lock);
	}
	spin_unlock_bh(&parked_lock);
}

static void ops_issue_ready(struct work_struct *work)
{
	struct llist_node *first = llist_reverse_order(llist_del_all(&ready));
	struct ocm_op *op, *next;

	llist_for_each_entry_safe(op, next, first, entry)
		op_reissue(op);
}

struct llist_node *ocm_op_take_deferred(struct ocm_store *store)
{
	struct llist_node *first;

	spin_lock_bh(&parked_lock);
	first = llist_del_all(&store->unprovisioned);
	spin_unlock_bh(&parked_lock);
	return llist_reverse_order(first);
}

void ocm_io_retry_now(void)
{
	mod_delayed_work(ocm_io_wq, &retry_work, 0);
}

void ocm_op_unblock(struct ocm_extent_range *range)
{
	llist_add(&container_of(range, struct ocm_op, range)->entry, &ready);
	queue_work(ocm_io_wq, &ready_work);
}

void ocm_io_visit_parked(struct ocm_node *node, ocm_op_visitor *visit, void *data)
{
	unsigned int i;
	struct ocm_op *op;
	bool on_node;

	spin_lock_bh(&parked_lock);
	list_for_each_entry(op, &parked, parking) {
		struct ocm_op_info info = {
			.kind = op->io->kind,
			.state = OCM_OP_PARKED,
			.length = op->range.end - op->range.start,
			.age = jiffies - op->started,
		};

		spin_lock(&op->extent->lock);
		for (i = 0, on_node = false; i < op->extent->nr_replicas; i++)
			on_node |= op->extent->replica[i].loan->node == node;
		spin_unlock(&op->extent->lock);
		if (on_node)
			visit(&info, data);
	}
	spin_unlock_bh(&parked_lock);
}

int ocm_retry_init(void)
{
	provision_wq = alloc_workqueue("ocm_provision", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	return provision_wq ? 0 : -ENOMEM;
}

void ocm_retry_exit(void)
{
	cancel_delayed_work_sync(&retry_work);
	cancel_work_sync(&ready_work);
	destroy_workqueue(provision_wq);
}

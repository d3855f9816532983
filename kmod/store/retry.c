// SPDX-License-Identifier: GPL-2.0-only
/* Operations that have to wait: for a donor, for their pages, or for memory. */
#include "store/op.h"

#define RETRY_INTERVAL	(HZ / 10)

static struct workqueue_struct *provision_wq;

/* Only trouble, and writes that had to wait for their pages, come through these. */
static DEFINE_SPINLOCK(parked_lock);	/* from softirqs; before an extent's lock */
static LIST_HEAD(parked);
static LLIST_HEAD(ready);
static void retry_parked(struct work_struct *work);
static void start_ready(struct work_struct *work);
static DECLARE_DELAYED_WORK(retry_work, retry_parked);
static DECLARE_WORK(ready_work, start_ready);

void ocm_op_park(struct ocm_op *op)
{
	if (time_after(jiffies, op->started + ocm_timeout())) {
		ocm_op_fail(op, -ETIMEDOUT);
		return;
	}
	op->choice++;
	spin_lock_bh(&parked_lock);
	list_add_tail(&op->parking, &parked);
	spin_unlock_bh(&parked_lock);
	queue_delayed_work(ocm_io_wq, &retry_work, RETRY_INTERVAL);
}

void ocm_op_defer_for_alloc(struct ocm_op *op)
{
	struct ocm_store *store = op->store;

	/* The lock keeps the operation, and so the store, from ending before the work is queued. */
	spin_lock_bh(&parked_lock);
	llist_add(&op->entry, &store->unprovisioned);
	queue_work(provision_wq, &store->provision_work);
	spin_unlock_bh(&parked_lock);
}

static void attempt_later(struct ocm_op *op)
{
	unsigned int cookie = ocm_store_enter_reserves(op->store);

	ocm_op_issue(op);
	ocm_store_leave_reserves(cookie);
	cond_resched();
}

/* One at a time, so that the others stay where ocm_store_visit_ops() sees them. */
static void retry_parked(struct work_struct *work)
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
		attempt_later(op);
		spin_lock_bh(&parked_lock);
	}
	spin_unlock_bh(&parked_lock);
}

static void start_ready(struct work_struct *work)
{
	struct llist_node *first = llist_reverse_order(llist_del_all(&ready));
	struct ocm_op *op, *next;

	llist_for_each_entry_safe(op, next, first, entry)
		attempt_later(op);
}

void ocm_op_provision_work(struct work_struct *work)
{
	struct ocm_store *store = container_of(work, struct ocm_store, provision_work);
	unsigned int cookie = ocm_store_enter_reserves(store), flags = memalloc_noio_save();
	struct llist_node *first;
	struct ocm_op *op, *next;
	int err = 0;

	spin_lock_bh(&parked_lock);
	first = llist_del_all(&store->unprovisioned);
	spin_unlock_bh(&parked_lock);

	llist_for_each_entry_safe(op, next, llist_reverse_order(first), entry) {
		/* A search of the pool can take seconds, so one failure serves the batch. */
		if (!err)
			err = ocm_extent_provision(store, op->extent, 1);
		if (!err || READ_ONCE(store->aborted) || ocm_extent_is_writable(op->extent))
			ocm_op_issue(op);
		else if (err == -ENOMEM || err == -EDQUOT || err == -ENOSPC)
			ocm_op_fail(op, -ENOSPC);
		else
			ocm_op_park(op);
	}
	memalloc_noio_restore(flags);
	ocm_store_leave_reserves(cookie);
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
	bool theirs;

	spin_lock_bh(&parked_lock);
	list_for_each_entry(op, &parked, parking) {
		struct ocm_op_info info = {
			.kind = op->io->kind,
			.state = OCM_OP_PARKED,
			.length = op->range.end - op->range.start,
			.age = jiffies - op->started,
		};

		spin_lock(&op->extent->lock);
		for (i = 0, theirs = false; i < op->extent->nr_replicas; i++)
			theirs |= op->extent->replica[i].loan->node == node;
		spin_unlock(&op->extent->lock);
		if (theirs)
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

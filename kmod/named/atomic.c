// SPDX-License-Identifier: GPL-2.0-only
/*
 * An atomic on a region with one replica is done by the donor's CPU. Only release 1.0.0 may insist
 * on its device instead. An atomic is tried again only if it is known not to have been sent.
 */
#include <linux/slab.h>

#include "named/internal.h"

struct nic_atomic {
	struct ocm_io_group group;
	struct ocm_named *named;
	struct ocm_access access;
	struct ocm_atomic atomic;
	struct scatterlist sg;

	u64 old ____cacheline_aligned;	/* a DMA target */
};

static void nic_atomic_release(struct ocm_io_group *group)
{
	kfree(container_of(group, struct nic_atomic, group));
}

static void nic_atomic_done(struct ocm_rdma *rdma, int error)
{
	struct nic_atomic *op = container_of(rdma, struct nic_atomic, access.rdma);

	if (error == -ENOTCONN)
		error = op->atomic.posted ? -ECONNRESET : -EAGAIN;
	ocm_loan_put(op->access.loan);
	ocm_named_io_end(op->named);
	ocm_io_group_put(&op->group, error);
}

/* This and atomic_by_donor() take over @view, and call ocm_named_io_end(). */
static int atomic_by_nic(struct ocm_named *named, struct ocm_loan *view, u32 offset,
			 const struct ocm_atomic *atomic, u64 *old)
{
	/* Reclaim must not wait for writes here: they may be quiesced until we end. */
	struct nic_atomic *op = kzalloc(sizeof(*op), GFP_KERNEL | OCM_GFP_CHARGE);
	int err;

	if (!op) {
		ocm_loan_put(view);
		ocm_named_io_end(named);
		return -ENOMEM;
	}
	ocm_io_group_init(&op->group, nic_atomic_release);
	op->named = named;
	op->atomic = *atomic;
	sg_init_one(&op->sg, &op->old, sizeof(op->old));
	op->access = (struct ocm_access){
		.rdma = {
			.sg = &op->sg,
			.nents = 1,
			.length = sizeof(op->old),
			.dir = DMA_FROM_DEVICE,
			.addr = offset,
			.atomic = &op->atomic,
			.done = nic_atomic_done,
		},
		.loan = view,
		.lane = OCM_LANE_DEMAND,
	};
	ocm_io_group_get(&op->group);
	ocm_loan_submit(&op->access);

	/* No timeout: a link whose I/O stalls is failed, which ends that I/O. */
	err = ocm_io_group_wait(&op->group, TASK_KILLABLE);
	if (!err)
		*old = op->old;
	ocm_io_group_put(&op->group, 0);
	return err;
}

static int atomic_by_donor(struct ocm_named *named, struct ocm_loan *view, u32 offset,
			   const struct ocm_atomic *atomic, u64 *old)
{
	struct ocm_part_msg msg;
	int err;

	ocm_part_msg_init(&msg, atomic->swap ? OCM_PART_COMPARE_SWAP : OCM_PART_FETCH_ADD,
			  &named->info.uuid);
	msg.handle = ocm_wire_view_handle(view->id);
	msg.index = ocm_wire_view_index(view->id);
	msg.offset = offset;
	msg.value = atomic->operand;
	msg.extra = atomic->compare;
	err = ocm_part_call(view->node, &msg);
	if (!err)
		*old = msg.value;
	ocm_loan_put(view);
	ocm_named_io_end(named);
	return err == -ECONNRESET ? err : ocm_part_retriable(err);
}

static int atomic_try(struct ocm_named *named, u64 offset, const struct ocm_atomic *atomic,
		      u64 *old)
{
	struct ocm_loan *view;
	u32 within;
	int err;

	err = ocm_store_is_aborted(named->store) ? -ECANCELED : ocm_named_io_begin(named, true);
	if (err)
		return err;
	view = ocm_store_get_replica(named->store, offset, &within);
	if (IS_ERR(view)) {
		ocm_named_io_end(named);
		return PTR_ERR(view);
	}
	if (view->nic_atomics)
		return atomic_by_nic(named, view, within, atomic, old);
	return atomic_by_donor(named, view, within, atomic, old);
}

int ocm_named_atomic(struct ocm_named *named, enum ocm_named_atomic op, u64 offset, u64 operand,
		     u64 compare, u64 *old)
{
	struct ocm_atomic atomic = { op == OCM_NAMED_COMPARE_SWAP, operand, compare };
	int err;

	if (offset % sizeof(u64) || offset >= named->info.length)
		return -EINVAL;
	if (!READ_ONCE(named->nr_writers))
		return -EACCES;

	if (named->info.copies > 1)
		err = ocm_named_atomic_rmw(named, offset, &atomic, old);
	else
		err = ocm_retry(atomic_try(named, offset, &atomic, old), ocm_timeout());
	if (err == -EINTR || err == -ECONNRESET)
		WRITE_ONCE(named->stray_write, true);
	return err;
}

// SPDX-License-Identifier: GPL-2.0-only
/* An atomic is tried again only if it is known not to have left. */
#include <linux/slab.h>

#include "share_internal.h"

/* Whichever of the caller and the device is done with it last frees it. */
struct flight {
	refcount_t ref;
	struct ocm_share *share;
	struct ocm_access access;
	struct ocm_atomic atomic;
	struct scatterlist sg;
	struct completion done;
	int error;

	u64 old __aligned(ARCH_KMALLOC_MINALIGN);	/* the device's, so on a line of its own */
};

static void flight_put(struct flight *flight)
{
	if (refcount_dec_and_test(&flight->ref))
		kfree(flight);
}

static void landed(struct ocm_rdma *rdma, int error)
{
	struct flight *flight = container_of(rdma, struct flight, access.rdma);

	if (error == -ENOTCONN)
		error = flight->atomic.posted ? -ECONNRESET : -EAGAIN;
	flight->error = error;
	ocm_loan_put(flight->access.loan);
	ocm_share_leave(flight->share);
	complete(&flight->done);
	flight_put(flight);
}

/* Both of these take over @view, and leave the gate. */
static int by_device(struct ocm_share *share, struct ocm_loan *view, u32 offset,
		     const struct ocm_atomic *atomic, u64 *old)
{
	/* Reclaim must not wait for writes here: they may be waiting for us to leave the gate. */
	struct flight *flight = kzalloc(sizeof(*flight), GFP_KERNEL | OCM_GFP_CHARGE);
	int err;

	if (!flight) {
		ocm_loan_put(view);
		ocm_share_leave(share);
		return -ENOMEM;
	}
	refcount_set(&flight->ref, 2);
	flight->share = share;
	flight->atomic = *atomic;
	init_completion(&flight->done);
	sg_init_one(&flight->sg, &flight->old, sizeof(flight->old));
	flight->access = (struct ocm_access){
		.rdma = {
			.sg = &flight->sg,
			.nents = 1,
			.length = sizeof(flight->old),
			.dir = DMA_FROM_DEVICE,
			.addr = offset,
			.atomic = &flight->atomic,
			.done = landed,
		},
		.loan = view,
		.lane = OCM_LANE_DEMAND,
	};
	ocm_loan_submit(&flight->access);

	/* The link's watchdog is the deadline. */
	err = wait_for_completion_killable(&flight->done) ? -EINTR : flight->error;
	if (!err)
		*old = flight->old;
	flight_put(flight);
	return err;
}

static int by_donor(struct ocm_share *share, struct ocm_loan *view, u32 offset,
		    const struct ocm_atomic *atomic, u64 *old)
{
	struct ocm_part_msg msg;
	int err;

	ocm_part_msg_init(&msg, atomic->swap ? OCM_PART_COMPARE_SWAP : OCM_PART_FETCH_ADD,
			  &share->info.uuid);
	msg.handle = ocm_wire_view_handle(view->id);
	msg.index = ocm_wire_view_index(view->id);
	msg.offset = offset;
	msg.value = atomic->operand;
	msg.extra = atomic->compare;
	err = ocm_part_call(view->node, &msg);
	if (!err)
		*old = msg.value;
	ocm_loan_put(view);
	ocm_share_leave(share);
	return err == -ECONNRESET ? err : ocm_part_retriable(err);
}

static int try_atomic(struct ocm_share *share, u64 offset, const struct ocm_atomic *atomic,
		      u64 *old)
{
	struct ocm_store *store = share->store;
	struct ocm_extent *extent;
	struct ocm_loan *view;
	u32 within;
	int err;

	err = READ_ONCE(store->aborted) ? -ECANCELED : ocm_share_enter(share, true);
	if (err)
		return err;
	extent = xa_load(&store->extents, ocm_geometry_find(&store->geo, offset, &within));
	spin_lock_bh(&extent->lock);
	view = ocm_extent_source(extent, 0);
	err = extent->nr_lost ? -EIO : -EAGAIN;
	spin_unlock_bh(&extent->lock);
	if (!view) {
		ocm_share_leave(share);
		return err;
	}
	return (view->nic_atomics ? by_device : by_donor)(share, view, within, atomic, old);
}

int ocm_share_atomic(struct ocm_share *share, enum ocm_share_atomic op, u64 offset, u64 operand,
		     u64 compare, u64 *old)
{
	struct ocm_atomic atomic = { op == OCM_SHARE_COMPARE_SWAP, operand, compare };
	unsigned long deadline = jiffies + ocm_timeout();
	int err;

	if (offset % sizeof(u64) || offset >= share->info.length)
		return -EINVAL;
	if (!READ_ONCE(share->nr_writers))
		return -EACCES;

	if (share->info.copies > 1) {
		err = ocm_share_emulate(share, offset, &atomic, old);
	} else {
		do
			err = try_atomic(share, offset, &atomic, old);
		while (err == -EAGAIN && !(err = ocm_back_off(deadline)));
	}
	if (err == -EINTR || err == -ECONNRESET)
		ocm_share_abandon(share);
	return err;
}

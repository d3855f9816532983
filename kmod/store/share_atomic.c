// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a share does to the donors' memory besides reads and writes. An atomic is tried
 * again only if it is known not to have left.
 */
#include <linux/slab.h>

#include "share_internal.h"

#define ZERO_PAGES	64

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

struct waited_io {
	struct ocm_io io;
	struct completion done;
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
	struct flight *flight = kzalloc(sizeof(*flight), GFP_KERNEL);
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
			.dir = DMA_FROM_DEVICE,
			.addr = offset,
			.atomic = &flight->atomic,
			.done = landed,
		},
		.loan = view,
		.lane = OCM_LANE_DEMAND,
		.length = sizeof(flight->old),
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

static void io_done(struct ocm_io *io)
{
	complete(&container_of(io, struct waited_io, io)->done);
}

/* It cannot be killed, but ends within the timeout. */
static int transfer(struct ocm_store *store, enum ocm_io_kind kind, u64 offset, u32 length,
		    const struct bio_vec *vec)
{
	struct waited_io wait = {
		.io = {
			.kind = kind,
			.offset = offset,
			.length = length,
			.vec = vec,
			.done = io_done,
		},
		.done = COMPLETION_INITIALIZER_ONSTACK(wait.done),
	};

	ocm_store_submit(store, &wait.io);
	wait_for_completion_state(&wait.done, TASK_IDLE);
	return wait.io.error;
}

/* A job that waits for I/O, on behalf of a caller that can be killed meanwhile. */
struct errand {
	refcount_t ref;
	struct work_struct work;
	struct completion done;
	struct ocm_share *share;
	int (*run)(struct errand *errand);
	struct page *page;
	bool cancelled;
	int error;
	u64 offset;
	u64 length;
	struct ocm_atomic atomic;
	u64 old;
};

static void errand_put(struct errand *errand)
{
	if (!refcount_dec_and_test(&errand->ref))
		return;
	__free_page(errand->page);
	kfree(errand);
}

static void errand_work(struct work_struct *work)
{
	struct errand *errand = container_of(work, struct errand, work);
	struct ocm_share *share = errand->share;

	errand->error = errand->run(errand);
	if (atomic_dec_and_test(&share->errands))
		wake_up_var(&share->errands);
	complete(&errand->done);
	errand_put(errand);
}

static int run_errand(struct errand *plan)
{
	struct errand *errand = kmemdup(plan, sizeof(*plan), GFP_KERNEL);
	int err;

	if (errand)
		errand->page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	if (!errand || !errand->page) {
		kfree(errand);
		return -ENOMEM;
	}
	refcount_set(&errand->ref, 2);
	init_completion(&errand->done);
	INIT_WORK(&errand->work, errand_work);
	atomic_inc(&errand->share->errands);
	queue_work(ocm_errand_wq, &errand->work);

	err = wait_for_completion_killable(&errand->done) ? -EINTR : errand->error;
	WRITE_ONCE(errand->cancelled, true);
	if (!err)
		plan->old = errand->old;
	errand_put(errand);
	return err;
}

/* Only this node writes a region that has several copies, so a lock here is enough. */
static int read_and_write(struct errand *errand)
{
	struct bio_vec vec = { .bv_page = errand->page, .bv_len = sizeof(u64) };
	const struct ocm_atomic *atomic = &errand->atomic;
	struct ocm_share *share = errand->share;
	u64 *word = page_address(errand->page);
	int err;

	mutex_lock(&share->atomic_lock);
	err = READ_ONCE(errand->cancelled) ? -ECANCELED :
	      transfer(share->store, OCM_IO_DEMAND, errand->offset, vec.bv_len, &vec);
	errand->old = *word;
	*word = atomic->swap ? atomic->operand : *word + atomic->operand;
	if (!err && (!atomic->swap || errand->old == atomic->compare)) {
		err = transfer(share->store, OCM_IO_WRITE, errand->offset, vec.bv_len, &vec);
		if (err == -ETIMEDOUT)
			err = -ECONNRESET;
	}
	mutex_unlock(&share->atomic_lock);
	return err;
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
		struct errand plan = {
			.share = share,
			.run = read_and_write,
			.offset = offset,
			.atomic = atomic,
		};

		err = run_errand(&plan);
		*old = plan.old;
	} else {
		do
			err = try_atomic(share, offset, &atomic, old);
		while (err == -EAGAIN && !(err = ocm_back_off(deadline)));
	}
	if (err == -EINTR || err == -ECONNRESET)
		ocm_share_abandon(share);
	return err;
}

static int write_zeros(struct errand *errand)
{
	struct bio_vec *vec = kcalloc(ZERO_PAGES, sizeof(*vec), GFP_KERNEL);
	int err = vec ? 0 : -ENOMEM;
	u64 done, length;
	unsigned int i;

	for (i = 0; vec && i < ZERO_PAGES; i++)
		vec[i] = (struct bio_vec){ .bv_page = errand->page, .bv_len = PAGE_SIZE };
	for (done = 0; !err && done < errand->length; done += length) {
		length = min_t(u64, errand->length - done, ZERO_PAGES * PAGE_SIZE);
		err = READ_ONCE(errand->cancelled) ? -ECANCELED :
		      transfer(errand->share->store, OCM_IO_WRITE, errand->offset + done, length, vec);
	}
	kfree(vec);
	return err;
}

int ocm_share_discard(struct ocm_share *share, u64 offset, u64 length)
{
	struct errand plan = {
		.share = share,
		.run = write_zeros,
		.offset = offset,
		.length = length,
	};
	int err = run_errand(&plan);

	if (err == -EINTR)
		ocm_share_abandon(share);
	return err;
}

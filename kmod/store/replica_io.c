// SPDX-License-Identifier: GPL-2.0-only
/* One attempt at an operation: which replicas it goes to, and what their results mean. */
#include <linux/slab.h>

#include "store/bounce.h"
#include "store/op.h"

struct ocm_leg {
	struct ocm_access access;
	struct ocm_op *op;
	int error;
	struct scatterlist sg[];
};

struct page *ocm_store_zero_page;

static void op_free_legs(struct ocm_op *op)
{
	while (op->nr_legs) {
		struct ocm_leg *leg = op->leg[--op->nr_legs];

		ocm_loan_put(leg->access.loan);
		kfree(leg);
	}
}

/*
 * A write waits for a good replica that is unreachable. It gives up after the suspicion time if
 * it has an @intact one. If not, this may be the last copy of some page.
 */
static bool op_waits_for_replica(const struct ocm_op *op, const struct ocm_replica *replica,
				 bool intact)
{
	/* Other nodes may still read it, so only a managed store's owner may drop it. */
	if (op->store->ops)
		return true;
	if (!replica->good || ocm_loan_lost(replica->loan))
		return false;
	if (!intact)
		return true;
	return !ocm_node_suspect(replica->loan->node) &&
	       time_before(jiffies, op->started + ocm_suspicion());
}

/*
 * Returns false if the write must be tried again. A replica added since the attempt began has
 * no leg. That is safe: before repair copies these pages, its barrier waits for this write.
 */
static bool op_finish_write(struct ocm_op *op)
{
	struct ocm_extent *extent = op->extent;
	bool stored = false, intact = false, wait = false;
	struct ocm_replica *replica;
	unsigned int i;

	spin_lock_bh(&extent->lock);
	for (i = 0; i < op->nr_legs; i++) {
		replica = ocm_extent_find(extent, op->leg[i]->access.loan);
		if (replica && !op->leg[i]->error && replica->good &&
		    !ocm_loan_lost(replica->loan)) {
			stored = true;
			intact |= ocm_loan_reachable(replica->loan) &&
				  !ocm_loan_corrupt(replica->loan);
		}
	}
	for (i = 0; i < op->nr_legs; i++) {
		if (!op->leg[i]->error)
			continue;
		replica = ocm_extent_find(extent, op->leg[i]->access.loan);
		wait |= replica && op_waits_for_replica(op, replica, intact);
	}
	if (!stored || wait) {
		spin_unlock_bh(&extent->lock);
		return false;
	}

	for (i = 0; i < op->nr_legs; i++) {
		if (!op->leg[i]->error)
			continue;
		replica = ocm_extent_find(extent, op->leg[i]->access.loan);
		if (replica) {
			ocm_extent_drop(extent, replica);
			ocm_store_check_health(op->store);
		}
	}
	if (op->bounce)
		ocm_tags_set(extent, op->range.start, op->range.end, op->bounce->tags);
	ocm_extent_write_end(extent, &op->range, true, ocm_op_unblock);
	spin_unlock_bh(&extent->lock);
	return true;
}

/* If the extent gave up a shared replica during the read, a snapshot may have written to it. */
static bool op_read_is_stale(struct ocm_op *op)
{
	bool gone;

	if (likely(!READ_ONCE(op->store->snapshotted)))
		return false;
	spin_lock_bh(&op->extent->lock);
	gone = !ocm_extent_find(op->extent, op->leg[0]->access.loan);
	spin_unlock_bh(&op->extent->lock);
	return gone;
}

static void op_managed_end(struct ocm_op *op)
{
	if (op->store->ops)
		op->store->ops->io_end(op->store->owner);
}

static void leg_done(struct ocm_rdma *rdma, int error)
{
	struct ocm_leg *leg = container_of(rdma, struct ocm_leg, access.rdma);
	struct ocm_op *op = leg->op;
	bool finished, again = false, decrypt = false;

	leg->error = error;
	if (!atomic_dec_and_test(&op->pending))
		return;
	if (op->io->kind == OCM_IO_WRITE) {
		finished = op_finish_write(op);
	} else {
		finished = !error;
		again = finished && op_read_is_stale(op);
		decrypt = op->bounce && finished && !again;
	}
	if (decrypt)
		op->bounce->source = ocm_loan_get(leg->access.loan);
	op_free_legs(op);
	op_managed_end(op);
	if (unlikely(again))
		ocm_op_unblock(&op->range);
	else if (decrypt)
		ocm_bounce_defer(op, ocm_op_decrypt);
	else if (likely(finished))
		ocm_op_free(op, 0);
	else
		ocm_op_park(op);
}

static struct ocm_leg *leg_create(struct ocm_op *op, struct ocm_loan *loan)
{
	static const enum ocm_lane_kind lanes[] = {
		[OCM_IO_DEMAND] = OCM_LANE_DEMAND,
		[OCM_IO_READ] = OCM_LANE_READ,
		[OCM_IO_WRITE] = OCM_LANE_WRITE,
	};
	const struct ocm_extent_range *range = &op->range;
	unsigned int nents = op->nr_segments + range->pad_head + range->pad_tail;
	u32 start = range->pad_head ? PAGE_ALIGN_DOWN(range->start) : range->start;
	u32 end = range->pad_tail ? PAGE_ALIGN(range->end) : range->end;
	u32 left = range->end - range->start;
	struct ocm_cursor at = op->bounce ? (struct ocm_cursor){ op->bounce->vec } : op->memory;
	struct scatterlist *sg;
	struct ocm_leg *leg;

	leg = ocm_io_alloc(op->io->memcg, struct_size(leg, sg, nents));
	if (!leg)
		return NULL;
	leg->op = op;
	leg->access = (struct ocm_access){
		.rdma = {
			.sg = leg->sg,
			.nents = nents,
			.length = end - start,
			.dir = op->io->kind == OCM_IO_WRITE ? DMA_TO_DEVICE : DMA_FROM_DEVICE,
			.addr = start,
			.done = leg_done,
			.reserves = op->store->flags & OCM_STORE_SWAP,
			.poll = op->poll,
		},
		.loan = loan,
		.lane = lanes[op->io->kind],
		.masked = op->io->masked,
		.plugged = op->io->plugged,
	};

	if (op->io->masked)
		left += left / BITS_PER_BYTE;
	sg = leg->sg;
	sg_init_table(sg, nents);
	if (range->pad_head)
		sg_set_page(sg++, ocm_store_zero_page, range->start - start, 0);
	while (left) {
		struct bio_vec piece = ocm_cursor_take(&at, left);

		sg_set_page(sg++, piece.bv_page, piece.bv_len, piece.bv_offset);
		left -= piece.bv_len;
	}
	if (range->pad_tail)
		sg_set_page(sg, ocm_store_zero_page, end - range->end, 0);
	return leg;
}

/* Returns how many loans it took; none means that the operation has to wait. */
static unsigned int op_choose_replicas(struct ocm_op *op, struct ocm_loan **loans)
{
	struct ocm_extent *extent = op->extent;
	unsigned int i;

	if (op->io->kind != OCM_IO_WRITE) {
		loans[0] = ocm_extent_source(extent, op->choice);
		return !!loans[0];
	}

	if (!ocm_extent_readable(extent))
		return 0;
	for (i = 0; i < extent->nr_replicas; i++)
		if (!ocm_loan_reachable(extent->replica[i].loan) &&
		    op_waits_for_replica(op, &extent->replica[i], ocm_extent_intact(extent)))
			return 0;
	ocm_extent_reserve(extent, op->range.start, op->range.end);
	/* Include unreachable replicas: their legs fail, and that gets them dropped. */
	for (i = 0; i < extent->nr_replicas; i++)
		loans[i] = ocm_loan_get(extent->replica[i].loan);
	return i;
}

static void op_handle_unprovisioned(struct ocm_op *op)
{
	if (op->io->kind == OCM_IO_WRITE) {
		ocm_op_defer_for_alloc(op);
	} else {
		/* The extent was unreserved while the read waited. */
		ocm_cursor_zero(op->memory, op->length);
		ocm_op_free(op, 0);
	}
}

/* Returns whether a managed store's owner lets @op run. If not, parks or fails @op. */
static bool op_managed_begin(struct ocm_op *op, bool write)
{
	int err = op->store->ops->io_begin(op->store->owner, write);

	if (err == -EAGAIN && READ_ONCE(op->store->aborted))
		err = -ECANCELED;
	if (err == -EAGAIN)
		ocm_op_park(op);
	else if (err)
		ocm_op_fail(op, err);
	return !err;
}

void ocm_op_issue(struct ocm_op *op)
{
	bool write = op->io->kind == OCM_IO_WRITE, unprovisioned = false;
	struct ocm_loan *loans[OCM_REPLICA_SLOTS];
	struct ocm_extent *extent = op->extent;
	unsigned int count = 0, i;
	int error = 0;

	if (op->store->ops && !op_managed_begin(op, write))
		return;
	if (op->store->cipher && !ocm_bounce_get(op))
		return;

	spin_lock_bh(&extent->lock);
	if (unlikely(READ_ONCE(op->store->aborted)))
		error = -ECANCELED;
	else if (ocm_extent_any_lost(extent, op->range.start, op->range.end))
		error = -EIO;
	else if (write ? ocm_extent_writable(extent) : extent->nr_replicas)
		count = op_choose_replicas(op, loans);
	else
		unprovisioned = true;
	spin_unlock_bh(&extent->lock);
	if (unlikely(error || unprovisioned)) {
		op_managed_end(op);
		if (error)
			ocm_op_fail(op, error);
		else
			op_handle_unprovisioned(op);
		return;
	}

	if (op->bounce && write && count)
		error = ocm_op_encrypt(op);
	while (!error && op->nr_legs < count &&
	       (op->leg[op->nr_legs] = leg_create(op, loans[op->nr_legs])))
		op->nr_legs++;
	if (unlikely(!count || op->nr_legs < count)) {
		for (i = op->nr_legs; i < count; i++)
			ocm_loan_put(loans[i]);
		op_free_legs(op);
		op_managed_end(op);
		ocm_op_park(op);
		return;
	}

	op->sent = true;
	/* The operation can be gone as soon as its last leg is submitted. */
	atomic_set(&op->pending, count);
	for (i = 0; i < count; i++)
		ocm_loan_submit(&op->leg[i]->access);
}

// SPDX-License-Identifier: GPL-2.0-only
/* One try at an operation: which copies it goes to, and what their answers mean. */
#include <linux/slab.h>

#include "store/op.h"

struct ocm_leg {
	struct ocm_access access;
	struct ocm_op *op;
	int error;
	struct scatterlist sg[];
};

static struct page *zero_page;

static void free_legs(struct ocm_op *op)
{
	while (op->nr_legs) {
		struct ocm_leg *leg = op->leg[--op->nr_legs];

		ocm_loan_put(leg->access.loan);
		kfree(leg);
	}
}

/* A good copy that is out of reach holds up a write, but only for so long. */
static bool worth_waiting_for(const struct ocm_op *op, const struct ocm_replica *replica)
{
	/* Other nodes may read it, until a change to the region says otherwise. */
	if (op->store->ops)
		return true;
	return replica->good && !ocm_loan_lost(replica->loan) && !ocm_node_suspect(replica->loan->node) &&
	       time_before(jiffies, op->started + ocm_suspicion());
}

/*
 * A copy added since the attempt began has no leg. That is safe: it becomes good
 * only after repair has fenced these pages, which waits for this write.
 */
static bool settle_write(struct ocm_op *op)
{
	struct ocm_extent *extent = op->extent;
	bool stored = false, wait = false;
	struct ocm_replica *replica;
	unsigned int i;

	spin_lock_bh(&extent->lock);
	for (i = 0; i < op->nr_legs; i++) {
		replica = ocm_extent_find(extent, op->leg[i]->access.loan);
		if (replica && op->leg[i]->error)
			wait |= worth_waiting_for(op, replica);
		else if (replica)
			stored |= replica->good && !ocm_loan_lost(replica->loan);
	}
	if (!stored || wait) {
		spin_unlock_bh(&extent->lock);
		return false;
	}

	for (i = 0; i < op->nr_legs; i++) {
		replica = op->leg[i]->error ? ocm_extent_find(extent, op->leg[i]->access.loan) : NULL;
		if (replica) {
			ocm_extent_drop(extent, replica);
			ocm_store_check_health(op->store);
		}
	}
	ocm_extent_write_end(extent, &op->range, true, ocm_op_unblock);
	spin_unlock_bh(&extent->lock);
	return true;
}

/* Once an extent has let go of a copy that it shared, a snapshot may write to that. */
static bool read_is_void(struct ocm_op *op)
{
	bool gone;

	if (likely(!READ_ONCE(op->store->snapshotted)))
		return false;
	spin_lock_bh(&op->extent->lock);
	gone = !ocm_extent_find(op->extent, op->leg[0]->access.loan);
	spin_unlock_bh(&op->extent->lock);
	return gone;
}

static void leave_gate(struct ocm_op *op)
{
	if (op->store->ops)
		op->store->ops->io_end(op->store->owner);
}

static void leg_done(struct ocm_rdma *rdma, int error)
{
	struct ocm_leg *leg = container_of(rdma, struct ocm_leg, access.rdma);
	struct ocm_op *op = leg->op;
	bool settled, again = false;

	leg->error = error;
	if (!atomic_dec_and_test(&op->pending))
		return;
	if (op->io->kind == OCM_IO_WRITE) {
		settled = settle_write(op);
	} else {
		settled = !error;
		again = settled && read_is_void(op);
	}
	free_legs(op);
	leave_gate(op);
	if (unlikely(again))
		ocm_op_unblock(&op->range);
	else if (likely(settled))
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
	struct ocm_cursor at = op->memory;
	struct scatterlist *sg;
	struct ocm_leg *leg;

	leg = ocm_io_alloc(op->io, struct_size(leg, sg, nents));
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
		sg_set_page(sg++, zero_page, range->start - start, 0);
	while (left) {
		struct bio_vec piece = ocm_cursor_take(&at, left);

		sg_set_page(sg++, piece.bv_page, piece.bv_len, piece.bv_offset);
		left -= piece.bv_len;
	}
	if (range->pad_tail)
		sg_set_page(sg, zero_page, end - range->end, 0);
	return leg;
}

/* Returns how many loans it took; none means that the operation has to wait. */
static unsigned int choose_copies(struct ocm_op *op, struct ocm_loan **loans)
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
		    worth_waiting_for(op, &extent->replica[i]))
			return 0;
	ocm_extent_reserve(extent, op->range.start, op->range.end);
	/* Those out of reach too: their legs fail, which is what drops them. */
	for (i = 0; i < extent->nr_replicas; i++)
		loans[i] = ocm_loan_get(extent->replica[i].loan);
	return i;
}

static void do_without_copies(struct ocm_op *op)
{
	if (op->io->kind == OCM_IO_WRITE) {
		ocm_op_defer_for_alloc(op);
		return;
	}
	/* It was unreserved while we waited. */
	ocm_cursor_zero(op->memory, op->range.end - op->range.start);
	ocm_op_free(op, 0);
}

/* Parks or ends an operation that cannot. */
static bool enter_gate(struct ocm_op *op, bool write)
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
	bool write = op->io->kind == OCM_IO_WRITE, bare = false;
	struct ocm_loan *loans[OCM_REPLICA_SLOTS];
	struct ocm_extent *extent = op->extent;
	unsigned int count = 0, i;
	int error = 0;

	if (op->store->ops && !enter_gate(op, write))
		return;

	spin_lock_bh(&extent->lock);
	if (unlikely(READ_ONCE(op->store->aborted)))
		error = -ECANCELED;
	else if (ocm_extent_any_lost(extent, op->range.start, op->range.end))
		error = -EIO;
	else if (write ? ocm_extent_writable(extent) : extent->nr_replicas)
		count = choose_copies(op, loans);
	else
		bare = true;
	spin_unlock_bh(&extent->lock);
	if (unlikely(error || bare)) {
		leave_gate(op);
		if (error)
			ocm_op_fail(op, error);
		else
			do_without_copies(op);
		return;
	}

	while (op->nr_legs < count && (op->leg[op->nr_legs] = leg_create(op, loans[op->nr_legs])))
		op->nr_legs++;
	if (unlikely(!count || op->nr_legs < count)) {
		for (i = op->nr_legs; i < count; i++)
			ocm_loan_put(loans[i]);
		free_legs(op);
		leave_gate(op);
		ocm_op_park(op);
		return;
	}

	/* The operation can be gone as soon as its last leg is submitted. */
	atomic_set(&op->pending, count);
	for (i = 0; i < count; i++)
		ocm_loan_submit(&op->leg[i]->access);
}

struct page *ocm_store_zero_page(void)
{
	return zero_page;
}

int ocm_replica_io_init(void)
{
	/* The kernel's own is part of its image, which not every device can reach. */
	zero_page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	return zero_page ? 0 : -ENOMEM;
}

void ocm_replica_io_exit(void)
{
	__free_page(zero_page);
}

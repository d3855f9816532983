// SPDX-License-Identifier: GPL-2.0-only
/* Cuts an I/O into operations, and completes it when the last of them ends. */
#include <linux/highmem.h>
#include <linux/slab.h>

#include "cluster/config.h"
#include "store/bounce.h"
#include "store/op.h"

/* Leaves room for padding at both ends. */
#define MAX_SEGMENTS	(OCM_RDMA_MAX_SEGMENTS - 2)

static_assert(2 * OCM_WIRE_MAX_PATCH / PAGE_SIZE <= MAX_SEGMENTS);
static_assert(OCM_STRIPE_SHIFT <= OCM_WIRE_KEY_SHIFT);
static_assert(OCM_EXTENT_SHIFT_MAX <= OCM_WIRE_EXTENT_SHIFT);

struct bio_vec ocm_cursor_take(struct ocm_cursor *at, u32 length)
{
	struct bio_vec piece;

	while (at->skip >= at->vec->bv_len)
		at->skip -= at->vec++->bv_len;
	piece.bv_page = pfn_to_page(page_to_pfn(at->vec->bv_page) +
				    PFN_DOWN(at->vec->bv_offset + at->skip));
	piece.bv_offset = offset_in_page(at->vec->bv_offset + at->skip);
	piece.bv_len = min(at->vec->bv_len - at->skip, length);
	at->skip += piece.bv_len;
	return piece;
}

void ocm_cursor_zero(struct ocm_cursor at, u32 length)
{
	while (length) {
		u32 to_page_end = PAGE_SIZE - ocm_cursor_take(&at, 0).bv_offset;
		struct bio_vec piece = ocm_cursor_take(&at, min(length, to_page_end));

		memzero_bvec(&piece);
		length -= piece.bv_len;
	}
}

void *ocm_io_alloc(struct mem_cgroup *memcg, size_t size)
{
	struct mem_cgroup *old;
	void *record = NULL;

	/*
	 * A work item may be serving every cgroup, and must not wait for one. So the charge
	 * is forced; the caller meets the limit before it starts more I/O.
	 */
	if (memcg) {
		old = set_active_memcg(memcg);
		record = kmalloc(size, GFP_NOWAIT | __GFP_HIGH | __GFP_ACCOUNT | __GFP_NOWARN);
		set_active_memcg(old);
	}
	return record ?: kmalloc(size, GFP_NOIO | __GFP_NOWARN);
}

static void store_io_put(struct ocm_io *io, int error)
{
	struct ocm_io_group *group = io->group;

	if (unlikely(error))
		cmpxchg(&io->error, 0, error);
	if (!atomic_dec_and_test(&io->pending))
		return;
	if (io->done)
		io->done(io);
	if (group)
		ocm_io_group_put(group, io->error);
}

static void op_end_range(struct ocm_op *op)
{
	struct ocm_extent_range *range = &op->range;
	struct ocm_extent *extent = op->extent;

	spin_lock_bh(&extent->lock);
	/* What a failed write left on the donors may match neither the old tags nor the new. */
	if (extent->cipher && op->io->kind == OCM_IO_WRITE && op->sent)
		ocm_tags_set(extent, range->start, range->end, NULL);
	ocm_extent_write_end(extent, range, false, ocm_op_unblock);
	spin_unlock_bh(&extent->lock);
}

void ocm_op_free(struct ocm_op *op, int error)
{
	struct ocm_io *io = op->io;

	if (unlikely(op->range.exclusive) && io->kind != OCM_IO_WRITE)
		op_end_range(op);
	ocm_bounce_put(op);
	kfree(op);
	store_io_put(io, error);
}

void ocm_op_fail(struct ocm_op *op, int error)
{
	if (op->io->kind == OCM_IO_WRITE)
		op_end_range(op);
	ocm_op_free(op, error);
}

/* Returns how much of @length fits one operation, which starts at @start in its extent. */
static u32 op_measure(struct ocm_cursor at, u32 start, u32 length, bool write,
		      unsigned int *nr_segments)
{
	struct bio_vec piece = {};
	unsigned int count = 0;
	u32 size = 0, excess;

	while (size < length && count < MAX_SEGMENTS) {
		bool ends_in_page = offset_in_page(piece.bv_offset + piece.bv_len);
		struct bio_vec next = ocm_cursor_take(&at, length - size);

		/* A read may need its memory registered, and that cannot have gaps. */
		if (!write && count && (ends_in_page || next.bv_offset))
			break;
		piece = next;
		size += piece.bv_len;
		count++;
	}

	/* Cut at a page boundary: two writes to one unwritten page would have to take turns. */
	excess = offset_in_page(start + size);
	if (write && size < length && excess <= piece.bv_len && count > 1) {
		size -= excess;
		count -= excess == piece.bv_len;
	}
	*nr_segments = count;
	return size;
}

/*
 * Polling would hold up whatever the caller submits next: the rest of @io, the rest of its group,
 * or the requests that swap reads around a fault.
 */
static bool op_may_poll(const struct ocm_op *op)
{
	const struct ocm_io *io = op->io;

	return io->kind == OCM_IO_DEMAND && op->length == io->length && !io->group &&
	       !(op->store->flags & OCM_STORE_SWAP);
}

/* Makes @op cover as much as it can of @length bytes from @start in its extent. */
static void op_set_range(struct ocm_op *op, u32 start, u32 length)
{
	bool write = op->io->kind == OCM_IO_WRITE;

	if (op->store->cipher) {
		op->length = min_t(u32, length, OCM_BOUNCE_SIZE - start % OCM_BOUNCE_SIZE);
		op->head = offset_in_page(start);
		op->range.start = start - op->head;
		op->range.end = PAGE_ALIGN(start + op->length);
		op->range.exclusive = write;
		op->nr_segments = PFN_DOWN(op->range.end - op->range.start);
		return;
	}
	op->length = op_measure(op->memory, start, length, write, &op->nr_segments);
	/* A masked write is never cut, and has a piece of bitmap for each page. */
	op->nr_segments <<= op->io->masked;
	op->range.start = start;
	op->range.end = start + op->length;
}

/* Submits one operation for the start of the range. Returns its length, or an error. */
static int op_submit(struct ocm_store *store, struct ocm_io *io, u64 offset, u32 length,
		     struct ocm_cursor at)
{
	bool write = io->kind == OCM_IO_WRITE, granted = true, written = false, lost;
	struct ocm_extent *extent;
	u32 most = READ_ONCE(ocm_card_op_bytes), index, start;
	struct ocm_op *op;

	index = ocm_geometry_find(&store->geo, offset, &start);
	/* __GFP_HIGH forces the charge: a cgroup that is full of dirty pages needs this write. */
	extent = write ? ocm_store_extent(store, index, GFP_NOIO | __GFP_HIGH | __GFP_NOWARN) :
			 xa_load(&store->extents, index);
	length = min(length, most - (start & (most - 1)));

	if (!write && extent) {
		spin_lock_bh(&extent->lock);
		length = ocm_extent_run(extent, start, start + length, &written);
		lost = ocm_extent_any_lost(extent, start, start + length);
		spin_unlock_bh(&extent->lock);
		if (lost)
			return -EIO;
	}
	if (!write && !written) {
		ocm_cursor_zero(at, length);
		return length;
	}

	op = extent ? ocm_io_alloc(io->memcg, sizeof(*op)) : NULL;
	if (!op)
		return -ENOMEM;
	*op = (struct ocm_op){ .io = io, .store = store, .extent = extent, .memory = at };
	op_set_range(op, start, length);
	length = op->length;
	op->choice = start / OCM_RDMA_MAX_BYTES;
	op->poll = op_may_poll(op);
	op->started = jiffies;
	atomic_inc(&io->pending);

	if (write) {
		spin_lock_bh(&extent->lock);
		granted = ocm_extent_write_begin(extent, &op->range);
		spin_unlock_bh(&extent->lock);
	}
	if (granted)
		ocm_op_issue(op);
	return length;
}

void ocm_store_submit(struct ocm_store *store, struct ocm_io *io)
{
	struct ocm_cursor at = { io->vec, io->skip };
	unsigned int cookie;
	u32 done = 0;
	int result = 0;

	might_sleep();

	io->error = 0;
	atomic_set(&io->pending, 1);
	if (io->group)
		ocm_io_group_get(io->group);
	if (WARN_ON_ONCE(io->offset > store->geo.length ||
			 io->length > store->geo.length - io->offset))
		result = -EIO;
	if (store->cipher &&
	    WARN_ON_ONCE(io->kind == OCM_IO_WRITE && !PAGE_ALIGNED(io->offset | io->length)))
		result = -EIO;

	cookie = ocm_store_enter_reserves(store);
	while (result >= 0 && done < io->length) {
		ocm_cursor_take(&at, 0);
		result = op_submit(store, io, io->offset + done, io->length - done, at);
		done += result;
		at.skip += result;
	}
	ocm_store_leave_reserves(cookie);
	store_io_put(io, min(result, 0));
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * An I/O is cut into operations, each within one stripe. An attempt at an
 * operation has a leg for each copy that it goes to: one for a read, all for a
 * write. If the attempt does not settle the matter, the operation is parked and
 * tried again from the start, until its deadline.
 */
#include <linux/highmem.h>
#include <linux/llist.h>
#include <linux/slab.h>

#include "internal.h"

/* Leaves room for padding at both ends. */
#define MAX_SEGMENTS	(OCM_RDMA_MAX_SEGMENTS - 2)
#define RETRY_INTERVAL	(HZ / 10)

static_assert(2 * OCM_WIRE_MAX_PATCH / PAGE_SIZE <= MAX_SEGMENTS);
static_assert(OCM_STRIPE_SHIFT <= OCM_WIRE_KEY_SHIFT);
static_assert(OCM_EXTENT_SHIFT_MAX <= OCM_WIRE_EXTENT_SHIFT);

/* A place in an I/O's memory. */
struct cursor {
	const struct bio_vec *vec;
	u32 skip;
};

struct op;

struct leg {
	struct ocm_access access;
	struct op *op;
	int error;
	struct scatterlist sg[];
};

struct op {
	struct ocm_io *io;
	struct ocm_store *store;
	struct ocm_extent *extent;
	struct ocm_hold hold;		/* the range; reads use nothing else of it */
	struct cursor memory;
	unsigned int nr_segments;
	unsigned int choice;		/* which copy to read */
	unsigned long started;
	struct llist_node entry;	/* while it is ready or starved */
	struct list_head parking;
	atomic_t pending;		/* legs */
	unsigned int nr_legs;
	struct leg *leg[OCM_COPY_SLOTS];
};

static struct page *zero_page;
static struct workqueue_struct *supply_wq;

/* Only trouble, and writes that had to wait for their pages, come through these. */
static DEFINE_SPINLOCK(parked_lock);	/* from softirqs; before an extent's lock */
static LIST_HEAD(parked);
static LLIST_HEAD(ready);
static void retry_parked(struct work_struct *work);
static void start_ready(struct work_struct *work);
static DECLARE_DELAYED_WORK(retry_work, retry_parked);
static DECLARE_WORK(ready_work, start_ready);

/* Returns up to @length contiguous bytes at @at, and moves past them. */
static struct bio_vec take(struct cursor *at, u32 length)
{
	struct bio_vec piece;

	while (at->skip >= at->vec->bv_len)
		at->skip -= at->vec++->bv_len;
	piece.bv_page = nth_page(at->vec->bv_page, (at->vec->bv_offset + at->skip) >> PAGE_SHIFT);
	piece.bv_offset = offset_in_page(at->vec->bv_offset + at->skip);
	piece.bv_len = min(at->vec->bv_len - at->skip, length);
	at->skip += piece.bv_len;
	return piece;
}

static void fill_with_zeros(struct cursor at, u32 length)
{
	while (length) {
		u32 to_page_end = PAGE_SIZE - take(&at, 0).bv_offset;
		struct bio_vec piece = take(&at, min(length, to_page_end));

		memzero_bvec(&piece);
		length -= piece.bv_len;
	}
}

static void io_put(struct ocm_io *io, int error)
{
	if (unlikely(error))
		cmpxchg(&io->error, 0, error);
	if (atomic_dec_and_test(&io->pending))
		io->done(io);
}

static void op_free(struct op *op, int error)
{
	struct ocm_io *io = op->io;

	kfree(op);
	io_put(io, error);
}

static void op_fail(struct op *op, int error)
{
	if (op->io->kind == OCM_IO_WRITE) {
		spin_lock_bh(&op->extent->lock);
		ocm_extent_release(op->extent, &op->hold, false, ocm_io_granted);
		spin_unlock_bh(&op->extent->lock);
	}
	op_free(op, error);
}

static void park(struct op *op)
{
	if (time_after(jiffies, op->started + ocm_timeout())) {
		op_fail(op, -ETIMEDOUT);
		return;
	}
	op->choice++;
	spin_lock_bh(&parked_lock);
	list_add_tail(&op->parking, &parked);
	spin_unlock_bh(&parked_lock);
	queue_delayed_work(ocm_io_wq, &retry_work, RETRY_INTERVAL);
}

static void free_legs(struct op *op)
{
	while (op->nr_legs) {
		struct leg *leg = op->leg[--op->nr_legs];

		ocm_loan_put(leg->access.loan);
		kfree(leg);
	}
}

/* A good copy that is out of reach holds up a write, but only for so long. */
static bool worth_waiting_for(const struct op *op, const struct ocm_copy *copy)
{
	/* Other nodes may read it, until a change to the region says otherwise. */
	if (op->store->share)
		return true;
	return copy->good && !ocm_loan_lost(copy->loan) && !ocm_node_suspect(copy->loan->node) &&
	       time_before(jiffies, op->started + ocm_suspicion());
}

/*
 * A copy added since the attempt began has no leg. That is safe: it becomes good
 * only after repair has fenced these pages, which waits for this write.
 */
static bool settle_write(struct op *op)
{
	struct ocm_extent *extent = op->extent;
	bool stored = false, wait = false;
	struct ocm_copy *copy;
	unsigned int i;

	spin_lock_bh(&extent->lock);
	for (i = 0; i < op->nr_legs; i++) {
		copy = ocm_extent_find(extent, op->leg[i]->access.loan);
		if (copy && op->leg[i]->error)
			wait |= worth_waiting_for(op, copy);
		else if (copy)
			stored |= copy->good && !ocm_loan_lost(copy->loan);
	}
	if (!stored || wait) {
		spin_unlock_bh(&extent->lock);
		return false;
	}

	for (i = 0; i < op->nr_legs; i++) {
		copy = op->leg[i]->error ? ocm_extent_find(extent, op->leg[i]->access.loan) : NULL;
		if (copy) {
			ocm_extent_drop(extent, copy);
			ocm_store_review(op->store);
		}
	}
	ocm_extent_release(extent, &op->hold, true, ocm_io_granted);
	spin_unlock_bh(&extent->lock);
	return true;
}

/* Once an extent has let go of a copy that it shared, a snapshot may write to that. */
static bool read_is_void(struct op *op)
{
	bool gone;

	if (likely(!READ_ONCE(op->store->snapshotted)))
		return false;
	spin_lock_bh(&op->extent->lock);
	gone = !ocm_extent_find(op->extent, op->leg[0]->access.loan);
	spin_unlock_bh(&op->extent->lock);
	return gone;
}

static void leave_gate(struct op *op)
{
	if (op->store->share)
		ocm_share_leave(op->store->share);
}

static void leg_done(struct ocm_rdma *rdma, int error)
{
	struct leg *leg = container_of(rdma, struct leg, access.rdma);
	struct op *op = leg->op;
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
		ocm_io_granted(&op->hold);
	else if (likely(settled))
		op_free(op, 0);
	else
		park(op);
}

static struct leg *leg_create(struct op *op, struct ocm_loan *loan)
{
	static const enum ocm_lane_kind lanes[] = {
		[OCM_IO_DEMAND] = OCM_LANE_DEMAND,
		[OCM_IO_READ] = OCM_LANE_READ,
		[OCM_IO_WRITE] = OCM_LANE_WRITE,
	};
	const struct ocm_hold *hold = &op->hold;
	unsigned int nents = op->nr_segments + hold->pad_head + hold->pad_tail;
	u32 start = hold->pad_head ? PAGE_ALIGN_DOWN(hold->start) : hold->start;
	u32 end = hold->pad_tail ? PAGE_ALIGN(hold->end) : hold->end;
	u32 left = hold->end - hold->start;
	struct cursor at = op->memory;
	struct scatterlist *sg;
	struct leg *leg;

	leg = kmalloc(struct_size(leg, sg, nents), GFP_NOIO | __GFP_NOWARN);
	if (!leg)
		return NULL;
	leg->op = op;
	leg->access = (struct ocm_access){
		.rdma = {
			.sg = leg->sg,
			.nents = nents,
			.dir = op->io->kind == OCM_IO_WRITE ? DMA_TO_DEVICE : DMA_FROM_DEVICE,
			.addr = start,
			.done = leg_done,
			.reserves = op->store->flags & OCM_STORE_SWAP,
		},
		.loan = loan,
		.lane = lanes[op->io->kind],
		.masked = op->io->masked,
		.length = end - start,
	};

	if (op->io->masked)
		left += left / BITS_PER_BYTE;
	sg = leg->sg;
	sg_init_table(sg, nents);
	if (hold->pad_head)
		sg_set_page(sg++, zero_page, hold->start - start, 0);
	while (left) {
		struct bio_vec piece = take(&at, left);

		sg_set_page(sg++, piece.bv_page, piece.bv_len, piece.bv_offset);
		left -= piece.bv_len;
	}
	if (hold->pad_tail)
		sg_set_page(sg, zero_page, end - hold->end, 0);
	return leg;
}

/* Returns how many loans it took; none means that the operation has to wait. */
static unsigned int choose_copies(struct op *op, struct ocm_loan **loans)
{
	struct ocm_extent *extent = op->extent;
	unsigned int i;

	if (op->io->kind != OCM_IO_WRITE) {
		loans[0] = ocm_extent_source(extent, op->choice);
		return !!loans[0];
	}

	if (!ocm_extent_readable(extent))
		return 0;
	for (i = 0; i < extent->nr_copies; i++)
		if (!ocm_loan_reachable(extent->copy[i].loan) &&
		    worth_waiting_for(op, &extent->copy[i]))
			return 0;
	ocm_extent_take(extent, op->hold.start, op->hold.end);
	/* Those out of reach too: their legs fail, which is what drops them. */
	for (i = 0; i < extent->nr_copies; i++)
		loans[i] = ocm_loan_get(extent->copy[i].loan);
	return i;
}

static void do_without_copies(struct op *op)
{
	struct ocm_store *store = op->store;

	if (op->io->kind != OCM_IO_WRITE) {
		/* It was unreserved while we waited. */
		fill_with_zeros(op->memory, op->hold.end - op->hold.start);
		op_free(op, 0);
		return;
	}
	/* The lock keeps the operation, and so the store, from ending before the work is queued. */
	spin_lock_bh(&parked_lock);
	llist_add(&op->entry, &store->starved);
	queue_work(supply_wq, &store->supply);
	spin_unlock_bh(&parked_lock);
}

/* Parks or ends an operation that cannot. Behind the gate, what is not lost has copies. */
static bool enter_gate(struct op *op, bool write)
{
	int err = ocm_share_enter(op->store->share, write);

	if (err == -EAGAIN && READ_ONCE(op->store->aborted))
		err = -ECANCELED;
	if (err == -EAGAIN)
		park(op);
	else if (err)
		op_fail(op, err);
	return !err;
}

static void attempt(struct op *op)
{
	bool write = op->io->kind == OCM_IO_WRITE, bare = false;
	struct ocm_loan *loans[OCM_COPY_SLOTS];
	struct ocm_extent *extent = op->extent;
	unsigned int count = 0, i;
	int error = 0;

	if (op->store->share && !enter_gate(op, write))
		return;

	spin_lock_bh(&extent->lock);
	if (unlikely(READ_ONCE(op->store->aborted)))
		error = -ECANCELED;
	else if (ocm_extent_any_lost(extent, op->hold.start, op->hold.end))
		error = -EIO;
	else if (write ? ocm_extent_writable(extent) : extent->nr_copies)
		count = choose_copies(op, loans);
	else
		bare = true;
	spin_unlock_bh(&extent->lock);
	if (unlikely(error)) {
		leave_gate(op);
		op_fail(op, error);
		return;
	}
	if (unlikely(bare)) {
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
		park(op);
		return;
	}

	/* The operation can be gone as soon as its last leg is submitted. */
	atomic_set(&op->pending, count);
	for (i = 0; i < count; i++)
		ocm_loan_submit(&op->leg[i]->access);
}

static void attempt_later(struct op *op)
{
	unsigned int cookie = ocm_store_enter_reserves(op->store);

	attempt(op);
	ocm_store_leave_reserves(cookie);
	cond_resched();
}

/* One at a time, so that the others stay where ocm_store_visit_ops() sees them. */
static void retry_parked(struct work_struct *work)
{
	unsigned int count = 0;
	struct op *op;

	spin_lock_bh(&parked_lock);
	list_for_each_entry(op, &parked, parking)
		count++;
	while (count--) {
		op = list_first_entry(&parked, struct op, parking);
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
	struct op *op, *next;

	llist_for_each_entry_safe(op, next, first, entry)
		attempt_later(op);
}

void ocm_io_supply_work(struct work_struct *work)
{
	struct ocm_store *store = container_of(work, struct ocm_store, supply);
	unsigned int cookie = ocm_store_enter_reserves(store), flags = memalloc_noio_save();
	struct llist_node *first;
	struct op *op, *next;
	int err = 0;

	spin_lock_bh(&parked_lock);
	first = llist_del_all(&store->starved);
	spin_unlock_bh(&parked_lock);

	llist_for_each_entry_safe(op, next, llist_reverse_order(first), entry) {
		/* A search of the pool can take seconds, so one failure serves the batch. */
		if (!err)
			err = ocm_supply(store, op->extent, 1);
		if (!err || READ_ONCE(store->aborted) || ocm_extent_is_writable(op->extent))
			attempt(op);
		else if (err == -ENOMEM || err == -EDQUOT || err == -ENOSPC)
			op_fail(op, -ENOSPC);
		else
			park(op);
	}
	memalloc_noio_restore(flags);
	ocm_store_leave_reserves(cookie);
}

void ocm_io_retry_now(void)
{
	mod_delayed_work(ocm_io_wq, &retry_work, 0);
}

void ocm_io_granted(struct ocm_hold *hold)
{
	llist_add(&container_of(hold, struct op, hold)->entry, &ready);
	queue_work(ocm_io_wq, &ready_work);
}

/* Returns how much of @length fits one operation, which starts at @start in its extent. */
static u32 measure(struct cursor at, u32 start, u32 length, bool write, unsigned int *nr_segments)
{
	struct bio_vec piece = {};
	unsigned int count = 0;
	u32 size = 0, excess;

	while (size < length && count < MAX_SEGMENTS) {
		bool ragged = offset_in_page(piece.bv_offset + piece.bv_len);
		struct bio_vec next = take(&at, length - size);

		/* A read may need its memory registered, and that cannot have gaps. */
		if (!write && count && (ragged || next.bv_offset))
			break;
		piece = next;
		size += piece.bv_len;
		count++;
	}

	/* Two writes that share a fresh page would have to take turns. */
	excess = offset_in_page(start + size);
	if (write && size < length && excess <= piece.bv_len && count > 1) {
		size -= excess;
		count -= excess == piece.bv_len;
	}
	*nr_segments = count;
	return size;
}

/* Starts on the first bytes of @length, and returns how many; or an error. */
static int submit_some(struct ocm_store *store, struct ocm_io *io, u64 offset, u32 length,
		       struct cursor at)
{
	bool write = io->kind == OCM_IO_WRITE, go = true, written = false, lost;
	struct ocm_extent *extent;
	u32 index, start;
	struct op *op;

	index = ocm_geometry_find(&store->geo, offset, &start);
	extent = write ? ocm_store_extent(store, index, GFP_NOIO | __GFP_NOWARN) :
			 xa_load(&store->extents, index);
	length = min_t(u32, length, OCM_RDMA_MAX_BYTES - start % OCM_RDMA_MAX_BYTES);

	if (!write && extent) {
		spin_lock_bh(&extent->lock);
		length = ocm_extent_run(extent, start, start + length, &written);
		lost = ocm_extent_any_lost(extent, start, start + length);
		spin_unlock_bh(&extent->lock);
		if (lost)
			return -EIO;
	}
	if (!write && !written) {
		fill_with_zeros(at, length);
		return length;
	}

	op = extent ? kzalloc(sizeof(*op), GFP_NOIO | __GFP_NOWARN) : NULL;
	if (!op)
		return -ENOMEM;
	length = measure(at, start, length, write, &op->nr_segments);
	/* A masked write is never cut, and has a piece of bitmap for each page. */
	op->nr_segments <<= io->masked;
	op->io = io;
	op->store = store;
	op->extent = extent;
	op->hold.start = start;
	op->hold.end = start + length;
	op->memory = at;
	op->choice = start / OCM_RDMA_MAX_BYTES;
	op->started = jiffies;
	atomic_inc(&io->pending);

	if (write) {
		spin_lock_bh(&extent->lock);
		go = ocm_extent_hold(extent, &op->hold);
		spin_unlock_bh(&extent->lock);
	}
	if (go)
		attempt(op);
	return length;
}

void ocm_store_submit(struct ocm_store *store, struct ocm_io *io)
{
	struct cursor at = { io->vec, io->skip };
	unsigned int cookie;
	u32 done = 0;
	int result = 0;

	might_sleep();

	io->error = 0;
	atomic_set(&io->pending, 1);
	if (WARN_ON_ONCE(io->offset > store->geo.length ||
			 io->length > store->geo.length - io->offset))
		result = -EIO;

	cookie = ocm_store_enter_reserves(store);
	while (result >= 0 && done < io->length) {
		take(&at, 0);
		result = submit_some(store, io, io->offset + done, io->length - done, at);
		done += result;
		at.skip += result;
	}
	ocm_store_leave_reserves(cookie);
	io_put(io, min(result, 0));
}

void ocm_io_visit_parked(struct ocm_node *node, ocm_op_visitor *visit, void *data)
{
	unsigned int i;
	struct op *op;
	bool theirs;

	spin_lock_bh(&parked_lock);
	list_for_each_entry(op, &parked, parking) {
		struct ocm_op_info info = {
			.kind = op->io->kind,
			.state = OCM_OP_PARKED,
			.length = op->hold.end - op->hold.start,
			.age = jiffies - op->started,
		};

		spin_lock(&op->extent->lock);
		for (i = 0, theirs = false; i < op->extent->nr_copies; i++)
			theirs |= op->extent->copy[i].loan->node == node;
		spin_unlock(&op->extent->lock);
		if (theirs)
			visit(&info, data);
	}
	spin_unlock_bh(&parked_lock);
}

int ocm_io_init(void)
{
	/* The kernel's own is part of its image, which not every device can reach. */
	zero_page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	if (!zero_page)
		return -ENOMEM;
	supply_wq = alloc_workqueue("ocm_supply", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!supply_wq)
		__free_page(zero_page);
	return supply_wq ? 0 : -ENOMEM;
}

void ocm_io_exit(void)
{
	cancel_delayed_work_sync(&retry_work);
	cancel_work_sync(&ready_work);
	destroy_workqueue(supply_wq);
	__free_page(zero_page);
}

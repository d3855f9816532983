// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copies an extent to a new replica through local memory, a window of segments at a time.
 * Writes already go to the new replica too. The repair barrier keeps them out of the window,
 * where one that came between our read and our write would be undone.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "store/internal.h"

#define SEGMENT_PAGES	32
#define SEGMENT_SIZE	min_t(u32, SEGMENT_PAGES * PAGE_SIZE, OCM_RDMA_MAX_BYTES)
#define WINDOW_SEGMENTS	16

struct rebuild_segment {
	struct ocm_access access;
	struct completion done;
	int error;
	struct page *page[SEGMENT_PAGES];
	struct scatterlist sg[SEGMENT_PAGES];
};

struct rebuild {
	struct ocm_extent *extent;
	struct ocm_loan *target;
	struct rebuild_segment seg[WINDOW_SEGMENTS];
	DECLARE_BITMAP(written, PFN_DOWN(1U << OCM_EXTENT_SHIFT_MAX));
};

static void rebuild_segment_done(struct ocm_rdma *rdma, int error)
{
	struct rebuild_segment *seg = container_of(rdma, struct rebuild_segment, access.rdma);

	seg->error = error;
	complete(&seg->done);
}

static void rebuild_segment_submit(struct rebuild_segment *seg, struct ocm_loan *loan, bool write)
{
	struct ocm_rdma *rdma = &seg->access.rdma;
	unsigned int i;

	rdma->sg = seg->sg;
	rdma->nents = PFN_DOWN(rdma->length);
	rdma->dir = write ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
	rdma->done = rebuild_segment_done;
	sg_init_table(seg->sg, rdma->nents);
	for (i = 0; i < rdma->nents; i++)
		sg_set_page(&seg->sg[i], seg->page[i], PAGE_SIZE, 0);
	seg->access.loan = loan;
	seg->access.lane = write ? OCM_LANE_WRITE : OCM_LANE_READ;
	init_completion(&seg->done);
	ocm_loan_submit(&seg->access);
}

/* Not killable: the device owns the pages until it is done. The link's watchdog bounds it. */
static int rebuild_segment_wait(struct rebuild_segment *seg)
{
	wait_for_completion_state(&seg->done, TASK_IDLE);
	return seg->error;
}

/* Sets a segment for each part of the window that has written pages, and counts them. */
static unsigned int rebuild_plan_window(struct rebuild *rebuild, u32 start, u32 end)
{
	const unsigned long *written = rebuild->written;
	unsigned int count = 0;

	ocm_extent_all_written(rebuild->extent, rebuild->written);
	for (; start < end; start += SEGMENT_SIZE) {
		unsigned long stop = PFN_DOWN(min(start + SEGMENT_SIZE, end));
		unsigned long first = find_next_bit(written, stop, PFN_DOWN(start));
		struct ocm_access *access = &rebuild->seg[count].access;

		if (first == stop)
			continue;
		/* What lies in the gaps between written pages does not matter. */
		access->rdma.addr = PFN_PHYS(first);
		access->rdma.length = PFN_PHYS(find_last_bit(written, stop) + 1 - first);
		count++;
	}
	return count;
}

static int rebuild_copy_segments(struct rebuild *rebuild, struct ocm_loan *source, unsigned int count)
{
	unsigned int i, sent = 0;
	int err = 0;

	for (i = 0; i < count; i++)
		rebuild_segment_submit(&rebuild->seg[i], source, false);
	for (i = 0; i < count; i++) {
		err = rebuild_segment_wait(&rebuild->seg[i]) ?: err;
		if (!err)
			rebuild_segment_submit(&rebuild->seg[sent++], rebuild->target, true);
	}
	for (i = 0; i < sent; i++)
		err = rebuild_segment_wait(&rebuild->seg[i]) ?: err;
	return err;
}

static int rebuild_copy_window(struct rebuild *rebuild, u32 start, u32 end)
{
	struct ocm_extent *extent = rebuild->extent;
	struct ocm_loan *source = NULL;
	unsigned int count = 0;
	int err = -ENOTCONN;

	if (ocm_extent_raise_barrier(extent, start, end, ocm_suspicion())) {
		count = rebuild_plan_window(rebuild, start, end);
		spin_lock_bh(&extent->lock);
		if (ocm_extent_find(extent, rebuild->target))
			source = ocm_extent_source(extent, start / (WINDOW_SEGMENTS * SEGMENT_SIZE));
		spin_unlock_bh(&extent->lock);
	}
	if (source) {
		err = rebuild_copy_segments(rebuild, source, count);
		ocm_loan_put(source);
	}
	ocm_extent_lower_barrier(extent, ocm_op_unblock);
	return err;
}

static void rebuild_free(struct rebuild *rebuild)
{
	unsigned int i, j;

	for (i = 0; i < WINDOW_SEGMENTS; i++)
		for (j = 0; j < SEGMENT_PAGES && rebuild->seg[i].page[j]; j++)
			__free_page(rebuild->seg[i].page[j]);
	kvfree(rebuild);
}

static struct rebuild *rebuild_create(struct ocm_extent *extent, struct ocm_loan *target)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	unsigned int pages = PFN_DOWN(SEGMENT_SIZE), i, j;
	struct rebuild *rebuild = kvzalloc(sizeof(*rebuild), gfp);

	if (!rebuild)
		return NULL;
	rebuild->extent = extent;
	rebuild->target = target;
	for (i = 0; i < WINDOW_SEGMENTS && i * SEGMENT_SIZE < extent->length; i++) {
		for (j = 0; j < pages; j++) {
			rebuild->seg[i].page[j] = alloc_page(gfp);
			if (!rebuild->seg[i].page[j]) {
				rebuild_free(rebuild);
				return NULL;
			}
		}
	}
	return rebuild;
}

int ocm_rebuild(const bool *aborted, struct ocm_extent *extent, struct ocm_loan *target)
{
	struct rebuild *rebuild = rebuild_create(extent, target);
	int err = rebuild ? 0 : -ENOMEM;
	struct ocm_replica *replica;
	u32 start, end;

	for (start = 0; !err && start < extent->length; start = end) {
		end = min(start + WINDOW_SEGMENTS * SEGMENT_SIZE, extent->length);
		if (READ_ONCE(*aborted) || fatal_signal_pending(current))
			err = -ECANCELED;
		else
			err = rebuild_copy_window(rebuild, start, end);
		cond_resched();
	}
	if (rebuild)
		rebuild_free(rebuild);

	/* A replica that is gone was dropped for missing a write. */
	spin_lock_bh(&extent->lock);
	replica = ocm_extent_find(extent, target);
	if (!replica)
		err = -ENOTCONN;
	else if (err)
		ocm_extent_drop(extent, replica);
	else
		replica->good = true;
	spin_unlock_bh(&extent->lock);
	return err;
}

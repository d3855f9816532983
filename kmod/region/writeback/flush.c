// SPDX-License-Identifier: GPL-2.0-only
/*
 * A flush advances region->flush_seq, and is done when no block in its range has an unwritten
 * change from before that, so later changes cannot prolong it. A first pass over the blocks
 * starts their writes, and a second waits for each and retries it.
 */

#include <linux/sched/signal.h>

#include "region/core/range_lock.h"
#include "region/monitor/blocked_tasks.h"
#include "region/writeback/flush.h"
#include "region/writeback/writeback.h"

#define FLUSH_WINDOW	((long)(SZ_4M >> PAGE_SHIFT))
#define RETRY_PAUSE	(HZ / 10)

struct ocm_flush {
	struct ocm_region *region;
	pgoff_t first;
	pgoff_t last;
	u64 seq;			/* changes from before it must reach the store */
	unsigned long timeouts;		/* wb->timeouts when this pass reached the current wb */
	bool fail_if_lost;		/* a lost page fails the flush, so its block is skipped */
	struct ocm_deadline deadline;	/* for all its waits */
};

enum flush_need {
	FLUSH_DONE,
	FLUSH_WRITE,
	FLUSH_RETRY,	/* write a block whose last write timed out */
	FLUSH_WAIT,	/* for the write in flight */
};

static enum flush_need flush_block_need(struct ocm_flush *flush, struct ocm_wb *wb,
					unsigned long nr)
{
	pgoff_t first = max(flush->first, nr << OCM_BLOCK_ORDER);
	pgoff_t last = min(flush->last, first | (OCM_BLOCK_PAGES - 1));
	u16 mask = ocm_block_mask(first, last - first + 1);
	enum flush_need need = FLUSH_DONE;
	struct ocm_block *block;

	xa_lock_bh(&wb->blocks);
	block = xa_load(&wb->blocks, nr);
	if (block && (block->dirty | block->writeback) & mask) {
		if (block->syncing && block->writing_seq < flush->seq)
			need = FLUSH_WAIT;
		else if (!block->syncing && block->modified_seq < flush->seq)
			need = block->timed_out ? FLUSH_RETRY : FLUSH_WRITE;
	}
	xa_unlock_bh(&wb->blocks);
	return need;
}

static bool flush_block_hit_enospc(struct ocm_wb *wb, unsigned long nr)
{
	struct ocm_block *block;
	bool no_space;

	xa_lock_bh(&wb->blocks);
	block = xa_load(&wb->blocks, nr);
	no_space = block && block->no_space;
	xa_unlock_bh(&wb->blocks);
	return no_space;
}

static bool flush_is_lost(struct ocm_flush *flush)
{
	struct ocm_store *store = flush->region->store;
	u64 at = (u64)flush->first << PAGE_SHIFT, end = ((u64)flush->last + 1) << PAGE_SHIFT;

	for (; at < end && ocm_store_lost_bytes(store); at += SZ_64M) {
		if (ocm_store_is_lost(store, at, min_t(u64, end - at, SZ_64M)))
			return true;
		cond_resched();
	}
	return false;
}

static bool flush_block_is_lost(struct ocm_flush *flush, unsigned long nr)
{
	struct ocm_flush part = *flush;

	part.first = max(flush->first, nr << OCM_BLOCK_ORDER);
	part.last = min(flush->last, part.first | (OCM_BLOCK_PAGES - 1));
	return flush_is_lost(&part);
}

static int flush_start_block(struct ocm_flush *flush, struct ocm_wb *wb, unsigned long nr)
{
	struct ocm_region *region = flush->region;
	enum flush_need need = flush_block_need(flush, wb, nr);
	int err;

	/* Start no more after a timeout, or each window of writes would wait for another. */
	if (need == FLUSH_DONE || need == FLUSH_WAIT ||
	    READ_ONCE(wb->timeouts) != flush->timeouts)
		return 0;

	err = ocm_region_wait(region, &region->wait, ocm_writeback_active(wb) < FLUSH_WINDOW,
			      &flush->deadline);
	if (!err)
		ocm_writeback_block(wb, nr, OCM_WRITE_FLUSH);
	return err;
}

/* Waits for a block, and writes it if it was busy or range-locked, or if its write failed. */
static int flush_finish_block(struct ocm_flush *flush, struct ocm_wb *wb, unsigned long nr)
{
	struct ocm_region *region = flush->region;
	/* The lock must cover the block's folios. */
	u64 size = ocm_region_allows_huge(region) ? OCM_HUGE_SIZE : OCM_BLOCK_SIZE;
	u64 start = round_down((u64)nr << OCM_BLOCK_SHIFT, size);
	struct ocm_deadline deadline = flush->deadline;
	struct ocm_range_lock range_lock;
	enum flush_need need;
	bool tried = false;
	int err;

	for (;;) {
		err = ocm_region_wait(region, &region->wait,
				      (need = flush_block_need(flush, wb, nr)) != FLUSH_WAIT,
				      &deadline);
		if (err || need == FLUSH_DONE ||
		    (flush->fail_if_lost && flush_block_is_lost(flush, nr)))
			return err;

		if (tried && flush_block_hit_enospc(wb, nr))
			return -ENOSPC;
		if (tried || need == FLUSH_RETRY) {
			deadline.strict |= need == FLUSH_RETRY;
			err = ocm_deadline_pause(region, &deadline, tried ? 2 : 0);
			if (err)
				return err;
		}

		err = ocm_lock_range(region, &range_lock, OCM_RANGE_SHARED, start, start + size,
				     &deadline);
		if (err)
			return err;
		ocm_writeback_block(wb, nr, OCM_WRITE_RANGE_LOCKED);
		ocm_unlock_range(region, &range_lock);
		tried = true;
	}
}

static int flush_each_block(struct ocm_flush *flush,
			    int (*step)(struct ocm_flush *, struct ocm_wb *, unsigned long))
{
	struct ocm_wb *wb = NULL;
	struct ocm_block *block;
	unsigned long nr;
	int err;

	while ((wb = ocm_wb_next(flush->region, wb))) {
		flush->timeouts = READ_ONCE(wb->timeouts);
		xa_for_each_range(&wb->blocks, nr, block, flush->first >> OCM_BLOCK_ORDER,
				  flush->last >> OCM_BLOCK_ORDER) {
			err = fatal_signal_pending(current) ? -EINTR : step(flush, wb, nr);
			if (err) {
				ocm_wb_put(wb);
				return err;
			}
			cond_resched();
		}
	}
	return 0;
}

static int flush_range(struct ocm_region *region, u64 start, u64 end, bool fail_if_lost)
{
	struct ocm_flush flush = {
		.region = region,
		.first = start >> PAGE_SHIFT,
		.last = (end - 1) >> PAGE_SHIFT,
		.fail_if_lost = fail_if_lost,
		.deadline = ocm_deadline(),
	};
	int err;

	err = ocm_region_retry(region, ocm_dirty_mark_tagged(region, flush.first, flush.last),
			       -ENOMEM, &flush.deadline, RETRY_PAUSE);
	if (!err && ocm_dirty_pages(region)) {
		struct ocm_blocked_task blocked;

		ocm_blocked_task_add(region, &blocked, OCM_WAIT_FLUSH, start, flush.deadline.start);
		flush.seq = atomic64_inc_return(&region->flush_seq);
		err = flush_each_block(&flush, flush_start_block) ?:
		      flush_each_block(&flush, flush_finish_block);
		ocm_blocked_task_remove(region, &blocked);
	}
	return err ?: fail_if_lost && flush_is_lost(&flush) ? -EIO : 0;
}

int ocm_flush(struct ocm_region *region, u64 start, u64 end)
{
	return flush_range(region, start, end, true);
}

int ocm_flush_ignore_lost(struct ocm_region *region)
{
	return flush_range(region, 0, region->length, false);
}

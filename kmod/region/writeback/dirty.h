/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which pages the store does not have yet.
 *
 * A page becomes writable only after ocm_dirty_mark() on its whole folio. A mark
 * is taken away only under the folio's lock, after every mapping of the folio was
 * write-protected and while nobody has it pinned. Marks go by index rather than
 * by folio, so they survive migration and splitting.
 */
#ifndef OCM_REGION_WRITEBACK_DIRTY_H
#define OCM_REGION_WRITEBACK_DIRTY_H

#include <linux/pagemap.h>

#include "region/writeback/wb.h"

/**
 * struct ocm_block - a block with pages that are dirty or being written
 * @link: in the account's queue, while @held is set and @claimed is not
 * @nr: its number in the region
 * @queued: when it joined the queue
 * @dirty_since: the region's epoch at the oldest store in @dirty
 * @writing_since: likewise for @writing
 * @dirty: pages that were stored to
 * @held: pages in dirty folios, which reclaim cannot free; covers @dirty
 * @locked: the part of @held that was mlocked
 * @writing: pages on their way to the store
 * @writeback: pages in folios under writeback; covers @writing
 * @claimed: a write owns the block, and keeps it from being freed
 * @timed_out: the last write did
 * @no_room: the last write found the donors full
 */
struct ocm_block {
	struct list_head link;
	unsigned long nr;
	unsigned long queued;
	u64 dirty_since;
	u64 writing_since;
	u16 dirty;
	u16 held;
	u16 locked;
	u16 writing;
	u16 writeback;
	bool claimed;
	bool timed_out;
	bool no_room;
};

/* Under the account's lock: the only way to change a block's masks. */
void ocm_block_set(struct ocm_wb *wb, struct ocm_block *block,
		   u16 dirty, u16 held, u16 writing, u16 writeback);

/* Under the account's lock: queues, dequeues or frees it as its state asks. */
void ocm_block_requeue(struct ocm_wb *wb, struct ocm_block *block);

/* The folio is locked. Fails only with -ENOMEM. */
int ocm_dirty_mark(struct ocm_wb *wb, struct folio *folio, u16 pages);

/* The folio is locked, not under writeback, and about to be removed. */
void ocm_dirty_forget(struct ocm_region *region, struct folio *folio);

/* Likewise, but the folio stays. Nothing maps or pins it, and the store agrees with @pages. */
void ocm_dirty_unmark(struct ocm_region *region, struct folio *folio, u16 pages);

/* Whether a device or the kernel may store to a locked folio without a fault. */
bool ocm_folio_is_pinned(struct folio *folio);

/* Dirties what is cached of a short range, from any context. */
void ocm_dirty_range(struct ocm_region *region, pgoff_t first, pgoff_t last);

bool ocm_dirty_folio(struct address_space *mapping, struct folio *folio);
int ocm_dirty_mark_tagged(struct ocm_region *region, pgoff_t first, pgoff_t last);
void ocm_dirty_mark_work(struct work_struct *work);

unsigned long ocm_dirty_pages(struct ocm_region *region);
void ocm_dirty_destroy(struct ocm_region *region);

#endif

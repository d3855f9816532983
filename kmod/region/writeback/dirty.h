/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tracks the pages that the store does not have yet. Each block (region.h) has masks with a bit
 * for each page. Two follow the state of whole folios, as reclaim sees it, and two say which
 * pages of those folios need I/O:
 *
 *	folio state:  dirty     ->  writeback
 *	needs I/O:    modified  ->  writing
 *
 * A write moves bits to the right, and a failed write moves them back. To *mark* a page is to
 * set its bits on the left. A page becomes writable only after ocm_dirty_mark() on its whole
 * folio. A mark is cleared only under the folio's lock, after every mapping of the folio was
 * write-protected, and while the folio is not pinned. Marks go by index rather than by folio, so
 * they survive migration and splitting. A huge folio has the same marks in each of its blocks.
 *
 * A folio can change its cgroup, as when newer kernels hand it to the parent of one that was
 * removed. It can then have marks in several wbs, and stays dirty until none has any.
 *
 * Code that dirties a folio but cannot sleep only *tags* it, with PAGECACHE_TAG_DIRTY. A work
 * item or the next flush turns the tag into a mark.
 */
#ifndef OCM_REGION_WRITEBACK_DIRTY_H
#define OCM_REGION_WRITEBACK_DIRTY_H

#include <linux/pagemap.h>

#include "region/writeback/wb.h"

/* A block with pages that are dirty or under writeback. Guarded by its wb's lock. */
struct ocm_block {
	struct list_head link;	/* in the wb's queue, while @dirty is set and @syncing is not */
	unsigned long nr;	/* its number in the region */
	unsigned long queued;	/* when it joined the queue, in jiffies */
	u64 modified_seq;	/* region->flush_seq at the oldest change in @modified */
	u64 writing_seq;	/* likewise for @writing */
	u16 modified;		/* pages that may differ from the store */
	u16 dirty;		/* pages in dirty folios; covers @modified */
	u16 mlocked;		/* the part of @dirty that was mlocked when it was marked */
	u16 writing;		/* pages that are being written to the store */
	u16 writeback;		/* pages in folios under writeback; covers @writing */
	bool syncing;		/* a write owns the block, and keeps it from being freed */
	bool timed_out;		/* the last write timed out */
	bool no_space;		/* the last write found the donors full */
};

#define ocm_for_each_block(wb, folio, nr, block)					\
	xa_for_each_range(&(wb)->blocks, nr, block, (folio)->index >> OCM_BLOCK_ORDER,	\
			  ocm_folio_end_block(folio) - 1)

/* Under the wb's lock: sets a block's masks, and updates the wb's and budgets' counts. */
void ocm_block_set(struct ocm_wb *wb, struct ocm_block *block,
		   u16 modified, u16 dirty, u16 writing, u16 writeback);

/* Under the wb's lock: queues, dequeues or frees @block to match its state. */
void ocm_block_requeue(struct ocm_wb *wb, struct ocm_block *block);

/* Marks a locked folio dirty, and @pages of it modified. Fails only with -ENOMEM. */
int ocm_dirty_mark(struct ocm_wb *wb, struct folio *folio, u16 pages);

/* Clears the marks of a folio that is locked, not under writeback, and about to be removed. */
void ocm_dirty_forget(struct ocm_region *region, struct folio *folio);

/* Likewise for one that is not huge, and stays unmapped: clears only @pages from @modified. */
void ocm_dirty_unmark(struct ocm_region *region, struct folio *folio, u16 pages);

/* Whether a locked folio has marks in another wb of @wb's region. */
bool ocm_dirty_in_other_wb(struct ocm_wb *wb, struct folio *folio);

/* Dirties and tags the cached folios of a short range. Any context. */
void ocm_dirty_range(struct ocm_region *region, pgoff_t first, pgoff_t last);

bool ocm_dirty_folio(struct address_space *mapping, struct folio *folio);
int ocm_dirty_mark_tagged(struct ocm_region *region, pgoff_t first, pgoff_t last);
void ocm_dirty_mark_work(struct work_struct *work);

unsigned long ocm_dirty_pages(struct ocm_region *region);
void ocm_dirty_destroy(struct ocm_region *region);

#endif

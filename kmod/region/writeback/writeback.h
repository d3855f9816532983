/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_WRITEBACK_WRITEBACK_H
#define OCM_REGION_WRITEBACK_WRITEBACK_H

#include "region/writeback/dirty.h"

enum ocm_write_reason {
	OCM_WRITE_BACKGROUND,	/* to make pages reclaimable, so pinned folios are skipped */
	OCM_WRITE_FLUSH,	/* pinned folios are written, and stay dirty */
	OCM_WRITE_RANGE_LOCKED,	/* a flush that holds OCM_RANGE_SHARED */
};

/*
 * Starts writing block @nr, or all blocks of its huge folio. Returns the pages put under
 * writeback, -ENOENT if the block is clean or is being written already, or -ENOMEM.
 */
long ocm_writeback_block(struct ocm_wb *wb, unsigned long nr, enum ocm_write_reason reason);

/*
 * Starts background writeback of a batch of @wb's oldest blocks, as far as @window allows,
 * without waiting for it. Returns the pages put under writeback.
 */
long ocm_writeback_oldest(struct ocm_wb *wb, long window);

/* Likewise, but takes blocks that were dirtied shortly before the newest. */
long ocm_writeback_recent(struct ocm_wb *wb, long window);

/* Starts background writeback of the blocks that have any of @nr pages from @first. */
void ocm_writeback_range(struct ocm_wb *wb, pgoff_t first, unsigned long nr);

/*
 * Updates and returns @wb->active, the pages being written to donors that are connected. Only
 * those count against the window, so that one silent donor does not hold up the others.
 */
long ocm_writeback_active(struct ocm_wb *wb);

#endif

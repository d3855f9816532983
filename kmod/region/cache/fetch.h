/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Brings pages into the cache. A folio is locked and has PG_checked while it is
 * being read, so that waiters can time out, which they cannot on the lock. One
 * whose read failed stays, not up to date, until someone removes it.
 */
#ifndef OCM_REGION_CACHE_FETCH_H
#define OCM_REGION_CACHE_FETCH_H

#include "region/writeback/wb.h"

/**
 * struct ocm_fetch - how to fetch
 * @wb: whose read-ahead this is, or NULL for a page that is needed now
 * @urgent: a fault waits for the next read. Cleared by that read.
 * @mark: give the next new folio PG_readahead. Cleared by that folio.
 * @small: use single pages
 * @plugged: as ocm_start_plug() said
 * @range_locked: the caller holds OCM_RANGE_SHARED
 */
struct ocm_fetch {
	struct ocm_wb *wb;
	bool urgent;
	bool mark;
	bool small;
	bool plugged;
	bool range_locked;
};

/*
 * Starts reading those of @nr pages, all in one block, that are not cached.
 * Stops at -ENOMEM, -EIO for a lost page, or -EBUSY for a fenced one.
 */
int ocm_fetch(struct ocm_region *region, pgoff_t first, unsigned int nr, struct ocm_fetch *how);

/* Waits until the folio is not being read. Errors as ocm_region_wait(). */
int ocm_fetch_wait(struct ocm_region *region, struct folio *folio,
		   const struct ocm_deadline *deadline);

#endif

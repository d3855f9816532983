/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads pages from the store into the cache. A folio that is being read is locked and has
 * PG_checked. Tasks wait for that flag, because a wait for the folio's lock cannot time out. A
 * folio whose read failed stays in the cache, not up to date, until its next user removes it.
 */
#ifndef OCM_REGION_CACHE_FETCH_H
#define OCM_REGION_CACHE_FETCH_H

#include "region/writeback/wb.h"

/* Neither of these calls the OOM killer, in a cgroup or outside. */
#define OCM_GFP_DEMAND	(GFP_HIGHUSER_MOVABLE | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
#define OCM_GFP_AHEAD	(GFP_HIGHUSER_MOVABLE | __GFP_NORETRY | __GFP_NOWARN)

struct ocm_fetch_control {
	struct ocm_wb *wb;	/* charged for read-ahead; NULL for a page that is needed now */
	bool urgent;		/* a fault waits for the next read, which clears this */
	bool mark;		/* set PG_readahead on the next new folio, which clears this */
	bool small;		/* use no large folios */
	bool plugged;		/* the result of ocm_start_plug() */
	bool range_locked;	/* the caller holds a shared range lock */
	bool refault;		/* set if reclaim had evicted a page that is fetched */
	long added;		/* counts the pages that are fetched */
	long read;		/* the part of @added that comes from donors */
};

/*
 * Starts reading those of @nr pages, all in one block, that are not cached. Stops with -ENOMEM,
 * with -EIO at a lost page, or with -EBUSY at one under an exclusive range lock.
 */
int ocm_fetch(struct ocm_region *region, pgoff_t first, unsigned int nr,
	      struct ocm_fetch_control *ctl);

/* Likewise for one huge folio, which fails with -EEXIST if any of it is cached. */
int ocm_fetch_huge(struct ocm_region *region, pgoff_t first, struct ocm_fetch_control *ctl);

/* Waits until the folio is not being read. Errors as ocm_region_wait(). */
int ocm_fetch_wait(struct ocm_region *region, struct folio *folio,
		   const struct ocm_deadline *deadline);

#endif

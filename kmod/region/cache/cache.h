/* SPDX-License-Identifier: GPL-2.0-only */
/* What is done to a range of the cache as a whole. Ranges are not empty. */
#ifndef OCM_REGION_CACHE_CACHE_H
#define OCM_REGION_CACHE_CACHE_H

#include <linux/uio.h>

#include "region/core/deadline.h"

/* Whole pages, of a region that has no name. */
int ocm_cache_discard(struct ocm_region *region, u64 start, u64 end);
int ocm_cache_unreserve(struct ocm_region *region, u64 start, u64 end);

int ocm_cache_evict(struct ocm_region *region, u64 start, u64 end);

/* Under a fence: gives the cached pages the bytes that the store is about to get. */
int ocm_cache_update(struct ocm_region *region, u64 start, const struct iov_iter *from,
		     const struct ocm_deadline *deadline);

/* Under a fence: waits out the read or write of a page that began before it. */
int ocm_cache_wait_io(struct ocm_region *region, pgoff_t index, const struct ocm_deadline *deadline);

/* Removes a locked folio, if it is clean and neither mlocked nor pinned. */
bool ocm_cache_drop(struct folio *folio);

/* Drops the pages of all lost ranges, so that touching them raises SIGBUS. */
void ocm_cache_purge(struct ocm_region *region);

#endif

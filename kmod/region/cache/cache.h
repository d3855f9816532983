/* SPDX-License-Identifier: GPL-2.0-only */
/* Operations on all the cached folios in a range. Ranges are not empty. */
#ifndef OCM_REGION_CACHE_CACHE_H
#define OCM_REGION_CACHE_CACHE_H

#include <linux/uio.h>

#include "region/cache/stride.h"
#include "region/writeback/wb.h"

/* Zero whole pages, in the store and in the cache. Not for a named region. */
int ocm_cache_discard(struct ocm_region *region, u64 start, u64 end);
int ocm_cache_unreserve(struct ocm_region *region, u64 start, u64 end);

/* Flushes the range, and frees its folios unless they are mlocked or pinned. */
int ocm_cache_evict(struct ocm_region *region, u64 start, u64 end);

/* Under an exclusive range lock: gives cached pages the bytes that the store is about to get. */
int ocm_cache_update(struct ocm_region *region, u64 start, const struct iov_iter *from,
		     const struct ocm_deadline *deadline);

/* Under an exclusive range lock: waits for any I/O of page @index that began before the lock. */
int ocm_cache_wait_io(struct ocm_region *region, pgoff_t index,
		      const struct ocm_deadline *deadline);

/* Removes a locked folio, if it is clean and neither mlocked nor pinned. */
bool ocm_cache_drop(struct folio *folio);

/* Drops the pages of all lost ranges, so that touching them raises SIGBUS. */
void ocm_cache_drop_lost(struct ocm_region *region);

/* Unmaps whole pages with one TLB flush. Returns false, and does not, if any is mlocked. */
bool ocm_cache_unmap(struct ocm_region *region, u64 start, u64 end);

/* After this, the next store to each page of the range faults. */
void ocm_cache_write_protect(struct ocm_region *region, u64 start, u64 end);

/*
 * Writes the spans back, and frees what is then clean and unused. What is not written within a
 * second stays, so that a silent donor holds nobody up.
 */
void ocm_cache_evict_spans(struct ocm_wb *wb, const struct ocm_span *spans, unsigned int nr);

#endif

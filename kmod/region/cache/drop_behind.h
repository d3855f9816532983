/* SPDX-License-Identifier: GPL-2.0-only */
/* Evicts what long runs have left behind, before reclaim must evict anything. See drop_policy.h. */
#ifndef OCM_REGION_CACHE_DROP_BEHIND_H
#define OCM_REGION_CACHE_DROP_BEHIND_H

#include "region/cache/stride.h"
#include "region/writeback/wb.h"

/*
 * Takes a span that a long run has fetched. It is a @refault if reclaim had evicted some of it.
 * Returns whether to queue it once the run has left it behind.
 */
bool ocm_drop_behind_fetched(struct ocm_wb *wb, struct ocm_span span, bool refault);

/* Offers a span for eviction. It is evicted only once memory is short. */
void ocm_drop_behind_queue(struct ocm_region *region, struct ocm_span span);

/* Starts evicting if it is due after @read pages. Returns whether the caller should wait for it. */
bool ocm_drop_behind_start(struct ocm_wb *wb, long read);

/* Waits until eviction has caught up with the runs. Errors as ocm_region_wait(). */
int ocm_drop_behind_wait(struct ocm_region *region, const struct ocm_deadline *deadline);

#endif

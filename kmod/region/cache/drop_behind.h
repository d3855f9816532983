/* SPDX-License-Identifier: GPL-2.0-only */
/* Evicts what long runs have left behind, before reclaim must evict anything. See drop_policy.h. */
#ifndef OCM_REGION_CACHE_DROP_BEHIND_H
#define OCM_REGION_CACHE_DROP_BEHIND_H

#include "region/cache/stride.h"
#include "region/writeback/wb.h"

enum ocm_drop_verdict {
	OCM_DROP_KEEP,		/* the span stays, like any other page */
	OCM_DROP_LATER,		/* queue the span once the run has left it behind */
	OCM_DROP_NEW_PASS,	/* likewise, and queue what all streams still remember */
};

/* Takes a span that a long run has fetched. It is a @refault if reclaim had evicted some of it. */
enum ocm_drop_verdict ocm_drop_behind_fetched(struct ocm_wb *wb, struct ocm_span span,
					      bool refault);

/* Offers a span for eviction. It is evicted only once memory is short. */
void ocm_drop_behind_queue(struct ocm_region *region, struct ocm_span span);

/* Starts evicting if memory is short. Returns whether the caller should wait for that. */
bool ocm_drop_behind_start(struct ocm_wb *wb);

/* Waits until eviction has caught up with the runs. Errors as ocm_region_wait(). */
int ocm_drop_behind_wait(struct ocm_region *region, const struct ocm_deadline *deadline);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A put or a discard changes the store behind the page cache. While it does,
 * its fence keeps others from reading that range into the cache, and from
 * writing it out.
 *
 * Faults and writeback normally take no fence. They lock a folio that is in the
 * cache and then ask ocm_fenced(); a fence's owner raises it and then locks each
 * folio in its range. One of the two sees the other. Whoever must not be turned
 * away for ever queues with OCM_FENCE_PASS.
 */
#ifndef OCM_REGION_FENCE_H
#define OCM_REGION_FENCE_H

#include "region/region.h"

/* Overlapping fences take turns in order of arrival, unless both are passes. */
enum ocm_fence_kind {
	OCM_FENCE_CHANGE,
	OCM_FENCE_PASS,
};

struct ocm_fence {
	struct list_head link;
	enum ocm_fence_kind kind;
	u64 start;
	u64 end;
};

int ocm_fence_raise(struct ocm_region *region, struct ocm_fence *fence, enum ocm_fence_kind kind,
		    u64 start, u64 end, const struct ocm_deadline *deadline);

/* Also from a softirq. */
void ocm_fence_lift(struct ocm_region *region, struct ocm_fence *fence);

/* Waits until the changes to a range that have begun so far have ended. */
int ocm_fence_wait(struct ocm_region *region, u64 start, u64 end);

bool ocm_fenced(struct ocm_region *region, struct folio *folio);

#endif

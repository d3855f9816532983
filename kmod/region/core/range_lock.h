/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A put or a discard changes the store behind the page cache. While it does,
 * its fence keeps others from reading that range into the cache, and from
 * writing it out.
 *
 * Faults and writeback normally take no fence. They lock a folio that is in the
 * cache and then ask ocm_folio_range_locked(); a fence's owner raises it and then locks each
 * folio in its range. One of the two sees the other. Whoever must not be turned
 * away for ever queues with OCM_RANGE_SHARED.
 */
#ifndef OCM_REGION_CORE_RANGE_LOCK_H
#define OCM_REGION_CORE_RANGE_LOCK_H

#include "region/core/deadline.h"

/* Overlapping fences take turns in order of arrival, unless both are passes. */
enum ocm_range_lock_mode {
	OCM_RANGE_EXCLUSIVE,
	OCM_RANGE_SHARED,
};

struct ocm_range_lock {
	struct list_head link;
	enum ocm_range_lock_mode kind;
	u64 start;
	u64 end;
};

int ocm_lock_range(struct ocm_region *region, struct ocm_range_lock *range_lock, enum ocm_range_lock_mode kind,
		   u64 start, u64 end, const struct ocm_deadline *deadline);

/* Also from a softirq. */
void ocm_unlock_range(struct ocm_region *region, struct ocm_range_lock *range_lock);

/* Waits until the changes to a range that have begun so far have ended. */
int ocm_wait_range_unlocked(struct ocm_region *region, u64 start, u64 end);

bool ocm_folio_range_locked(struct ocm_region *region, struct folio *folio);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A put, a discard or an acquire works on a range of the store behind the page cache's back. It
 * locks the range exclusively, so that nothing is fetched into that range or written back from it.
 *
 * Faults and writeback normally take no range lock. They lock a cached folio and then call
 * ocm_folio_range_locked(), while an exclusive holder locks the range and then each folio in it,
 * so at least one of the two sees the other. A caller that must not be turned away for ever takes
 * a shared lock, which gives it a place in the queue.
 */
#ifndef OCM_REGION_CORE_RANGE_LOCK_H
#define OCM_REGION_CORE_RANGE_LOCK_H

#include "region/core/deadline.h"

/* Overlapping locks are granted in order of arrival, unless both are shared. */
enum ocm_range_lock_mode {
	OCM_RANGE_EXCLUSIVE,
	OCM_RANGE_SHARED,
};

struct ocm_range_lock {
	struct list_head link;
	enum ocm_range_lock_mode mode;
	u64 start;
	u64 end;
};

/* Errors as ocm_region_wait(). */
int ocm_lock_range(struct ocm_region *region, struct ocm_range_lock *lock,
		   enum ocm_range_lock_mode mode, u64 start, u64 end,
		   const struct ocm_deadline *deadline);

/* Any task may unlock, and so may a softirq. */
void ocm_unlock_range(struct ocm_region *region, struct ocm_range_lock *lock);

/* Waits for the exclusive locks on a range that are held or queued now. */
int ocm_wait_range_unlocked(struct ocm_region *region, u64 start, u64 end);

/* Whether an exclusive lock, held or queued, overlaps @folio. */
bool ocm_folio_range_locked(struct ocm_region *region, struct folio *folio);

#endif

// SPDX-License-Identifier: GPL-2.0-only

#include <linux/pagemap.h>

#include "region/core/range_lock.h"

static bool range_lock_overlaps(const struct ocm_range_lock *range_lock, u64 start, u64 end)
{
	return range_lock->start < end && start < range_lock->end;
}

static bool range_lock_has_turn(struct ocm_region *region, struct ocm_range_lock *range_lock)
{
	struct ocm_range_lock *other;

	spin_lock_bh(&region->range_list_lock);
	list_for_each_entry(other, &region->range_locks, link) {
		if (other == range_lock)
			break;
		if ((other->kind == OCM_RANGE_EXCLUSIVE || range_lock->kind == OCM_RANGE_EXCLUSIVE) &&
		    range_lock_overlaps(other, range_lock->start, range_lock->end))
			break;
	}
	spin_unlock_bh(&region->range_list_lock);
	return other == range_lock;
}

int ocm_lock_range(struct ocm_region *region, struct ocm_range_lock *range_lock, enum ocm_range_lock_mode kind,
		   u64 start, u64 end, const struct ocm_deadline *deadline)
{
	int err;

	range_lock->kind = kind;
	range_lock->start = start;
	range_lock->end = end;

	spin_lock_bh(&region->range_list_lock);
	list_add_tail(&range_lock->link, &region->range_locks);
	spin_unlock_bh(&region->range_list_lock);
	/* Before the caller looks at the cache. Pairs with ocm_folio_range_locked(). */
	smp_mb();

	err = ocm_region_wait(region, &region->wait, range_lock_has_turn(region, range_lock), deadline);
	if (err)
		ocm_unlock_range(region, range_lock);
	return err;
}

void ocm_unlock_range(struct ocm_region *region, struct ocm_range_lock *range_lock)
{
	spin_lock_bh(&region->range_list_lock);
	list_del(&range_lock->link);
	spin_unlock_bh(&region->range_list_lock);
	ocm_wake(&region->wait);
}

int ocm_wait_range_unlocked(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_range_lock range_lock;
	int err;

	if (list_empty_careful(&region->range_locks))
		return 0;
	err = ocm_lock_range(region, &range_lock, OCM_RANGE_SHARED, start, end, &deadline);
	if (!err)
		ocm_unlock_range(region, &range_lock);
	return err;
}

bool ocm_folio_range_locked(struct ocm_region *region, struct folio *folio)
{
	u64 start = folio_pos(folio), end = start + folio_size(folio);
	struct ocm_range_lock *range_lock;
	bool locked = false;

	/* After the folio entered the cache. Pairs with ocm_lock_range(). */
	smp_mb();
	if (list_empty_careful(&region->range_locks))
		return false;

	spin_lock_bh(&region->range_list_lock);
	list_for_each_entry(range_lock, &region->range_locks, link) {
		locked = range_lock->kind == OCM_RANGE_EXCLUSIVE && range_lock_overlaps(range_lock, start, end);
		if (locked)
			break;
	}
	spin_unlock_bh(&region->range_list_lock);
	return locked;
}

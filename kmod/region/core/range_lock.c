// SPDX-License-Identifier: GPL-2.0-only

#include "region/core/range_lock.h"

static bool range_lock_overlaps(const struct ocm_range_lock *lock, u64 start, u64 end)
{
	return lock->start < end && start < lock->end;
}

static bool range_lock_is_granted(struct ocm_region *region, struct ocm_range_lock *lock)
{
	struct ocm_range_lock *other;

	spin_lock_bh(&region->range_list_lock);
	list_for_each_entry(other, &region->range_locks, link) {
		if (other == lock)
			break;
		if ((other->mode == OCM_RANGE_EXCLUSIVE || lock->mode == OCM_RANGE_EXCLUSIVE) &&
		    range_lock_overlaps(other, lock->start, lock->end))
			break;
	}
	spin_unlock_bh(&region->range_list_lock);
	return other == lock;
}

int ocm_lock_range(struct ocm_region *region, struct ocm_range_lock *lock,
		   enum ocm_range_lock_mode mode, u64 start, u64 end,
		   const struct ocm_deadline *deadline)
{
	int err;

	lock->mode = mode;
	lock->start = start;
	lock->end = end;

	spin_lock_bh(&region->range_list_lock);
	list_add_tail(&lock->link, &region->range_locks);
	spin_unlock_bh(&region->range_list_lock);
	/* Before the caller looks at the cache. Pairs with ocm_folio_range_locked(). */
	smp_mb();

	err = ocm_region_wait(region, &region->wait, range_lock_is_granted(region, lock), deadline);
	if (err)
		ocm_unlock_range(region, lock);
	return err;
}

void ocm_unlock_range(struct ocm_region *region, struct ocm_range_lock *lock)
{
	spin_lock_bh(&region->range_list_lock);
	list_del(&lock->link);
	spin_unlock_bh(&region->range_list_lock);
	ocm_wake(&region->wait);
}

int ocm_wait_range_unlocked(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_range_lock lock;
	int err;

	if (list_empty_careful(&region->range_locks))
		return 0;
	err = ocm_lock_range(region, &lock, OCM_RANGE_SHARED, start, end, &deadline);
	if (!err)
		ocm_unlock_range(region, &lock);
	return err;
}

bool ocm_folio_range_locked(struct ocm_region *region, struct folio *folio)
{
	u64 start = folio_pos(folio), end = start + folio_size(folio);
	struct ocm_range_lock *lock;
	bool locked = false;

	/* After the folio entered the cache. Pairs with ocm_lock_range(). */
	smp_mb();
	if (list_empty_careful(&region->range_locks))
		return false;

	spin_lock_bh(&region->range_list_lock);
	list_for_each_entry(lock, &region->range_locks, link) {
		locked = lock->mode == OCM_RANGE_EXCLUSIVE && range_lock_overlaps(lock, start, end);
		if (locked)
			break;
	}
	spin_unlock_bh(&region->range_list_lock);
	return locked;
}

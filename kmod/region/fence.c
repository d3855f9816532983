// SPDX-License-Identifier: GPL-2.0-only

#include <linux/pagemap.h>

#include "region/fence.h"

static bool fence_overlaps(const struct ocm_fence *fence, u64 start, u64 end)
{
	return fence->start < end && start < fence->end;
}

static bool fence_has_turn(struct ocm_region *region, struct ocm_fence *fence)
{
	struct ocm_fence *other;

	spin_lock_bh(&region->fence_lock);
	list_for_each_entry(other, &region->fences, link) {
		if (other == fence)
			break;
		if ((other->kind == OCM_FENCE_CHANGE || fence->kind == OCM_FENCE_CHANGE) &&
		    fence_overlaps(other, fence->start, fence->end))
			break;
	}
	spin_unlock_bh(&region->fence_lock);
	return other == fence;
}

int ocm_fence_raise(struct ocm_region *region, struct ocm_fence *fence, enum ocm_fence_kind kind,
		    u64 start, u64 end, const struct ocm_deadline *deadline)
{
	int err;

	fence->kind = kind;
	fence->start = start;
	fence->end = end;

	spin_lock_bh(&region->fence_lock);
	list_add_tail(&fence->link, &region->fences);
	spin_unlock_bh(&region->fence_lock);
	/* Before the caller looks at the cache. Pairs with ocm_fenced(). */
	smp_mb();

	err = ocm_region_wait(region, &region->wait, fence_has_turn(region, fence), deadline);
	if (err)
		ocm_fence_lift(region, fence);
	return err;
}

void ocm_fence_lift(struct ocm_region *region, struct ocm_fence *fence)
{
	spin_lock_bh(&region->fence_lock);
	list_del(&fence->link);
	spin_unlock_bh(&region->fence_lock);
	ocm_wake(&region->wait);
}

int ocm_fence_wait(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_fence fence;
	int err;

	if (list_empty_careful(&region->fences))
		return 0;
	err = ocm_fence_raise(region, &fence, OCM_FENCE_PASS, start, end, &deadline);
	if (!err)
		ocm_fence_lift(region, &fence);
	return err;
}

bool ocm_fenced(struct ocm_region *region, struct folio *folio)
{
	u64 start = folio_pos(folio), end = start + folio_size(folio);
	struct ocm_fence *fence;
	bool fenced = false;

	/* After the folio entered the cache. Pairs with ocm_fence_raise(). */
	smp_mb();
	if (list_empty_careful(&region->fences))
		return false;

	spin_lock_bh(&region->fence_lock);
	list_for_each_entry(fence, &region->fences, link) {
		fenced = fence->kind == OCM_FENCE_CHANGE && fence_overlaps(fence, start, end);
		if (fenced)
			break;
	}
	spin_unlock_bh(&region->fence_lock);
	return fenced;
}

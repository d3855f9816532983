// SPDX-License-Identifier: GPL-2.0-only
#include <linux/random.h>

#include "store/internal.h"

bool ocm_store_is_aborted(const struct ocm_store *store)
{
	return READ_ONCE(store->aborted);
}

bool ocm_store_extent_is_lost(struct ocm_store *store, u32 index)
{
	struct ocm_extent *extent = xa_load(&store->extents, index);

	return READ_ONCE(extent->nr_lost);
}

void ocm_store_set_replicas(struct ocm_store *store, u32 index, struct ocm_loan **loans,
			    unsigned int count)
{
	struct ocm_extent *extent = xa_load(&store->extents, index);
	/* So that the nodes that read one byte do not all choose the same donor. */
	unsigned int first = get_random_u8(), i;

	spin_lock_bh(&extent->lock);
	while (extent->nr_replicas)
		ocm_extent_drop(extent, extent->replica);
	for (i = 0; i < count; i++)
		ocm_extent_add(extent, loans[(first + i) % count], true);
	spin_unlock_bh(&extent->lock);
	if (!count && ocm_extent_prune(extent, &store->lost_bytes))
		atomic_set_release(&store->unreported_loss, 1);
}

void ocm_store_lose_all(struct ocm_store *store)
{
	u32 index;

	for (index = 0; index < store->geo.nr_extents; index++) {
		ocm_store_set_replicas(store, index, NULL, 0);
		cond_resched();
	}
}

void ocm_store_resume(struct ocm_store *store)
{
	ocm_io_retry_now();
	ocm_store_check_health(store);
}

struct ocm_loan *ocm_store_get_replica(struct ocm_store *store, u64 offset, u32 *within)
{
	struct ocm_extent *extent;
	struct ocm_loan *loan;

	extent = xa_load(&store->extents, ocm_geometry_find(&store->geo, offset, within));
	spin_lock_bh(&extent->lock);
	loan = ocm_extent_source(extent, 0) ?: ERR_PTR(extent->nr_lost ? -EIO : -EAGAIN);
	spin_unlock_bh(&extent->lock);
	return loan;
}

int ocm_copy_loan(const bool *aborted, struct ocm_loan *source, struct ocm_loan *target)
{
	struct ocm_extent *extent = ocm_extent_create(target->length, NULL, GFP_KERNEL);
	int err;

	if (!extent)
		return -ENOMEM;
	spin_lock_bh(&extent->lock);
	bitmap_fill(extent->written, PFN_DOWN(extent->length));
	ocm_extent_add(extent, ocm_loan_get(source), true);
	ocm_extent_add(extent, ocm_loan_get(target), false);
	spin_unlock_bh(&extent->lock);

	err = ocm_rebuild(aborted, extent, target);
	ocm_extent_destroy(extent);
	return err;
}

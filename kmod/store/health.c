// SPDX-License-Identifier: GPL-2.0-only
/* Reports what a store has and what it has lost, and notices new losses. */
#include "store/internal.h"

bool ocm_store_has_wide_stripes(const struct ocm_store *store)
{
	static_assert(OCM_STORE_WIDE_SHIFT == OCM_WIDE_STRIPE_SHIFT);

	return store->geo.stripe_shift >= OCM_WIDE_STRIPE_SHIFT;
}

bool ocm_store_is_thin(const struct ocm_store *store)
{
	return store->flags & (OCM_STORE_THIN | OCM_STORE_SWAP);
}

bool ocm_store_is_encrypted(const struct ocm_store *store)
{
	return store->cipher;
}

/* Returns whether @test, called under the extent's lock, is true for any piece of the range. */
static bool store_any_piece(struct ocm_store *store, u64 offset, u32 length,
			    bool (*test)(struct ocm_extent *extent, u32 start, u32 end))
{
	struct ocm_piece piece = { .next = offset };
	bool found = false;

	while (!found && ocm_store_walk(store, &piece, offset + length)) {
		spin_lock_bh(&piece.extent->lock);
		found = test(piece.extent, piece.start, piece.end);
		spin_unlock_bh(&piece.extent->lock);
	}
	return found;
}

static bool piece_is_nonzero(struct ocm_extent *extent, u32 start, u32 end)
{
	bool written;

	return ocm_extent_run(extent, start, end, &written) < end - start || written ||
	       ocm_extent_any_lost(extent, start, end) || ocm_extent_writing(extent, start, end);
}

bool ocm_store_is_zero(struct ocm_store *store, u64 offset, u32 length)
{
	u32 start, index = ocm_geometry_find(&store->geo, offset, &start);
	struct ocm_extent *extent = xa_load(&store->extents, index);

	/* The usual answer needs no lock: reading what has just become zeros does no harm. */
	if (extent && test_bit(PFN_DOWN(start), extent->written))
		return false;
	return !store_any_piece(store, offset, length, piece_is_nonzero);
}

bool ocm_store_any_reserved(struct ocm_store *store, u64 start, u64 end)
{
	struct ocm_piece piece = { .next = start };

	while (ocm_store_walk(store, &piece, end)) {
		unsigned long stop = PFN_DOWN(piece.end);

		if (find_next_bit(piece.extent->reserved, stop, PFN_DOWN(piece.start)) < stop)
			return true;
		cond_resched();
	}
	return false;
}

bool ocm_store_is_lost(struct ocm_store *store, u64 offset, u32 length)
{
	return ocm_store_lost_bytes(store) &&
	       store_any_piece(store, offset, length, ocm_extent_any_lost);
}

static bool page_is_untagged(struct ocm_extent *extent, u32 start, u32 end)
{
	struct ocm_tag tag;

	return test_bit(PFN_DOWN(start), extent->written) && !ocm_tags_get(extent, start, &tag);
}

bool ocm_store_is_unreadable(struct ocm_store *store, u64 offset)
{
	return ocm_store_is_lost(store, offset, PAGE_SIZE) ||
	       (store->cipher && store_any_piece(store, offset, PAGE_SIZE, page_is_untagged));
}

void ocm_store_lose_page(struct ocm_store *store, u64 offset)
{
	u32 start, index = ocm_geometry_find(&store->geo, offset, &start);
	struct ocm_extent *extent = xa_load(&store->extents, index);

	if (!extent)
		return;
	spin_lock_bh(&extent->lock);
	if (extent->nr_lost)
		ocm_extent_lose_page(extent, start, &store->lost_bytes);
	spin_unlock_bh(&extent->lock);
}

static bool piece_is_unreachable(struct ocm_extent *extent, u32 start, u32 end)
{
	return extent->nr_replicas && !ocm_extent_readable(extent);
}

bool ocm_store_is_silent(struct ocm_store *store, u64 offset, u32 length)
{
	return (store->ops && store->ops->is_quiesced(store->owner)) ||
	       store_any_piece(store, offset, length, piece_is_unreachable);
}

u64 ocm_store_lost_bytes(struct ocm_store *store)
{
	return atomic64_read(&store->lost_bytes);
}

/* Returns the first page at or after @offset whose state is @lost, or the length. */
static u64 store_seek_lost(struct ocm_store *store, u64 offset, bool lost)
{
	struct ocm_piece piece = { .next = offset };

	for (; ocm_store_walk(store, &piece, store->geo.length); offset = piece.next) {
		unsigned long page = PFN_DOWN(piece.start), end = PFN_DOWN(piece.end);

		/* What has no extent is not lost. */
		if (!lost && piece.next - offset > piece.end - piece.start)
			break;
		spin_lock_bh(&piece.extent->lock);
		if (lost)
			page = find_next_bit(piece.extent->lost, end, page);
		else
			page = find_next_zero_bit(piece.extent->lost, end, page);
		spin_unlock_bh(&piece.extent->lock);
		if (page < end)
			return piece.next - PFN_PHYS(end - page);
		cond_resched();
	}
	return lost ? store->geo.length : offset;
}

bool ocm_store_next_lost(struct ocm_store *store, u64 *start, u64 *end)
{
	u64 first = store_seek_lost(store, PAGE_ALIGN_DOWN(*start), true);

	if (max(first, *start) >= store->geo.length)
		return false;
	*start = max(first, *start);
	*end = store_seek_lost(store, first + PAGE_SIZE, false);
	return true;
}

void ocm_store_status(struct ocm_store *store, struct ocm_store_status *status)
{
	struct ocm_extent *extent;
	unsigned long index;

	*status = (struct ocm_store_status){ .copies = store->copies, .encrypted = store->cipher };
	xa_for_each(&store->extents, index, extent) {
		spin_lock_bh(&extent->lock);
		status->lost += PFN_PHYS(extent->nr_lost);
		status->placed += extent->nr_replicas ? extent->length : 0;
		if (extent->nr_replicas && ocm_extent_intact(extent) < store->copies)
			status->degraded += extent->length - PFN_PHYS(extent->nr_lost);
		spin_unlock_bh(&extent->lock);
		cond_resched();
	}
	if (status->lost)
		status->health = OCM_LOST;
	else
		status->health = status->degraded ? OCM_DEGRADED : OCM_HEALTHY;
}

static bool store_prune_extents(struct ocm_store *store)
{
	struct ocm_extent *extent;
	unsigned long index;
	bool loss = false;

	xa_for_each(&store->extents, index, extent) {
		loss |= ocm_extent_prune(extent, &store->lost_bytes);
		cond_resched();
	}
	return loss;
}

void ocm_store_health_work(struct work_struct *work)
{
	struct ocm_store *store = container_of(work, struct ocm_store, health_work);
	struct ocm_store_status status;
	bool loss;

	if (READ_ONCE(store->aborted))
		return;

	loss = atomic_xchg(&store->unreported_loss, 0);
	if (!store->ops)
		loss |= store_prune_extents(store);
	if (loss)
		ocm_io_retry_now();

	ocm_store_status(store, &status);
	if (loss || status.health != store->reported) {
		WRITE_ONCE(store->reported, status.health);
		store->changed(store->owner);
	}
	if (!store->ops)
		ocm_repair_queue_work(store);
}

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bitmap.h>
#include <linux/pfn.h>
#include <linux/slab.h>

#include "store/internal.h"

/* Taken before an extent's lock. Swap takes it, so nothing is allocated under it. */
static DEFINE_MUTEX(sharers_lock);

struct ocm_extent *ocm_extent_create(u32 length, struct ocm_cipher *cipher, gfp_t gfp)
{
	unsigned int longs = BITS_TO_LONGS(PFN_DOWN(length));
	unsigned int tables = cipher ? ocm_tags_nr_tables(length) : 0;
	struct ocm_extent *extent = kzalloc(struct_size(extent, written, 3 * longs + tables), gfp);

	if (!extent)
		return NULL;
	extent->length = length;
	extent->cipher = cipher;
	mutex_init(&extent->provision_lock);
	INIT_LIST_HEAD(&extent->sharers);
	spin_lock_init(&extent->lock);
	INIT_LIST_HEAD(&extent->writes);
	INIT_LIST_HEAD(&extent->waiting);
	extent->lost = extent->written + longs;
	extent->reserved = extent->lost + longs;
	extent->tags = (struct ocm_tag_table **)(extent->reserved + longs);
	return extent;
}

void ocm_extent_destroy(struct ocm_extent *extent)
{
	unsigned int i;

	mutex_lock(&sharers_lock);
	list_del(&extent->sharers);
	mutex_unlock(&sharers_lock);
	for (i = 0; i < extent->nr_replicas; i++)
		ocm_loan_put(extent->replica[i].loan);
	ocm_extent_charge_put(extent->charge);
	ocm_tags_drop(extent);
	mutex_destroy(&extent->provision_lock);
	kfree(extent);
}

static struct ocm_extent *extent_insert(struct ocm_store *store, unsigned long index, gfp_t gfp)
{
	struct ocm_extent *extent, *other;

	extent = ocm_extent_create(ocm_geometry_extent_length(&store->geo, index), store->cipher,
				   gfp);
	if (!extent)
		return NULL;
	other = xa_cmpxchg(&store->extents, index, NULL, extent, gfp);
	if (!other)
		return extent;
	ocm_extent_destroy(extent);
	return xa_is_err(other) ? NULL : other;
}

struct ocm_extent *ocm_store_extent(struct ocm_store *store, unsigned long index, gfp_t gfp)
{
	struct ocm_extent *extent = xa_load(&store->extents, index);
	struct mem_cgroup *old;

	if (likely(extent))
		return extent;
	if (store->flags & OCM_STORE_SWAP)
		return extent_insert(store, index, gfp);

	/* This may run in a work item. If @store->memcg is NULL, the caller is the creator. */
	old = set_active_memcg(store->memcg);
	extent = extent_insert(store, index, gfp | OCM_GFP_CHARGE);
	set_active_memcg(old);
	return extent;
}

struct ocm_replica *ocm_extent_find(struct ocm_extent *extent, const struct ocm_loan *loan)
{
	unsigned int i;

	lockdep_assert_held(&extent->lock);

	for (i = 0; i < extent->nr_replicas; i++)
		if (extent->replica[i].loan == loan)
			return &extent->replica[i];
	return NULL;
}

/* Takes over a reference to @loan. */
void ocm_extent_add(struct ocm_extent *extent, struct ocm_loan *loan, bool good)
{
	lockdep_assert_held(&extent->lock);

	if (WARN_ON_ONCE(extent->nr_replicas == OCM_REPLICA_SLOTS))
		return;
	extent->replica[extent->nr_replicas++] = (struct ocm_replica){ loan, good };
}

/* The last replica of the array moves into the slot. */
void ocm_extent_drop(struct ocm_extent *extent, struct ocm_replica *replica)
{
	lockdep_assert_held(&extent->lock);

	ocm_loan_put(replica->loan);
	*replica = extent->replica[--extent->nr_replicas];
}

bool ocm_extent_any_lost(struct ocm_extent *extent, u32 start, u32 end)
{
	lockdep_assert_held(&extent->lock);

	return unlikely(extent->nr_lost) &&
	       find_next_bit(extent->lost, PFN_UP(end), PFN_DOWN(start)) < PFN_UP(end);
}

static bool replica_is_readable(const struct ocm_replica *replica)
{
	return replica->good && ocm_loan_reachable(replica->loan);
}

static bool replica_is_intact(const struct ocm_replica *replica)
{
	return replica_is_readable(replica) && !ocm_loan_corrupt(replica->loan);
}

void ocm_extent_reserve(struct ocm_extent *extent, u32 start, u32 end)
{
	lockdep_assert_held(&extent->lock);

	bitmap_set(extent->reserved, PFN_DOWN(start), PFN_UP(end) - PFN_DOWN(start));
}

void ocm_extent_lose_page(struct ocm_extent *extent, u32 offset, atomic64_t *lost_bytes)
{
	lockdep_assert_held(&extent->lock);

	if (__test_and_set_bit(PFN_DOWN(offset), extent->lost))
		return;
	__clear_bit(PFN_DOWN(offset), extent->written);
	ocm_extent_reserve(extent, offset, offset + PAGE_SIZE);
	extent->nr_lost++;
	atomic64_add(PAGE_SIZE, lost_bytes);
}

static void extent_share_replicas(struct ocm_extent *extent, struct ocm_extent *to, bool reachable)
{
	unsigned int i;

	for (i = 0; i < extent->nr_replicas && to->nr_replicas < OCM_MAX_COPIES; i++) {
		struct ocm_replica *replica = &extent->replica[i];
		bool known = false;
		unsigned int j;

		for (j = 0; j < to->nr_replicas; j++)
			known |= to->replica[j].loan == replica->loan;
		if (!known && (reachable ? replica_is_readable(replica) : replica->good))
			to->replica[to->nr_replicas++] =
				(struct ocm_replica){ ocm_loan_get(replica->loan), true };
	}
}

void ocm_extent_share(struct ocm_extent *extent, struct ocm_extent *to)
{
	unsigned int pages = PFN_DOWN(extent->length);

	lockdep_assert_held(&extent->lock);

	if (!extent->charge)
		return;
	refcount_inc(&extent->charge->ref);
	to->charge = extent->charge;
	/* During a move one replica does not fit: take reachable ones first. */
	extent_share_replicas(extent, to, true);
	extent_share_replicas(extent, to, false);
	to->nr_lost = extent->nr_lost;
	bitmap_copy(to->written, extent->written, pages);
	bitmap_copy(to->lost, extent->lost, pages);
	bitmap_copy(to->reserved, extent->reserved, pages);
	ocm_tags_share(extent, to);
}

bool ocm_extent_begin_repair(struct ocm_extent *extent)
{
	lockdep_assert_held(&extent->lock);

	return !cmpxchg(&extent->charge->repairer, NULL, extent);
}

bool ocm_extent_end_repair(struct ocm_extent *extent)
{
	lockdep_assert_held(&extent->lock);

	return extent->charge && cmpxchg(&extent->charge->repairer, extent, NULL) == extent;
}

static void extent_drop_all(struct ocm_extent *extent)
{
	while (extent->nr_replicas)
		ocm_extent_drop(extent, extent->replica);
}

static void extent_leave_replicas(struct ocm_extent *extent)
{
	lockdep_assert_held(&sharers_lock);

	ocm_extent_end_repair(extent);
	list_del_init(&extent->sharers);
	extent_drop_all(extent);
}

bool ocm_extent_replace(struct ocm_extent *extent, const struct ocm_extent_charge *expected,
			struct ocm_extent_charge **charge, struct ocm_loan **loans,
			unsigned int count)
{
	bool unchanged;

	mutex_lock(&sharers_lock);
	spin_lock_bh(&extent->lock);
	unchanged = extent->charge == expected;
	if (unchanged) {
		extent_leave_replicas(extent);
		while (count)
			ocm_extent_add(extent, loans[--count], true);
		swap(extent->charge, *charge);
	}
	spin_unlock_bh(&extent->lock);
	mutex_unlock(&sharers_lock);
	return unchanged;
}

/* Widens [*@low, *@high) to the written pages in [@first, @end). */
static void extent_span_written(struct ocm_extent *extent, unsigned long first, unsigned long end,
				unsigned long *low, unsigned long *high)
{
	spin_lock_bh(&extent->lock);
	first = find_next_bit(extent->written, end, first);
	if (first < end) {
		*low = min(*low, first);
		*high = max(*high, find_last_bit(extent->written, end) + 1);
	}
	spin_unlock_bh(&extent->lock);
}

bool ocm_extent_written_span(struct ocm_extent *extent, u32 *start, u32 *end)
{
	unsigned long first = PFN_DOWN(*start), stop = PFN_DOWN(*end), low = stop, high = first;
	struct ocm_extent *sharer;

	mutex_lock(&sharers_lock);
	extent_span_written(extent, first, stop, &low, &high);
	list_for_each_entry(sharer, &extent->sharers, sharers) {
		extent_span_written(sharer, first, stop, &low, &high);
		cond_resched();
	}
	mutex_unlock(&sharers_lock);
	*start = PFN_PHYS(low);
	*end = PFN_PHYS(high);
	return low < high;
}

/* No sharer leaves under sharers_lock, so the charge stays shared and no write runs. */
void ocm_extent_update_sharers(struct ocm_extent *extent)
{
	struct ocm_loan *loans[OCM_REPLICA_SLOTS];
	struct ocm_extent *sharer;
	unsigned int count = 0, i;

	mutex_lock(&sharers_lock);
	spin_lock_bh(&extent->lock);
	for (i = 0; i < extent->nr_replicas; i++)
		if (extent->replica[i].good)
			loans[count++] = ocm_loan_get(extent->replica[i].loan);
	spin_unlock_bh(&extent->lock);

	list_for_each_entry(sharer, &extent->sharers, sharers) {
		spin_lock_bh(&sharer->lock);
		/* @extent or @sharer may have lost its last replica just now. */
		if (count && sharer->nr_replicas) {
			extent_drop_all(sharer);
			for (i = 0; i < count; i++)
				ocm_extent_add(sharer, ocm_loan_get(loans[i]), true);
		}
		spin_unlock_bh(&sharer->lock);
		cond_resched();
	}
	mutex_unlock(&sharers_lock);
	while (count)
		ocm_loan_put(loans[--count]);
}

unsigned int ocm_extent_readable(struct ocm_extent *extent)
{
	unsigned int i, count = 0;

	lockdep_assert_held(&extent->lock);

	for (i = 0; i < extent->nr_replicas; i++)
		count += replica_is_readable(&extent->replica[i]);
	return count;
}

unsigned int ocm_extent_intact(struct ocm_extent *extent)
{
	unsigned int i, count = 0;

	lockdep_assert_held(&extent->lock);

	for (i = 0; i < extent->nr_replicas; i++)
		count += replica_is_intact(&extent->replica[i]);
	return count;
}

struct ocm_loan *ocm_extent_source(struct ocm_extent *extent, unsigned int choice)
{
	struct ocm_loan *loans[OCM_REPLICA_SLOTS];
	unsigned int i, count = 0;

	lockdep_assert_held(&extent->lock);

	for (i = 0; i < extent->nr_replicas; i++)
		if (replica_is_intact(&extent->replica[i]))
			loans[count++] = extent->replica[i].loan;
	for (i = 0; !count && i < extent->nr_replicas; i++)
		if (replica_is_readable(&extent->replica[i]))
			loans[count++] = extent->replica[i].loan;
	return count ? ocm_loan_get(loans[choice % count]) : NULL;
}

u32 ocm_extent_run(struct ocm_extent *extent, u32 start, u32 end, bool *written)
{
	unsigned long first = PFN_DOWN(start), last = PFN_UP(end), stop;

	lockdep_assert_held(&extent->lock);

	*written = test_bit(first, extent->written);
	if (*written)
		stop = find_next_zero_bit(extent->written, last, first);
	else
		stop = find_next_bit(extent->written, last, first);
	return min_t(u32, PFN_PHYS(stop), end) - start;
}

int ocm_extent_snapshot(struct ocm_extent *extent, struct ocm_extent *to, unsigned long timeout,
			ocm_write_granted *granted)
{
	int err = ocm_extent_block_writes(extent, timeout);

	mutex_lock(&sharers_lock);
	spin_lock_bh(&extent->lock);
	if (!err && extent->charge) {
		ocm_extent_share(extent, to);
		list_add(&to->sharers, &extent->sharers);
	}
	ocm_extent_unblock_writes(extent, granted);
	spin_unlock_bh(&extent->lock);
	mutex_unlock(&sharers_lock);
	return err;
}

bool ocm_extent_prune(struct ocm_extent *extent, atomic64_t *lost_bytes)
{
	unsigned int pages = PFN_DOWN(extent->length), good = 0, newly = 0, i;

	spin_lock_bh(&extent->lock);
	for (i = extent->nr_replicas; i--;) {
		if (ocm_loan_lost(extent->replica[i].loan))
			ocm_extent_drop(extent, &extent->replica[i]);
		else
			good += extent->replica[i].good;
	}
	if (!good && extent->charge) {
		extent_drop_all(extent);
		bitmap_zero(extent->written, pages);
		bitmap_copy(extent->lost, extent->reserved, pages);
		newly = bitmap_weight(extent->lost, pages) - extent->nr_lost;
		extent->nr_lost += newly;
		atomic64_add(PFN_PHYS(newly), lost_bytes);
	}
	spin_unlock_bh(&extent->lock);
	return newly;
}

static void extent_clear_lost(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes)
{
	unsigned int page;

	for (page = PFN_DOWN(start); extent->nr_lost && page < PFN_DOWN(end); page++) {
		if (__test_and_clear_bit(page, extent->lost)) {
			extent->nr_lost--;
			atomic64_sub(PAGE_SIZE, lost_bytes);
		}
	}
}

void ocm_extent_discard(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes)
{
	spin_lock_bh(&extent->lock);
	bitmap_clear(extent->written, PFN_DOWN(start), PFN_DOWN(end - start));
	if (extent->nr_replicas)
		extent_clear_lost(extent, start, end, lost_bytes);
	spin_unlock_bh(&extent->lock);
}

static bool extent_is_unused(const struct ocm_extent *extent)
{
	return extent->charge && bitmap_empty(extent->reserved, PFN_DOWN(extent->length));
}

void ocm_extent_unreserve(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes)
{
	struct ocm_extent_charge *charge = NULL;
	bool give_back;

	spin_lock_bh(&extent->lock);
	bitmap_clear(extent->written, PFN_DOWN(start), PFN_DOWN(end - start));
	bitmap_clear(extent->reserved, PFN_DOWN(start), PFN_DOWN(end - start));
	extent_clear_lost(extent, start, end, lost_bytes);
	give_back = extent_is_unused(extent);
	spin_unlock_bh(&extent->lock);
	if (!give_back)
		return;

	mutex_lock(&sharers_lock);
	spin_lock_bh(&extent->lock);
	/* A write that is on the wire finds its replicas gone, and starts over. */
	if (extent_is_unused(extent)) {
		extent_leave_replicas(extent);
		swap(charge, extent->charge);
		/* A granted write may count on the tables that it has prepared. */
		if (list_empty(&extent->writes))
			ocm_tags_drop(extent);
	}
	spin_unlock_bh(&extent->lock);
	mutex_unlock(&sharers_lock);
	ocm_extent_charge_put(charge);
}

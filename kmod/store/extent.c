// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bitmap.h>
#include <linux/pfn.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "store/extent.h"

/* Before an extent's lock. Swap takes it, so nothing is allocated under it. */
static DEFINE_MUTEX(sharers_lock);

struct ocm_extent *ocm_extent_create(u32 length, gfp_t gfp)
{
	unsigned int longs = BITS_TO_LONGS(PFN_DOWN(length));
	struct ocm_extent *extent;

	extent = kzalloc(struct_size(extent, written, 3 * longs), gfp);
	if (!extent)
		return NULL;
	extent->length = length;
	mutex_init(&extent->provision_lock);
	INIT_LIST_HEAD(&extent->sharers);
	spin_lock_init(&extent->lock);
	INIT_LIST_HEAD(&extent->writes);
	INIT_LIST_HEAD(&extent->waiting);
	extent->lost = extent->written + longs;
	extent->reserved = extent->lost + longs;
	return extent;
}

void ocm_extent_destroy(struct ocm_extent *extent)
{
	unsigned int i;

	if (!extent)
		return;
	mutex_lock(&sharers_lock);
	list_del(&extent->sharers);
	mutex_unlock(&sharers_lock);
	for (i = 0; i < extent->nr_replicas; i++)
		ocm_loan_put(extent->replica[i].loan);
	ocm_extent_charge_put(extent->charge);
	mutex_destroy(&extent->provision_lock);
	kfree(extent);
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

/* The last copy takes its place. */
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

static bool readable(const struct ocm_replica *replica)
{
	return replica->good && ocm_loan_reachable(replica->loan);
}

void ocm_extent_reserve(struct ocm_extent *extent, u32 start, u32 end)
{
	lockdep_assert_held(&extent->lock);

	bitmap_set(extent->reserved, PFN_DOWN(start), PFN_UP(end) - PFN_DOWN(start));
}

static void share_copies(struct ocm_extent *extent, struct ocm_extent *to, bool reachable)
{
	unsigned int i;

	for (i = 0; i < extent->nr_replicas && to->nr_replicas < OCM_MAX_COPIES; i++) {
		struct ocm_replica *replica = &extent->replica[i];
		bool known = false;
		unsigned int j;

		for (j = 0; j < to->nr_replicas; j++)
			known |= to->replica[j].loan == replica->loan;
		if (!known && (reachable ? readable(replica) : replica->good))
			to->replica[to->nr_replicas++] = (struct ocm_replica){ ocm_loan_get(replica->loan), true };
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
	/* Halfway through a move there is one too many, and it must not be one that answers. */
	share_copies(extent, to, true);
	share_copies(extent, to, false);
	to->nr_lost = extent->nr_lost;
	bitmap_copy(to->written, extent->written, pages);
	bitmap_copy(to->lost, extent->lost, pages);
	bitmap_copy(to->reserved, extent->reserved, pages);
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

static void drop_all(struct ocm_extent *extent)
{
	while (extent->nr_replicas)
		ocm_extent_drop(extent, extent->replica);
}

static void leave_copies(struct ocm_extent *extent)
{
	lockdep_assert_held(&sharers_lock);

	ocm_extent_end_repair(extent);
	list_del_init(&extent->sharers);
	drop_all(extent);
}

bool ocm_extent_replace(struct ocm_extent *extent, const struct ocm_extent_charge *expected,
			struct ocm_extent_charge **charge, struct ocm_loan **loans, unsigned int count)
{
	bool unchanged;

	mutex_lock(&sharers_lock);
	spin_lock_bh(&extent->lock);
	unchanged = extent->charge == expected;
	if (unchanged) {
		leave_copies(extent);
		while (count)
			ocm_extent_add(extent, loans[--count], true);
		swap(extent->charge, *charge);
	}
	spin_unlock_bh(&extent->lock);
	mutex_unlock(&sharers_lock);
	return unchanged;
}

static void add_written(struct ocm_extent *extent, unsigned long *written)
{
	spin_lock_bh(&extent->lock);
	bitmap_or(written, written, extent->written, PFN_DOWN(extent->length));
	spin_unlock_bh(&extent->lock);
}

void ocm_extent_all_written(struct ocm_extent *extent, unsigned long *written)
{
	struct ocm_extent *sharer;

	bitmap_zero(written, PFN_DOWN(extent->length));
	mutex_lock(&sharers_lock);
	add_written(extent, written);
	list_for_each_entry(sharer, &extent->sharers, sharers) {
		add_written(sharer, written);
		cond_resched();
	}
	mutex_unlock(&sharers_lock);
}

/* Nobody leaves the ring meanwhile, so the ticket stays shared and nobody writes. */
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
		/* Either may have lost its last copy just now. */
		if (count && sharer->nr_replicas) {
			drop_all(sharer);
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
		count += readable(&extent->replica[i]);
	return count;
}

struct ocm_loan *ocm_extent_source(struct ocm_extent *extent, unsigned int choice)
{
	struct ocm_loan *loans[OCM_REPLICA_SLOTS];
	unsigned int i, count = 0;

	lockdep_assert_held(&extent->lock);

	for (i = 0; i < extent->nr_replicas; i++)
		if (readable(&extent->replica[i]))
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

static bool touches(const struct ocm_extent_range *range, unsigned int first, unsigned int end)
{
	return PFN_DOWN(range->start) < end && first < PFN_UP(range->end);
}

static bool any_touches(const struct list_head *writes, unsigned int first, unsigned int end)
{
	struct ocm_extent_range *range;

	list_for_each_entry(range, writes, entry)
		if (touches(range, first, end))
			return true;
	return false;
}

bool ocm_extent_writing(struct ocm_extent *extent, u32 start, u32 end)
{
	lockdep_assert_held(&extent->lock);

	return any_touches(&extent->writes, PFN_DOWN(start), PFN_UP(end)) ||
	       any_touches(&extent->waiting, PFN_DOWN(start), PFN_UP(end));
}

static bool pads(const struct ocm_extent_range *range)
{
	return range->pad_head || range->pad_tail;
}

/*
 * A page that is not written may hold old bytes on the donors. So the first
 * write to part of it fills the rest with zeros, and has to be alone to do so.
 */
static bool try_grant(struct ocm_extent *extent, struct ocm_extent_range *range)
{
	struct ocm_extent_range *other;

	if (extent->frozen || touches(range, extent->barrier_first, extent->barrier_end))
		return false;

	range->pad_head = offset_in_page(range->start) &&
			 !test_bit(PFN_DOWN(range->start), extent->written);
	range->pad_tail = offset_in_page(range->end) &&
			 !test_bit(PFN_DOWN(range->end), extent->written);
	if (unlikely(pads(range) || extent->nr_padding)) {
		list_for_each_entry(other, &extent->writes, entry)
			if ((pads(range) || pads(other)) &&
			    touches(other, PFN_DOWN(range->start), PFN_UP(range->end)))
				return false;
	}

	extent->nr_padding += pads(range);
	list_move_tail(&range->entry, &extent->writes);
	return true;
}

bool ocm_extent_write_begin(struct ocm_extent *extent, struct ocm_extent_range *range)
{
	lockdep_assert_held(&extent->lock);

	list_add_tail(&range->entry, &extent->waiting);
	return try_grant(extent, range);
}

static void grant_waiting(struct ocm_extent *extent, unsigned int first, unsigned int end,
			  void (*granted)(struct ocm_extent_range *range))
{
	struct ocm_extent_range *range, *next;

	list_for_each_entry_safe(range, next, &extent->waiting, entry)
		if (touches(range, first, end) && try_grant(extent, range))
			granted(range);
}

static void check_fence(struct ocm_extent *extent)
{
	if (any_touches(&extent->writes, extent->barrier_first, extent->barrier_end))
		return;
	complete(extent->barrier_ready);
	extent->barrier_ready = NULL;
}

void ocm_extent_write_end(struct ocm_extent *extent, struct ocm_extent_range *range, bool wrote,
			  void (*granted)(struct ocm_extent_range *range))
{
	/* A page written only in part was written before, unless it was discarded since. */
	unsigned int first = range->pad_head ? PFN_DOWN(range->start) : PFN_UP(range->start);
	unsigned int end = range->pad_tail ? PFN_UP(range->end) : PFN_DOWN(range->end);

	lockdep_assert_held(&extent->lock);

	if (wrote && first < end) {
		bitmap_set(extent->written, first, end - first);
		/* Again, in case they were unreserved meanwhile. */
		bitmap_set(extent->reserved, first, end - first);
	}
	list_del(&range->entry);
	extent->nr_padding -= pads(range);

	if (unlikely(extent->barrier_ready))
		check_fence(extent);
	grant_waiting(extent, PFN_DOWN(range->start), PFN_UP(range->end), granted);
}

bool ocm_extent_raise_barrier(struct ocm_extent *extent, u32 start, u32 end, unsigned long timeout)
{
	DECLARE_COMPLETION_ONSTACK(ready);
	bool clear;

	spin_lock_bh(&extent->lock);
	extent->barrier_first = PFN_DOWN(start);
	extent->barrier_end = PFN_UP(end);
	extent->barrier_ready = &ready;
	check_fence(extent);
	spin_unlock_bh(&extent->lock);

	wait_for_completion_timeout(&ready, timeout);

	spin_lock_bh(&extent->lock);
	clear = !extent->barrier_ready;
	extent->barrier_ready = NULL;
	spin_unlock_bh(&extent->lock);
	return clear;
}

void ocm_extent_lower_barrier(struct ocm_extent *extent, void (*granted)(struct ocm_extent_range *range))
{
	spin_lock_bh(&extent->lock);
	extent->barrier_first = 0;
	extent->barrier_end = 0;
	grant_waiting(extent, 0, PFN_DOWN(extent->length), granted);
	spin_unlock_bh(&extent->lock);
}

bool ocm_extent_is_writable(struct ocm_extent *extent)
{
	bool writable;

	spin_lock_bh(&extent->lock);
	writable = ocm_extent_writable(extent);
	spin_unlock_bh(&extent->lock);
	return writable;
}

int ocm_extent_snapshot(struct ocm_extent *extent, struct ocm_extent *to, unsigned long timeout,
			void (*granted)(struct ocm_extent_range *range))
{
	unsigned long deadline = jiffies + timeout;
	int err = 0;

	spin_lock_bh(&extent->lock);
	extent->frozen++;
	while (!err && !list_empty(&extent->writes)) {
		spin_unlock_bh(&extent->lock);
		/* The caller has just flushed, so this is rare. */
		schedule_timeout_killable(1);
		if (fatal_signal_pending(current))
			err = -EINTR;
		else if (time_after(jiffies, deadline))
			err = -ETIMEDOUT;
		spin_lock_bh(&extent->lock);
	}
	spin_unlock_bh(&extent->lock);

	mutex_lock(&sharers_lock);
	spin_lock_bh(&extent->lock);
	if (!err && extent->charge) {
		ocm_extent_share(extent, to);
		list_add(&to->sharers, &extent->sharers);
	}
	extent->frozen--;
	grant_waiting(extent, 0, PFN_DOWN(extent->length), granted);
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
		drop_all(extent);
		bitmap_zero(extent->written, pages);
		bitmap_copy(extent->lost, extent->reserved, pages);
		newly = bitmap_weight(extent->lost, pages) - extent->nr_lost;
		extent->nr_lost += newly;
		atomic64_add(PFN_PHYS(newly), lost_bytes);
	}
	spin_unlock_bh(&extent->lock);
	return newly;
}

static void forget_losses(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes)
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
		forget_losses(extent, start, end, lost_bytes);
	spin_unlock_bh(&extent->lock);
}

static bool unused(const struct ocm_extent *extent)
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
	forget_losses(extent, start, end, lost_bytes);
	give_back = unused(extent);
	spin_unlock_bh(&extent->lock);
	if (!give_back)
		return;

	mutex_lock(&sharers_lock);
	spin_lock_bh(&extent->lock);
	/* A write that is on the wire finds its copies gone, and starts over. */
	if (unused(extent)) {
		leave_copies(extent);
		swap(charge, extent->charge);
	}
	spin_unlock_bh(&extent->lock);
	mutex_unlock(&sharers_lock);
	ocm_extent_charge_put(charge);
}

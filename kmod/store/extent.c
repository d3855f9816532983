// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bitmap.h>
#include <linux/pfn.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "extent.h"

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
	mutex_init(&extent->supply_lock);
	INIT_LIST_HEAD(&extent->sharers);
	spin_lock_init(&extent->lock);
	INIT_LIST_HEAD(&extent->holds);
	INIT_LIST_HEAD(&extent->waiting);
	extent->lost = extent->written + longs;
	extent->taken = extent->lost + longs;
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
	for (i = 0; i < extent->nr_copies; i++)
		ocm_loan_put(extent->copy[i].loan);
	ocm_ticket_put(extent->ticket);
	mutex_destroy(&extent->supply_lock);
	kfree(extent);
}

struct ocm_copy *ocm_extent_find(struct ocm_extent *extent, const struct ocm_loan *loan)
{
	unsigned int i;

	lockdep_assert_held(&extent->lock);

	for (i = 0; i < extent->nr_copies; i++)
		if (extent->copy[i].loan == loan)
			return &extent->copy[i];
	return NULL;
}

/* Takes over a reference to @loan. */
void ocm_extent_add(struct ocm_extent *extent, struct ocm_loan *loan, bool good)
{
	lockdep_assert_held(&extent->lock);

	if (WARN_ON_ONCE(extent->nr_copies == OCM_COPY_SLOTS))
		return;
	extent->copy[extent->nr_copies++] = (struct ocm_copy){ loan, good };
}

/* The last copy takes its place. */
void ocm_extent_drop(struct ocm_extent *extent, struct ocm_copy *copy)
{
	lockdep_assert_held(&extent->lock);

	ocm_loan_put(copy->loan);
	*copy = extent->copy[--extent->nr_copies];
}

bool ocm_extent_any_lost(struct ocm_extent *extent, u32 start, u32 end)
{
	lockdep_assert_held(&extent->lock);

	return unlikely(extent->nr_lost) &&
	       find_next_bit(extent->lost, PFN_UP(end), PFN_DOWN(start)) < PFN_UP(end);
}

static bool readable(const struct ocm_copy *copy)
{
	return copy->good && ocm_loan_reachable(copy->loan);
}

void ocm_extent_take(struct ocm_extent *extent, u32 start, u32 end)
{
	lockdep_assert_held(&extent->lock);

	bitmap_set(extent->taken, PFN_DOWN(start), PFN_UP(end) - PFN_DOWN(start));
}

static void share_copies(struct ocm_extent *extent, struct ocm_extent *to, bool reachable)
{
	unsigned int i;

	for (i = 0; i < extent->nr_copies && to->nr_copies < OCM_MAX_COPIES; i++) {
		struct ocm_copy *copy = &extent->copy[i];
		bool known = false;
		unsigned int j;

		for (j = 0; j < to->nr_copies; j++)
			known |= to->copy[j].loan == copy->loan;
		if (!known && (reachable ? readable(copy) : copy->good))
			to->copy[to->nr_copies++] = (struct ocm_copy){ ocm_loan_get(copy->loan), true };
	}
}

void ocm_extent_share(struct ocm_extent *extent, struct ocm_extent *to)
{
	unsigned int pages = PFN_DOWN(extent->length);

	lockdep_assert_held(&extent->lock);

	if (!extent->ticket)
		return;
	refcount_inc(&extent->ticket->ref);
	to->ticket = extent->ticket;
	/* Halfway through a move there is one too many, and it must not be one that answers. */
	share_copies(extent, to, true);
	share_copies(extent, to, false);
	to->nr_lost = extent->nr_lost;
	bitmap_copy(to->written, extent->written, pages);
	bitmap_copy(to->lost, extent->lost, pages);
	bitmap_copy(to->taken, extent->taken, pages);
}

bool ocm_extent_begin_repair(struct ocm_extent *extent)
{
	lockdep_assert_held(&extent->lock);

	return !cmpxchg(&extent->ticket->repairer, NULL, extent);
}

bool ocm_extent_end_repair(struct ocm_extent *extent)
{
	lockdep_assert_held(&extent->lock);

	return extent->ticket && cmpxchg(&extent->ticket->repairer, extent, NULL) == extent;
}

static void drop_all(struct ocm_extent *extent)
{
	while (extent->nr_copies)
		ocm_extent_drop(extent, extent->copy);
}

static void leave_copies(struct ocm_extent *extent)
{
	lockdep_assert_held(&sharers_lock);

	ocm_extent_end_repair(extent);
	list_del_init(&extent->sharers);
	drop_all(extent);
}

bool ocm_extent_replace(struct ocm_extent *extent, const struct ocm_ticket *expected,
			struct ocm_ticket **ticket, struct ocm_loan **loans, unsigned int count)
{
	bool unchanged;

	mutex_lock(&sharers_lock);
	spin_lock_bh(&extent->lock);
	unchanged = extent->ticket == expected;
	if (unchanged) {
		leave_copies(extent);
		while (count)
			ocm_extent_add(extent, loans[--count], true);
		swap(extent->ticket, *ticket);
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
	struct ocm_loan *loans[OCM_COPY_SLOTS];
	struct ocm_extent *sharer;
	unsigned int count = 0, i;

	mutex_lock(&sharers_lock);
	spin_lock_bh(&extent->lock);
	for (i = 0; i < extent->nr_copies; i++)
		if (extent->copy[i].good)
			loans[count++] = ocm_loan_get(extent->copy[i].loan);
	spin_unlock_bh(&extent->lock);

	list_for_each_entry(sharer, &extent->sharers, sharers) {
		spin_lock_bh(&sharer->lock);
		/* Either may have lost its last copy just now. */
		if (count && sharer->nr_copies) {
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

	for (i = 0; i < extent->nr_copies; i++)
		count += readable(&extent->copy[i]);
	return count;
}

struct ocm_loan *ocm_extent_source(struct ocm_extent *extent, unsigned int choice)
{
	struct ocm_loan *loans[OCM_COPY_SLOTS];
	unsigned int i, count = 0;

	lockdep_assert_held(&extent->lock);

	for (i = 0; i < extent->nr_copies; i++)
		if (readable(&extent->copy[i]))
			loans[count++] = extent->copy[i].loan;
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

static bool touches(const struct ocm_hold *hold, unsigned int first, unsigned int end)
{
	return PFN_DOWN(hold->start) < end && first < PFN_UP(hold->end);
}

static bool any_touches(const struct list_head *holds, unsigned int first, unsigned int end)
{
	struct ocm_hold *hold;

	list_for_each_entry(hold, holds, entry)
		if (touches(hold, first, end))
			return true;
	return false;
}

bool ocm_extent_writing(struct ocm_extent *extent, u32 start, u32 end)
{
	lockdep_assert_held(&extent->lock);

	return any_touches(&extent->holds, PFN_DOWN(start), PFN_UP(end)) ||
	       any_touches(&extent->waiting, PFN_DOWN(start), PFN_UP(end));
}

static bool pads(const struct ocm_hold *hold)
{
	return hold->pad_head || hold->pad_tail;
}

/*
 * A page that is not written may hold old bytes on the donors. So the first
 * write to part of it fills the rest with zeros, and has to be alone to do so.
 */
static bool try_grant(struct ocm_extent *extent, struct ocm_hold *hold)
{
	struct ocm_hold *other;

	if (extent->frozen || touches(hold, extent->fence_first, extent->fence_end))
		return false;

	hold->pad_head = offset_in_page(hold->start) &&
			 !test_bit(PFN_DOWN(hold->start), extent->written);
	hold->pad_tail = offset_in_page(hold->end) &&
			 !test_bit(PFN_DOWN(hold->end), extent->written);
	if (unlikely(pads(hold) || extent->nr_padding)) {
		list_for_each_entry(other, &extent->holds, entry)
			if ((pads(hold) || pads(other)) &&
			    touches(other, PFN_DOWN(hold->start), PFN_UP(hold->end)))
				return false;
	}

	extent->nr_padding += pads(hold);
	list_move_tail(&hold->entry, &extent->holds);
	return true;
}

bool ocm_extent_hold(struct ocm_extent *extent, struct ocm_hold *hold)
{
	lockdep_assert_held(&extent->lock);

	list_add_tail(&hold->entry, &extent->waiting);
	return try_grant(extent, hold);
}

static void grant_waiting(struct ocm_extent *extent, unsigned int first, unsigned int end,
			  void (*granted)(struct ocm_hold *hold))
{
	struct ocm_hold *hold, *next;

	list_for_each_entry_safe(hold, next, &extent->waiting, entry)
		if (touches(hold, first, end) && try_grant(extent, hold))
			granted(hold);
}

static void check_fence(struct ocm_extent *extent)
{
	if (any_touches(&extent->holds, extent->fence_first, extent->fence_end))
		return;
	complete(extent->fence_ready);
	extent->fence_ready = NULL;
}

void ocm_extent_release(struct ocm_extent *extent, struct ocm_hold *hold, bool wrote,
			void (*granted)(struct ocm_hold *hold))
{
	/* A page written only in part was written before, unless it was discarded since. */
	unsigned int first = hold->pad_head ? PFN_DOWN(hold->start) : PFN_UP(hold->start);
	unsigned int end = hold->pad_tail ? PFN_UP(hold->end) : PFN_DOWN(hold->end);

	lockdep_assert_held(&extent->lock);

	if (wrote && first < end) {
		bitmap_set(extent->written, first, end - first);
		/* Again, in case they were unreserved meanwhile. */
		bitmap_set(extent->taken, first, end - first);
	}
	list_del(&hold->entry);
	extent->nr_padding -= pads(hold);

	if (unlikely(extent->fence_ready))
		check_fence(extent);
	grant_waiting(extent, PFN_DOWN(hold->start), PFN_UP(hold->end), granted);
}

bool ocm_extent_fence(struct ocm_extent *extent, u32 start, u32 end, unsigned long timeout)
{
	DECLARE_COMPLETION_ONSTACK(ready);
	bool clear;

	spin_lock_bh(&extent->lock);
	extent->fence_first = PFN_DOWN(start);
	extent->fence_end = PFN_UP(end);
	extent->fence_ready = &ready;
	check_fence(extent);
	spin_unlock_bh(&extent->lock);

	wait_for_completion_timeout(&ready, timeout);

	spin_lock_bh(&extent->lock);
	clear = !extent->fence_ready;
	extent->fence_ready = NULL;
	spin_unlock_bh(&extent->lock);
	return clear;
}

void ocm_extent_unfence(struct ocm_extent *extent, void (*granted)(struct ocm_hold *hold))
{
	spin_lock_bh(&extent->lock);
	extent->fence_first = 0;
	extent->fence_end = 0;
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
			void (*granted)(struct ocm_hold *hold))
{
	unsigned long deadline = jiffies + timeout;
	int err = 0;

	spin_lock_bh(&extent->lock);
	extent->frozen++;
	while (!err && !list_empty(&extent->holds)) {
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
	if (!err && extent->ticket) {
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
	for (i = extent->nr_copies; i--;) {
		if (ocm_loan_lost(extent->copy[i].loan))
			ocm_extent_drop(extent, &extent->copy[i]);
		else
			good += extent->copy[i].good;
	}
	if (!good && extent->ticket) {
		drop_all(extent);
		bitmap_zero(extent->written, pages);
		bitmap_copy(extent->lost, extent->taken, pages);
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
	if (extent->nr_copies)
		forget_losses(extent, start, end, lost_bytes);
	spin_unlock_bh(&extent->lock);
}

static bool unused(const struct ocm_extent *extent)
{
	return extent->ticket && bitmap_empty(extent->taken, PFN_DOWN(extent->length));
}

void ocm_extent_unreserve(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes)
{
	struct ocm_ticket *ticket = NULL;
	bool give_back;

	spin_lock_bh(&extent->lock);
	bitmap_clear(extent->written, PFN_DOWN(start), PFN_DOWN(end - start));
	bitmap_clear(extent->taken, PFN_DOWN(start), PFN_DOWN(end - start));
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
		swap(ticket, extent->ticket);
	}
	spin_unlock_bh(&extent->lock);
	mutex_unlock(&sharers_lock);
	ocm_ticket_put(ticket);
}

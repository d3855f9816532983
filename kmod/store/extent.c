// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bitmap.h>
#include <linux/pfn.h>
#include <linux/slab.h>

#include "extent.h"

struct ocm_extent *ocm_extent_create(u32 length)
{
	unsigned int longs = BITS_TO_LONGS(PFN_DOWN(length));
	struct ocm_extent *extent;

	extent = kzalloc(struct_size(extent, written, 2 * longs), GFP_KERNEL);
	if (!extent)
		return NULL;
	extent->length = length;
	spin_lock_init(&extent->lock);
	INIT_LIST_HEAD(&extent->holds);
	INIT_LIST_HEAD(&extent->waiting);
	extent->lost = extent->written + longs;
	return extent;
}

void ocm_extent_destroy(struct ocm_extent *extent)
{
	unsigned int i;

	if (!extent)
		return;
	for (i = 0; i < extent->nr_copies; i++)
		ocm_loan_put(extent->copy[i].loan);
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

	if (touches(hold, extent->fence_first, extent->fence_end))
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

	if (wrote && first < end)
		bitmap_set(extent->written, first, end - first);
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
	if (!good) {
		while (extent->nr_copies)
			ocm_extent_drop(extent, extent->copy);
		bitmap_zero(extent->written, pages);
		bitmap_set(extent->lost, 0, pages);
		newly = pages - extent->nr_lost;
		extent->nr_lost = pages;
		atomic64_add(PFN_PHYS(newly), lost_bytes);
	}
	spin_unlock_bh(&extent->lock);
	return newly;
}

void ocm_extent_discard(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes)
{
	unsigned int page = PFN_DOWN(start);

	spin_lock_bh(&extent->lock);
	bitmap_clear(extent->written, page, PFN_DOWN(end) - page);
	for (; extent->nr_copies && extent->nr_lost && page < PFN_DOWN(end); page++) {
		if (__test_and_clear_bit(page, extent->lost)) {
			extent->nr_lost--;
			atomic64_sub(PAGE_SIZE, lost_bytes);
		}
	}
	spin_unlock_bh(&extent->lock);
}

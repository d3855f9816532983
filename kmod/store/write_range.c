// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps an extent's writes apart from repair and snapshots, page by page. A write is on
 * @extent->waiting until its range is granted, and then on @extent->writes until it ends.
 * Granted ranges may overlap. A range waits while it touches the repair barrier (the pages
 * that rebuild.c is copying), while a snapshot is being taken, or while it touches a granted
 * range and one of the two is exclusive or pads.
 * A waiting write does not sleep: whatever lets it go ahead calls @granted for it.
 */
#include <linux/pfn.h>
#include <linux/sched/signal.h>

#include "store/extent.h"

static bool write_range_touches(const struct ocm_extent_range *range, unsigned int first,
				unsigned int end)
{
	return PFN_DOWN(range->start) < end && first < PFN_UP(range->end);
}

static bool write_ranges_touch(const struct list_head *writes, unsigned int first, unsigned int end)
{
	struct ocm_extent_range *range;

	list_for_each_entry(range, writes, entry)
		if (write_range_touches(range, first, end))
			return true;
	return false;
}

bool ocm_extent_writing(struct ocm_extent *extent, u32 start, u32 end)
{
	lockdep_assert_held(&extent->lock);

	return write_ranges_touch(&extent->writes, PFN_DOWN(start), PFN_UP(end)) ||
	       write_ranges_touch(&extent->waiting, PFN_DOWN(start), PFN_UP(end));
}

static bool write_range_excludes(const struct ocm_extent_range *range)
{
	return range->exclusive || range->pad_head || range->pad_tail;
}

/*
 * A page that is not written may hold old bytes on the donors. So the first write to part of
 * it pads the rest with zeros, and no other write may touch that page meanwhile.
 */
static bool write_range_try_grant(struct ocm_extent *extent, struct ocm_extent_range *range)
{
	struct ocm_extent_range *other;

	if (extent->nr_snapshotting ||
	    write_range_touches(range, extent->barrier_first, extent->barrier_end))
		return false;

	range->pad_head = offset_in_page(range->start) &&
			  !test_bit(PFN_DOWN(range->start), extent->written);
	range->pad_tail = offset_in_page(range->end) &&
			  !test_bit(PFN_DOWN(range->end), extent->written);
	if (unlikely(write_range_excludes(range) || extent->nr_exclusive)) {
		list_for_each_entry(other, &extent->writes, entry)
			if ((write_range_excludes(range) || write_range_excludes(other)) &&
			    write_range_touches(other, PFN_DOWN(range->start), PFN_UP(range->end)))
				return false;
	}

	extent->nr_exclusive += write_range_excludes(range);
	list_move_tail(&range->entry, &extent->writes);
	return true;
}

bool ocm_extent_write_begin(struct ocm_extent *extent, struct ocm_extent_range *range)
{
	lockdep_assert_held(&extent->lock);

	list_add_tail(&range->entry, &extent->waiting);
	return write_range_try_grant(extent, range);
}

static void write_ranges_grant(struct ocm_extent *extent, unsigned int first, unsigned int end,
			       ocm_write_granted *granted)
{
	struct ocm_extent_range *range, *next;

	list_for_each_entry_safe(range, next, &extent->waiting, entry)
		if (write_range_touches(range, first, end) && write_range_try_grant(extent, range))
			granted(range);
}

static void extent_check_barrier(struct ocm_extent *extent)
{
	if (write_ranges_touch(&extent->writes, extent->barrier_first, extent->barrier_end))
		return;
	complete(extent->barrier_ready);
	extent->barrier_ready = NULL;
}

void ocm_extent_write_end(struct ocm_extent *extent, struct ocm_extent_range *range, bool wrote,
			  ocm_write_granted *granted)
{
	/* Skip a partial page without padding: it is marked already, or was discarded since. */
	unsigned int first = range->pad_head ? PFN_DOWN(range->start) : PFN_UP(range->start);
	unsigned int end = range->pad_tail ? PFN_UP(range->end) : PFN_DOWN(range->end);

	lockdep_assert_held(&extent->lock);

	if (wrote && first < end) {
		bitmap_set(extent->written, first, end - first);
		/* The pages may have been unreserved while the write was under way. */
		bitmap_set(extent->reserved, first, end - first);
	}
	list_del(&range->entry);
	extent->nr_exclusive -= write_range_excludes(range);

	if (unlikely(extent->barrier_ready))
		extent_check_barrier(extent);
	write_ranges_grant(extent, PFN_DOWN(range->start), PFN_UP(range->end), granted);
}

bool ocm_extent_raise_barrier(struct ocm_extent *extent, u32 start, u32 end, unsigned long timeout)
{
	DECLARE_COMPLETION_ONSTACK(ready);
	bool clear;

	spin_lock_bh(&extent->lock);
	if (!extent->barrier_end)
		extent->barrier_first = PFN_DOWN(start);
	extent->barrier_end = PFN_UP(end);
	extent->barrier_ready = &ready;
	extent_check_barrier(extent);
	spin_unlock_bh(&extent->lock);

	wait_for_completion_timeout(&ready, timeout);

	spin_lock_bh(&extent->lock);
	clear = !extent->barrier_ready;
	extent->barrier_ready = NULL;
	spin_unlock_bh(&extent->lock);
	return clear;
}

void ocm_extent_lower_barrier(struct ocm_extent *extent, u32 end, ocm_write_granted *granted)
{
	unsigned int first;

	spin_lock_bh(&extent->lock);
	first = extent->barrier_first;
	extent->barrier_first = PFN_DOWN(end);
	if (extent->barrier_first >= extent->barrier_end) {
		extent->barrier_first = 0;
		extent->barrier_end = 0;
	}
	write_ranges_grant(extent, first, PFN_DOWN(end), granted);
	spin_unlock_bh(&extent->lock);
}

int ocm_extent_block_writes(struct ocm_extent *extent, unsigned long timeout)
{
	unsigned long deadline = jiffies + timeout;
	int err = 0;

	spin_lock_bh(&extent->lock);
	extent->nr_snapshotting++;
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
	return err;
}

void ocm_extent_unblock_writes(struct ocm_extent *extent, ocm_write_granted *granted)
{
	lockdep_assert_held(&extent->lock);

	extent->nr_snapshotting--;
	write_ranges_grant(extent, 0, PFN_DOWN(extent->length), granted);
}

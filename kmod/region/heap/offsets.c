// SPDX-License-Identifier: GPL-2.0-only
/*
 * Allocates and frees a heap's offsets. Memory normally has its address as its offset. Then
 * neighbours share a VMA, a huge folio and an extent, and runs go on from one to the next.
 *
 * Memory that mremap() moves keeps its offsets, which the next mapping at its old address must
 * avoid. So the region has room for the address space four times. A mapping takes its address in
 * the first or second quarter, or else the first gap in the other two.
 */

#include <linux/cred.h>

#include "compat.h"
#include "region/cache/cache.h"
#include "region/core/closing.h"
#include "region/core/folio.h"
#include "region/heap/heap.h"

#define QUARTER		(1ULL << OCM_HEAP_ADDRESS_BITS)

/* A program that frees a block and allocates it again within this time keeps its reservation. */
#define TRIM_DELAY	HZ
/* For what is unmapped without a call, as by dlclose(). */
#define TRIM_PERIOD	(10 * HZ)

/* Narrows [*@start, *@end) to the first offsets in it that a VMA maps, if there are any. */
static bool offsets_next_used(struct ocm_heap *heap, u64 *start, u64 *end)
{
	pgoff_t first = PFN_DOWN(*start), stop = PFN_DOWN(*end);

	if (!ocm_range_next_mapped(heap->file->f_mapping, heap->mm, &first, &stop))
		return false;
	*start = PFN_PHYS(first);
	*end = PFN_PHYS(stop);
	return true;
}

/*
 * Returns the size of the folio that lies across @pos if a pipe or a device has it, else 0. A part
 * of it could only be zeroed in place, under that user, so its offsets count as in use.
 */
static u64 offsets_pinned_across(struct ocm_heap *heap, u64 pos)
{
	struct folio *folio = filemap_get_folio(heap->file->f_mapping, PFN_DOWN(pos));
	u64 size = 0;

	if (IS_ERR_OR_NULL(folio))
		return 0;
	if (folio_pos(folio) < pos && folio_test_uptodate(folio) && !folio_lock_killable(folio)) {
		if (folio->mapping && ocm_folio_is_pinned(folio))
			size = folio_size(folio);
		folio_unlock(folio);
	}
	folio_put(folio);
	return size;
}

int ocm_heap_choose_offset(struct ocm_heap *heap, u64 addr, u64 length, u64 *offset)
{
	/* A huge folio is mapped as a whole only if its offset and address are aligned alike. */
	u64 unit = length >= OCM_HUGE_SIZE ? OCM_HUGE_SIZE : PAGE_SIZE;
	u64 at = addr;

	while (at + length <= OCM_HEAP_LENGTH) {
		u64 start = at, end = at + length, stop;

		if (!offsets_next_used(heap, &start, &end) && !offsets_pinned_across(heap, start) &&
		    !offsets_pinned_across(heap, end)) {
			*offset = at;
			return 0;
		}
		if (at < QUARTER) {
			at += QUARTER;
			continue;
		}
		/* The range may end inside a large VMA, so find where that ends. */
		start = end - PAGE_SIZE;
		stop = OCM_HEAP_LENGTH;
		if (offsets_next_used(heap, &start, &stop) && start < end)
			end = stop;
		if (at < 2 * QUARTER)
			end = 2 * QUARTER;
		at = end + ((addr - end) & (unit - 1));
		cond_resched();
	}
	return -ENOMEM;
}

/* Stops at the first error: it means a silent donor, and the next trim comes back to the rest. */
static void offsets_each_unused(struct ocm_heap *heap, u64 at, u64 stop,
				int (*act)(struct ocm_region *region, u64 start, u64 end))
{
	while (at < stop) {
		u64 start = at, next = stop;

		if (!offsets_next_used(heap, &start, &next))
			start = stop;
		if (at < start) {
			at = round_up(at, offsets_pinned_across(heap, at) ?: 1);
			start = round_down(start, offsets_pinned_across(heap, start) ?: 1);
		}
		if (at < start && act(ocm_heap_region(heap), at, start))
			break;
		at = next;
		cond_resched();
	}
}

static bool offsets_have_whole_folio(struct ocm_region *region, u64 start, u64 end)
{
	pgoff_t index = PFN_DOWN(start);
	struct folio_batch batch;
	bool found = false;
	unsigned int i;

	folio_batch_init(&batch);
	filemap_get_folios(region->mapping, &index, PFN_DOWN(end) - 1, &batch);
	for (i = 0; i < folio_batch_count(&batch); i++)
		found |= folio_pos(batch.folios[i]) >= start &&
			 folio_next_index(batch.folios[i]) <= PFN_DOWN(end);
	folio_batch_release(&batch);
	return found;
}

/* Most gaps were trimmed before, and each try unmaps the folios at its ends. */
static int offsets_unreserve(struct ocm_region *region, u64 start, u64 end)
{
	if (!ocm_store_any_reserved(region->store, start, end) &&
	    !offsets_have_whole_folio(region, start, end))
		return 0;
	return ocm_cache_unreserve(region, start, end);
}

void ocm_heap_release(struct ocm_heap *heap, u64 addr, u64 length)
{
	lockdep_assert_held(&heap->lock);
	offsets_each_unused(heap, addr, addr + length, ocm_cache_discard);
	offsets_each_unused(heap, QUARTER + addr, QUARTER + addr + length, ocm_cache_discard);
	if (heap->trimming)
		return;
	/* An allocation that finds the pool full waits for this. */
	heap->trimming = true;
	ocm_closing_begin(&heap->closing, ocm_heap_region(heap), current_euid());
	mod_delayed_work(ocm_teardown_wq, &heap->trim_work, TRIM_DELAY);
}

void ocm_heap_trim_work(struct work_struct *work)
{
	struct ocm_heap *heap = container_of(work, struct ocm_heap, trim_work.work);

	mutex_lock(&heap->lock);
	ocm_group_note_peak(ocm_heap_region(heap));
	offsets_each_unused(heap, 0, OCM_HEAP_LENGTH, offsets_unreserve);
	if (heap->trimming)
		ocm_closing_end(&heap->closing);
	heap->trimming = false;
	queue_delayed_work(ocm_teardown_wq, &heap->trim_work, TRIM_PERIOD);
	mutex_unlock(&heap->lock);
}

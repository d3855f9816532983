// SPDX-License-Identifier: GPL-2.0-only

#include <linux/wait_bit.h>

#include "compat.h"
#include "region/cache/fetch.h"
#include "region/core/range_lock.h"
#include "region/monitor/group.h"
#include "region/monitor/stats.h"
#include "region/writeback/budget.h"
#include "trace.h"

/* One read of consecutive folios. It has no references to them: their locks keep them cached. */
struct ocm_fetch_read {
	struct ocm_io io;
	struct ocm_region *region;
	struct ocm_wb *wb;
	unsigned int nr_folios;
	struct bio_vec vec[];
};

int ocm_fetch_wait(struct ocm_region *region, struct folio *folio,
		   const struct ocm_deadline *deadline)
{
	while (folio_test_checked(folio)) {
		long left = ocm_deadline_left(region, deadline);

		if (left < 0)
			return left;
		wait_on_bit_timeout(folio_flags(folio, 0), PG_checked, TASK_KILLABLE,
				    min(left, OCM_WAIT_SLICE));
	}
	return 0;
}

/* Wakes only the tasks that wait for this folio. */
static void fetch_end_folio(struct folio *folio, bool good)
{
	unsigned long *flags = folio_flags(folio, 0);

	if (good) {
		flush_dcache_folio(folio);
		folio_mark_uptodate(folio);
	}
	/* A task that sees PG_checked clear must also see PG_uptodate. */
	smp_mb__before_atomic();
	folio_clear_checked(folio);
	folio_unlock(folio);
	/* The folio may be gone by now, but this needs only its address. */
	smp_mb__after_atomic();
	wake_up_bit(flags, PG_checked);
}

static void fetch_read_done(struct ocm_io *io)
{
	struct ocm_fetch_read *read = container_of(io, struct ocm_fetch_read, io);
	struct ocm_region *region = read->region;
	unsigned int i;

	trace_ocm_fetch(region->id, io->offset, io->length, read->wb, io->error);
	ocm_count_io(region, io);
	for (i = 0; i < read->nr_folios; i++) {
		struct folio *folio = page_folio(read->vec[i].bv_page);

		/* Count the first folio of an urgent read as that of the faulting page. */
		if (!io->error && read->wb && (io->kind != OCM_IO_DEMAND || i)) {
			ocm_count(region, prefetched, folio_size(folio));
			ocm_stats_mark_prefetched(folio);
		} else if (!io->error && read->wb) {
			ocm_count(region, prefetched, folio_size(folio) - PAGE_SIZE);
			ocm_count(region, prefetch_used, folio_size(folio) - PAGE_SIZE);
		}
		fetch_end_folio(folio, !io->error);
	}
	if (read->wb)
		ocm_budget_charge_reading(read->wb->budget, -(long)(io->length >> PAGE_SHIFT));
	ocm_wb_put(read->wb);
	kfree(read);
	ocm_region_unhold(region);
}

static void fetch_read_submit(struct ocm_fetch_read *read, struct ocm_fetch_control *ctl)
{
	read->io.kind = ctl->urgent ? OCM_IO_DEMAND : OCM_IO_READ;
	read->io.vec = read->vec;
	read->io.done = fetch_read_done;
	read->io.plugged = ctl->plugged;
	read->wb = ctl->wb;
	ctl->urgent = false;
	ctl->read += read->io.length >> PAGE_SHIFT;
	if (read->wb) {
		ocm_wb_get(read->wb);
		ocm_budget_charge_reading(read->wb->budget, read->io.length >> PAGE_SHIFT);
	}
	this_cpu_add(*read->region->fetched_bytes, read->io.length);
	ocm_region_hold(read->region);
	ocm_store_submit(read->region->store, &read->io);
}

/* Removes a folio that was just added to the cache, and will not be read after all. */
static void fetch_back_out(struct folio *folio)
{
	ocm_folio_remove(folio);
	fetch_end_folio(folio, false);
}

/*
 * Adds a folio to the cache, and appends it to *@read unless it is all zeros. If *@read is NULL,
 * allocates it with space for @max_folios.
 */
static int fetch_folio(struct ocm_region *region, pgoff_t index, unsigned int order,
		       struct ocm_fetch_control *ctl, struct ocm_fetch_read **read,
		       unsigned int max_folios)
{
	gfp_t gfp = ctl->wb ? OCM_GFP_AHEAD : OCM_GFP_DEMAND, alloc_gfp = gfp;
	u64 offset = (u64)index << PAGE_SHIFT;
	u32 size = PAGE_SIZE << order;
	bool zero = !*read && ocm_store_is_zero(region->store, offset, size);
	/* Reclaim leaves a shadow entry, and the module's own evictions do not. */
	bool refault = ctl->wb && xa_is_value(xa_load(&region->mapping->i_pages, index));
	struct folio *folio;
	int err;

	/* Smaller folios will do, so do not reclaim or compact to find contiguous memory. */
	if (order == OCM_HUGE_ORDER)
		alloc_gfp &= ~__GFP_RECLAIM;
	folio = ocm_filemap_alloc_folio(zero ? alloc_gfp | __GFP_ZERO : alloc_gfp, order);
	if (!folio)
		return -ENOMEM;

	folio_set_checked(folio);
	if (ctl->mark)
		folio_set_readahead(folio);
	/* The clock must not take it before its first use. */
	if (ocm_limited_group(region))
		folio_set_referenced(folio);
	err = filemap_add_folio(region->mapping, folio, index, gfp);
	if (err)
		goto out;

	/* Check only now: a put or discard that begins later will wait for the folio. */
	if (!ctl->range_locked && ocm_folio_range_locked(region, folio)) {
		err = -EBUSY;
	} else if (ocm_store_is_lost(region->store, offset, size)) {
		err = -EIO;
	} else if (zero && ocm_store_is_zero(region->store, offset, size)) {
		fetch_end_folio(folio, true);
		goto added;
	} else if (!*read) {
		*read = kzalloc(struct_size(*read, vec, max_folios),
				GFP_NOFS | __GFP_NORETRY | __GFP_NOWARN);
		if (*read) {
			(*read)->region = region;
			(*read)->io.offset = offset;
		} else {
			err = -ENOMEM;
		}
	}
	if (err) {
		fetch_back_out(folio);
		goto out;
	}

	(*read)->vec[(*read)->nr_folios++] = (struct bio_vec){
		.bv_page = folio_page(folio, 0),
		.bv_len = size,
	};
	(*read)->io.length += size;
added:
	ctl->mark = false;
	ctl->added += 1L << order;
	ctl->refault |= refault;
	if (atomic_long_read(&region->written_since_fetch))
		atomic_long_set(&region->written_since_fetch, 0);
	if (region->member.group)
		ocm_refaults_fetched(&region->member.group->refaults, region, index, 1L << order, zero);
out:
	folio_put(folio);
	return err;
}

static bool fetch_is_cached(struct ocm_region *region, pgoff_t index)
{
	void *entry = xa_load(&region->mapping->i_pages, index);

	return entry && !xa_is_value(entry);
}

static bool fetch_fits(struct ocm_region *region, pgoff_t first, unsigned int order,
		       struct ocm_fetch_control *ctl)
{
	loff_t start = (loff_t)first << PAGE_SHIFT;

	return !ctl->small && mapping_large_folio_support(region->mapping) &&
	       !filemap_range_has_page(region->mapping, start, start + (PAGE_SIZE << order) - 1);
}

int ocm_fetch_huge(struct ocm_region *region, pgoff_t first, struct ocm_fetch_control *ctl)
{
	struct ocm_fetch_read *read = NULL;
	int err = -EEXIST;

	if (fetch_fits(region, first, OCM_HUGE_ORDER, ctl))
		err = fetch_folio(region, first, OCM_HUGE_ORDER, ctl, &read, 1);
	if (read)
		fetch_read_submit(read, ctl);
	return err;
}

int ocm_fetch(struct ocm_region *region, pgoff_t first, unsigned int nr,
	      struct ocm_fetch_control *ctl)
{
	struct ocm_fetch_read *read = NULL;
	unsigned int i = 0;
	int err = 0;

	if (nr == OCM_BLOCK_PAGES && fetch_fits(region, first, OCM_BLOCK_ORDER, ctl)) {
		if (!fetch_folio(region, first, OCM_BLOCK_ORDER, ctl, &read, 1))
			i = nr;
	}

	for (; i < nr && !err; i++) {
		if (fetch_is_cached(region, first + i))
			err = -EEXIST;
		else
			err = fetch_folio(region, first + i, 0, ctl, &read, nr - i);
		if (err != -EEXIST)
			continue;

		err = 0;
		if (read)
			fetch_read_submit(read, ctl);
		read = NULL;
	}
	if (read)
		fetch_read_submit(read, ctl);
	return err;
}

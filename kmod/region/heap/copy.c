// SPDX-License-Identifier: GPL-2.0-only
/*
 * The snapshot of a heap that has never paged. All of its data is local, so fork() copies that,
 * which spares parent and child the network. A large heap is better shared on the donors.
 */

#include <linux/highmem.h>
#include <linux/sched/signal.h>

#include "compat.h"
#include "region/cache/cache.h"
#include "region/cache/fetch.h"
#include "region/heap/heap.h"
#include "region/writeback/budget.h"
#include "region/writeback/dirty.h"

#define MAX_PAGES	(SZ_256M >> PAGE_SHIFT)
/* Local memory must have room for this many copies, so that a few children page nothing out. */
#define ROOM_FACTOR	4

/* Adds a dirty copy of the pages from @index of @from. */
static int copy_folio_part(struct ocm_region *region, struct folio *from, pgoff_t index,
			   unsigned int order)
{
	struct folio *folio = ocm_filemap_alloc_folio(OCM_GFP_AHEAD & ~__GFP_RECLAIM, order);
	struct ocm_wb *wb;
	long i;
	int err;

	if (!folio)
		return -ENOMEM;
	for (i = 0; i < folio_nr_pages(folio); i++)
		copy_highpage(folio_page(folio, i), folio_file_page(from, index + i));
	flush_dcache_folio(folio);

	err = filemap_add_folio(region->mapping, folio, index, OCM_GFP_AHEAD);
	if (!err) {
		folio_mark_uptodate(folio);
		wb = ocm_wb_of_folio(region, folio);
		err = wb ? ocm_dirty_mark(wb, folio, ocm_folio_mask(folio)) : -ENOMEM;
		ocm_wb_put(wb);
		folio_unlock(folio);
	}
	folio_put(folio);
	return err;
}

static int copy_cached(struct ocm_region *region, struct folio *from)
{
	pgoff_t index;
	int err = 0;

	/* With nothing written back, a clean folio is zeros. */
	if (!folio_test_dirty(from) && !folio_test_writeback(from))
		return 0;
	if (folio_test_large(from) && !copy_folio_part(region, from, from->index, folio_order(from)))
		return 0;
	for (index = from->index; !err && index < folio_next_index(from); index++)
		err = copy_folio_part(region, from, index, 0);
	return err;
}

bool ocm_heap_may_copy(struct ocm_region *source)
{
	long pages = READ_ONCE(source->mapping->nrpages);
	struct ocm_wb *wb;
	bool room;

	if (!READ_ONCE(source->unpaged) || pages > MAX_PAGES)
		return false;
	wb = ocm_wb_of_current(source);
	room = wb && ocm_budget_spare(wb->budget) >= ROOM_FACTOR * pages;
	ocm_wb_put(wb);
	return room;
}

bool ocm_heap_copy(struct ocm_region *region, struct ocm_region *source)
{
	struct address_space *mapping = source->mapping;
	pgoff_t index = 0;
	int err = 0;

	ocm_cache_write_protect(source, 0, source->length);
	while (!err && xa_find(&mapping->i_pages, &index, ULONG_MAX, XA_PRESENT)) {
		/* The lock keeps it from being split. */
		struct folio *folio = filemap_lock_folio(mapping, index++);

		if (IS_ERR_OR_NULL(folio))
			continue;
		index = folio_next_index(folio);
		err = fatal_signal_pending(current) ? -EINTR : copy_cached(region, folio);
		folio_unlock(folio);
		folio_put(folio);
		cond_resched();
	}
	/* A write that ended meanwhile may have left a page clean, or let it go. */
	smp_rmb();
	return !err && READ_ONCE(source->unpaged);
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel exports no way to split a folio, so this copies it into new ones. The store has the
 * same bytes as a clean folio, so a page that cannot be copied is just fetched when it is needed.
 */

#include <linux/highmem.h>

#include "compat.h"
#include "region/cache/fetch.h"
#include "region/cache/split.h"
#include "region/core/folio.h"
#include "region/core/range_lock.h"

#define MAX_SCAN	256

static bool split_remove(struct ocm_region *region, struct folio *folio)
{
	if (folio->mapping != region->mapping || !folio_test_uptodate(folio) ||
	    folio_test_dirty(folio) || folio_test_writeback(folio) || ocm_folio_is_mlocked(folio))
		return false;

	ocm_folio_unmap(folio);
	if (ocm_folio_is_pinned(folio) || folio_test_dirty(folio))
		return false;
	ocm_folio_remove(folio);
	return true;
}

static int split_copy_page(struct ocm_region *region, struct page *page, pgoff_t index)
{
	u64 pos = (u64)index << PAGE_SHIFT;
	struct folio *folio;
	int err;

	if (PageHWPoison(page) || ocm_store_is_zero(region->store, pos, PAGE_SIZE))
		return 0;
	folio = ocm_filemap_alloc_folio(OCM_GFP_AHEAD, 0);
	if (!folio)
		return -ENOMEM;
	copy_highpage(&folio->page, page);
	flush_dcache_folio(folio);

	err = filemap_add_folio(region->mapping, folio, index, OCM_GFP_AHEAD);
	if (!err) {
		/* Check only now: the work that drops lost pages may have passed already. */
		if (ocm_store_is_lost(region->store, pos, PAGE_SIZE))
			ocm_folio_remove(folio);
		else
			folio_mark_uptodate(folio);
		folio_unlock(folio);
	}
	folio_put(folio);
	/* A fault has added this page, and will back out when it finds the range locked. */
	return err == -EEXIST ? 0 : err;
}

bool ocm_split_folio(struct ocm_region *region, struct folio *folio)
{
	struct ocm_deadline now = { .start = jiffies, .strict = true };
	struct ocm_range_lock range_lock;
	bool removed = false;
	long i;

	/* Otherwise a page could be fetched, changed and evicted before its old copy is added. */
	if (ocm_lock_range(region, &range_lock, OCM_RANGE_EXCLUSIVE, folio_pos(folio),
			   folio_pos(folio) + folio_size(folio), &now))
		return false;

	if (folio_trylock(folio)) {
		removed = split_remove(region, folio);
		folio_unlock(folio);
	}
	for (i = 0; removed && i < folio_nr_pages(folio); i++) {
		if (split_copy_page(region, folio_page(folio, i), folio->index + i))
			break;
		cond_resched();
	}
	ocm_unlock_range(region, &range_lock);
	return removed;
}

void ocm_split_next_huge(struct ocm_region *region)
{
	pgoff_t index = READ_ONCE(region->split_next);
	bool split = false;
	unsigned int i;

	for (i = 0; i < MAX_SCAN && !split; i++, index += OCM_HUGE_PAGES) {
		struct folio *folio;

		if (!xa_find(&region->mapping->i_pages, &index, ULONG_MAX, XA_PRESENT)) {
			index = 0;
			break;
		}
		index = round_down(index, OCM_HUGE_PAGES);
		folio = filemap_get_folio(region->mapping, index);
		if (IS_ERR_OR_NULL(folio))
			continue;
		split = ocm_folio_is_huge(folio) && !folio_test_dirty(folio) &&
			ocm_split_folio(region, folio);
		folio_put(folio);
	}
	WRITE_ONCE(region->split_next, index);
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * An acquire makes the cache of a named region agree with the store. It visits each cached folio
 * in its range once, and drops the folio if ocm_cache_drop() can. The pages of the other folios
 * are refreshed: read into spare pages, and merged in place by ocm_twin_merge(). An exclusive
 * range lock covers both steps, so that no writeback or put makes a twin newer than what was read.
 */

#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "region/cache/cache.h"
#include "region/core/range_lock.h"
#include "region/monitor/stats.h"
#include "region/named/named_region.h"
#include "region/writeback/twin.h"

#define REFRESH_PAGES	64
#define REFRESH_GFP	(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
#define SCAN_STEP	4096

/* A batch of pages to refresh. */
struct ocm_refresh {
	struct ocm_region *region;		/* held */
	struct ocm_io_group group;		/* frees the batch: the caller can be killed */
	unsigned int count;
	pgoff_t index[REFRESH_PAGES];		/* in rising order */
	struct bio_vec vec[REFRESH_PAGES];	/* a spare page for each */
	struct ocm_io runs[];			/* a read for each run of consecutive pages */
};

/* Advances *@index to a cached page. Evicted pages leave shadow entries, perhaps millions. */
static bool acquire_find_cached(struct address_space *mapping, pgoff_t *index, pgoff_t last)
{
	XA_STATE(xas, &mapping->i_pages, *index);
	unsigned int seen = 0;
	void *entry;

	if (*index > last)
		return false;

	rcu_read_lock();
	xas_for_each(&xas, entry, last) {
		if (xas_retry(&xas, entry))
			continue;
		if (!xa_is_value(entry))
			break;
		if (++seen % SCAN_STEP)
			continue;
		xas_pause(&xas);
		rcu_read_unlock();
		cond_resched();
		rcu_read_lock();
	}
	rcu_read_unlock();
	if (entry)
		*index = max(*index, xas.xa_index);
	return entry;
}

static void refresh_release(struct ocm_io_group *group)
{
	struct ocm_refresh *refresh = container_of(group, struct ocm_refresh, group);
	unsigned int i;

	for (i = 0; i < refresh->count; i++)
		__free_page(refresh->vec[i].bv_page);
	ocm_region_unhold(refresh->region);
	kfree(refresh);
}

static struct ocm_refresh *refresh_alloc(struct ocm_region *region, const pgoff_t *index,
					 unsigned int count)
{
	struct ocm_refresh *refresh = kzalloc(struct_size(refresh, runs, count), REFRESH_GFP);
	unsigned int i;

	if (!refresh)
		return NULL;
	refresh->region = region;
	ocm_region_hold(region);
	ocm_io_group_init(&refresh->group, refresh_release);
	for (i = 0; i < count; i++) {
		struct page *page = alloc_page(REFRESH_GFP);

		if (!page) {
			ocm_io_group_put(&refresh->group, 0);
			return NULL;
		}
		refresh->index[i] = index[i];
		refresh->vec[i] = (struct bio_vec){ .bv_page = page, .bv_len = PAGE_SIZE };
		refresh->count++;
	}
	return refresh;
}

static void refresh_run_done(struct ocm_io *io)
{
	ocm_count_io(io->private, io);
}

static int refresh_read(struct ocm_refresh *refresh, const struct ocm_deadline *deadline)
{
	struct ocm_io *run = refresh->runs;
	struct ocm_region *region = refresh->region;
	unsigned int first, end;
	long left;

	for (first = 0; first < refresh->count; first = end, run++) {
		for (end = first + 1; end < refresh->count; end++)
			if (refresh->index[end] != refresh->index[end - 1] + 1)
				break;

		*run = (struct ocm_io){
			.kind = refresh->count > OCM_BLOCK_PAGES ? OCM_IO_READ : OCM_IO_DEMAND,
			.offset = (u64)refresh->index[first] << PAGE_SHIFT,
			.length = (end - first) * PAGE_SIZE,
			.vec = &refresh->vec[first],
			.done = refresh_run_done,
			.private = region,
			.group = &refresh->group,
		};
		ocm_store_submit(region->store, run);
	}

	while (!ocm_io_group_is_idle(&refresh->group)) {
		left = ocm_deadline_left(region, deadline);
		if (left < 0)
			return left;
		ocm_io_group_wait_timeout(&refresh->group, TASK_KILLABLE,
					  min(left, OCM_WAIT_SLICE));
	}
	return refresh->group.error;
}

static void refresh_merge(struct ocm_refresh *refresh)
{
	struct ocm_region *region = refresh->region;
	unsigned int i;

	for (i = 0; i < refresh->count; i++) {
		struct folio *folio = filemap_lock_folio(region->mapping, refresh->index[i]);

		if (IS_ERR_OR_NULL(folio))
			continue;
		if (folio_test_uptodate(folio))
			ocm_twin_merge(region, folio, refresh->index[i], refresh->vec[i].bv_page);
		folio_unlock(folio);
		folio_put(folio);
	}
}

static int refresh_locked(struct ocm_refresh *refresh, const struct ocm_deadline *deadline)
{
	unsigned int i;
	int err = 0;

	for (i = 0; i < refresh->count && !err; i++)
		err = ocm_cache_wait_io(refresh->region, refresh->index[i], deadline);
	if (!err)
		err = refresh_read(refresh, deadline);
	if (!err)
		refresh_merge(refresh);
	return err;
}

static int refresh_pages(struct ocm_region *region, const pgoff_t *index, unsigned int count)
{
	struct ocm_refresh *refresh = refresh_alloc(region, index, count);
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_range_lock range_lock;
	int err;

	if (!refresh)
		return -ENOMEM;

	err = ocm_lock_range(region, &range_lock, OCM_RANGE_EXCLUSIVE, (u64)index[0] << PAGE_SHIFT,
			     ((u64)index[count - 1] + 1) << PAGE_SHIFT, &deadline);
	if (!err) {
		err = refresh_locked(refresh, &deadline);
		ocm_unlock_range(region, &range_lock);
	}
	ocm_io_group_put(&refresh->group, 0);
	return err;
}

/*
 * Drops the folio at @index if it can. Returns 0, 1 if the folio must be refreshed, or an error.
 * Sets *@next past the folio, or to @index if the folio was replaced meanwhile.
 */
static int acquire_folio(struct ocm_region *region, pgoff_t index, pgoff_t *next)
{
	struct folio *folio = filemap_get_folio(region->mapping, index);
	int ret = 0;

	*next = index + 1;
	if (IS_ERR_OR_NULL(folio))
		return 0;

	if (folio_test_checked(folio)) {
		/* Its read may predate the acquire. Dropping the folio could starve a fault. */
		ret = 1;
	} else if (folio_lock_killable(folio)) {
		ret = -EINTR;
	} else {
		*next = index;
		if (folio->mapping == region->mapping && folio_contains(folio, index)) {
			*next = folio_next_index(folio);
			ret = !ocm_cache_drop(folio);
		}
		folio_unlock(folio);
	}
	folio_put(folio);
	return ret;
}

int ocm_region_acquire(struct ocm_region *region, u64 start, u64 end)
{
	pgoff_t index = start >> PAGE_SHIFT, last = (end - 1) >> PAGE_SHIFT, next;
	pgoff_t kept[REFRESH_PAGES];
	unsigned int count = 0;
	int ret;

	if (!region->named)
		return 0;

	for (; acquire_find_cached(region->mapping, &index, last); index = next) {
		ret = fatal_signal_pending(current) ? -EINTR : acquire_folio(region, index, &next);
		if (ret < 0)
			return ret;

		for (; ret && index < min(next, last + 1); index++) {
			kept[count++] = index;
			if (count == REFRESH_PAGES) {
				int err = refresh_pages(region, kept, count);

				if (err)
					return err;
				count = 0;
			}
		}
		cond_resched();
	}
	return count ? refresh_pages(region, kept, count) : 0;
}

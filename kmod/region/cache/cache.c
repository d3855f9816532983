// SPDX-License-Identifier: GPL-2.0-only
/*
 * The page cache has no operation that can time out, or that leaves mlocked and pinned folios in
 * place with new contents, so this file walks the folios itself. A put or a discard locks its
 * range, waits for the I/O of each folio there, and then changes or removes each one.
 */

#include <linux/cpu.h>
#include <linux/highmem.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>

#include "compat.h"
#include "region/cache/cache.h"
#include "region/cache/fetch.h"
#include "region/core/folio.h"
#include "region/core/range_lock.h"
#include "region/writeback/dirty.h"
#include "region/writeback/flush.h"
#include "region/writeback/twin.h"
#include "region/writeback/writeback.h"

/* A visit to each cached folio that touches the bytes [@start, @end). */
struct ocm_walk {
	struct ocm_region *region;
	u64 start;
	u64 end;
	const struct ocm_deadline *deadline;	/* for visitors that wait */
	const struct iov_iter *from;		/* for cache_copy_in() */
	int error;				/* from cache_prepare_twins() */
};

static int cache_walk(struct ocm_walk *walk, int (*visit)(struct ocm_walk *, struct folio *))
{
	pgoff_t index = walk->start >> PAGE_SHIFT, last = (walk->end - 1) >> PAGE_SHIFT;
	struct folio_batch batch;
	unsigned int i;
	int err = 0;

	folio_batch_init(&batch);
	while (!err && index <= last &&
	       filemap_get_folios(walk->region->mapping, &index, last, &batch)) {
		for (i = 0; i < folio_batch_count(&batch) && !err; i++)
			err = visit(walk, batch.folios[i]);
		folio_batch_release(&batch);
		cond_resched();
	}
	return err;
}

/* Locks a folio, unless it has left the cache. */
static bool cache_lock_folio(struct ocm_walk *walk, struct folio *folio)
{
	folio_lock(folio);
	if (folio->mapping == walk->region->mapping)
		return true;
	folio_unlock(folio);
	return false;
}

/* The part of the folio that lies in the walk's range. */
static size_t cache_overlap(struct ocm_walk *walk, struct folio *folio, size_t *offset)
{
	u64 pos = folio_pos(folio), start = max(pos, walk->start);

	*offset = start - pos;
	return min(pos + folio_size(folio), walk->end) - start;
}

static void cache_remove(struct ocm_region *region, struct folio *folio)
{
	ocm_dirty_forget(region, folio);
	ocm_folio_remove(folio);
}

/* Waits for the I/O that began before the range was locked. No more can start. */
static int cache_wait_io(struct ocm_walk *walk, struct folio *folio)
{
	struct ocm_region *region = walk->region;
	int err = ocm_fetch_wait(region, folio, walk->deadline);

	if (err)
		return err;
	if (folio_lock_killable(folio))
		return -EINTR;
	folio_unlock(folio);
	return ocm_region_wait(region, &region->wait, !folio_test_writeback(folio), walk->deadline);
}

int ocm_cache_wait_io(struct ocm_region *region, pgoff_t index,
		      const struct ocm_deadline *deadline)
{
	struct ocm_walk walk = { .region = region, .deadline = deadline };
	struct folio *folio = filemap_get_folio(region->mapping, index);
	int err;

	if (IS_ERR_OR_NULL(folio))
		return 0;
	err = cache_wait_io(&walk, folio);
	folio_put(folio);
	return err;
}

bool ocm_cache_drop(struct folio *folio)
{
	if (folio_test_dirty(folio) || folio_test_writeback(folio) || ocm_folio_is_mlocked(folio))
		return false;

	ocm_folio_unmap(folio);
	/* Test for pins only after the PTEs are gone. Pairs with the recheck in fast GUP. */
	smp_mb();
	if (folio_maybe_dma_pinned(folio))
		return false;
	ocm_folio_remove(folio);
	return true;
}

/* Locks each folio. Unlike cache_walk(), misses no page whose folio is migrated or split. */
static void cache_walk_locked(struct ocm_walk *walk,
			      void (*visit)(struct ocm_walk *, struct folio *))
{
	pgoff_t index = walk->start >> PAGE_SHIFT, last = (walk->end - 1) >> PAGE_SHIFT;
	struct address_space *mapping = walk->region->mapping;
	struct folio *folio;
	void *entry;

	while (index <= last && (entry = xa_find(&mapping->i_pages, &index, last, XA_PRESENT))) {
		folio = xa_is_value(entry) ? NULL : filemap_lock_folio(mapping, index);
		index++;
		if (!IS_ERR_OR_NULL(folio)) {
			index = folio_next_index(folio);
			visit(walk, folio);
			folio_unlock(folio);
			folio_put(folio);
		}
		cond_resched();
	}
}

/* If the put fails, writeback must send its bytes. So a folio that cannot be dropped gets twins. */
static void cache_prepare_twins(struct ocm_walk *walk, struct folio *folio)
{
	size_t offset, length = cache_overlap(walk, folio, &offset);
	u16 pages = ocm_block_mask(folio->index + PFN_DOWN(offset),
				   PFN_UP(offset + length) - PFN_DOWN(offset));
	struct ocm_wb *wb;

	if (walk->error || !folio_test_uptodate(folio) || ocm_cache_drop(folio))
		return;
	wb = ocm_wb_of_folio(walk->region, folio);
	if (!wb || ocm_dirty_mark(wb, folio, pages) || ocm_twin_prepare(wb, folio, pages))
		walk->error = -ENOMEM;
	ocm_wb_put(wb);
}

static void cache_copy_in(struct ocm_walk *walk, struct folio *folio)
{
	size_t offset, length = cache_overlap(walk, folio, &offset);
	struct iov_iter from = *walk->from;

	if (!folio_test_uptodate(folio))
		return;
	iov_iter_advance(&from, folio_pos(folio) + offset - walk->start);
	ocm_twin_replace(walk->region, folio_pos(folio) + offset, length, &from);
	WARN_ON_ONCE(copy_page_from_iter(folio_page(folio, 0), offset, length, &from) != length);
	flush_dcache_folio(folio);
}

int ocm_cache_update(struct ocm_region *region, u64 start, const struct iov_iter *from,
		     const struct ocm_deadline *deadline)
{
	struct ocm_walk walk = {
		.region = region,
		.start = start,
		.end = start + iov_iter_count(from),
		.deadline = deadline,
		.from = from,
	};
	int err;

	if (mapping_empty(region->mapping))
		return 0;

	/* Do all that can fail first, so that the cache is changed only if the put goes on. */
	err = cache_walk(&walk, cache_wait_io);
	if (!err && region->named) {
		cache_walk_locked(&walk, cache_prepare_twins);
		err = walk.error;
	}
	if (!err)
		cache_walk_locked(&walk, cache_copy_in);
	return err;
}

/*
 * Call this before dropping a folio that is partly lost. Its other pages can take stores without a
 * fault, so the store may not have their bytes. They must not come back as zeros, or as they were.
 */
static void cache_lose_unwritten(struct ocm_region *region, struct folio *folio)
{
	size_t at;

	if (!folio_test_large(folio) || !folio_test_uptodate(folio) ||
	    !ocm_store_loses_single_pages(region->store))
		return;
	ocm_folio_unmap(folio);
	for (at = 0; at < folio_size(folio); at += PAGE_SIZE) {
		u64 pos = folio_pos(folio) + at;
		bool differs;

		if (ocm_store_is_zero(region->store, pos, PAGE_SIZE))
			differs = memchr_inv(folio_address(folio) + at, 0, PAGE_SIZE);
		else
			differs = folio_test_dirty(folio);
		if (differs)
			ocm_store_lose_page(region->store, pos);
	}
}

static void cache_zero(struct ocm_walk *walk, struct folio *folio)
{
	size_t offset, length = cache_overlap(walk, folio, &offset);
	bool lost = ocm_store_is_lost(walk->region->store, folio_pos(folio), folio_size(folio));
	bool keep = folio_test_uptodate(folio) && !lost;

	if (lost && folio_test_uptodate(folio) && length < folio_size(folio)) {
		folio_zero_range(folio, offset, length);
		cache_lose_unwritten(walk->region, folio);
	}

	/* As with anonymous memory, a pipe or a device that has a heap's page keeps the old bytes. */
	if (length == folio_size(folio) && walk->region->member.group) {
		keep = false;
	} else if (keep && length == folio_size(folio) && !ocm_folio_is_mlocked(folio)) {
		ocm_folio_unmap(folio);
		keep = ocm_folio_is_pinned(folio);
	}

	/* A folio that stays keeps its dirty bits: at worst some zeros are written back. */
	if (keep)
		folio_zero_range(folio, offset, length);
	else
		cache_remove(walk->region, folio);
}

/* As cache_zero(), but clears the dirty bits: writing the zeros would take donor memory again. */
static void cache_unreserve(struct ocm_walk *walk, struct folio *folio)
{
	size_t offset, nr = cache_overlap(walk, folio, &offset) >> PAGE_SHIFT;
	pgoff_t first = folio->index + (offset >> PAGE_SHIFT);

	/* The rest must stay mapped, or it would no longer be locked. */
	if (nr < folio_nr_pages(folio) && ocm_folio_is_mlocked(folio)) {
		cache_zero(walk, folio);
		return;
	}
	/* Unmap the whole folio: one dirty PTE could make the clean pages writable. */
	ocm_folio_unmap(folio);
	/* A huge folio keeps its marks. Writeback leaves out its zeros. */
	if (!folio_maybe_dma_pinned(folio) && !ocm_folio_is_huge(folio))
		ocm_dirty_unmark(walk->region, folio, ocm_block_mask(first, nr));
	cache_zero(walk, folio);
}

static int cache_discard(struct ocm_region *region, u64 start, u64 end, bool unreserve)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_walk walk = {
		.region = region,
		.start = start,
		.end = end,
		.deadline = &deadline,
	};
	struct ocm_range_lock range_lock;
	int err;

	err = ocm_lock_range(region, &range_lock, OCM_RANGE_EXCLUSIVE, start, end, &deadline);
	if (err)
		return err;

	err = cache_walk(&walk, cache_wait_io);
	if (!err && unreserve)
		ocm_store_unreserve(region->store, start, end - start);
	else if (!err)
		err = ocm_store_discard(region->store, start, end - start);
	if (!err)
		cache_walk_locked(&walk, unreserve ? cache_unreserve : cache_zero);
	ocm_unlock_range(region, &range_lock);
	return err;
}

int ocm_cache_discard(struct ocm_region *region, u64 start, u64 end)
{
	return cache_discard(region, start, end, false);
}

int ocm_cache_unreserve(struct ocm_region *region, u64 start, u64 end)
{
	return cache_discard(region, start, end, true);
}

static int cache_unmap_if_clean(struct ocm_walk *walk, struct folio *folio)
{
	if (fatal_signal_pending(current))
		return -EINTR;

	/* Wait for read-ahead, since invalidation skips a locked folio. */
	if (ocm_fetch_wait(walk->region, folio, walk->deadline) || !cache_lock_folio(walk, folio))
		return 0;

	if (!folio_test_dirty(folio) && !folio_maybe_dma_pinned(folio) &&
	    !ocm_folio_is_mlocked(folio))
		ocm_folio_unmap(folio);
	folio_unlock(folio);
	return 0;
}

static int cache_drain_lru(void *unused)
{
	ocm_lru_drain();
	return 0;
}

static void cache_drain_all_lrus(void)
{
	unsigned int cpu;

	cpus_read_lock();
	for_each_online_cpu(cpu)
		smp_call_on_cpu(cpu, cache_drain_lru, NULL, false);
	cpus_read_unlock();
}

/* Widens the range to the large folios at its ends, which only go as a whole. */
static void cache_widen_walk(struct ocm_walk *walk, u64 pos)
{
	struct folio *folio = filemap_get_folio(walk->region->mapping, pos >> PAGE_SHIFT);

	if (IS_ERR_OR_NULL(folio))
		return;
	walk->start = min_t(u64, walk->start, folio_pos(folio));
	walk->end = max_t(u64, walk->end, folio_pos(folio) + folio_size(folio));
	folio_put(folio);
}

static int cache_evict_once(struct ocm_walk *walk)
{
	int err = ocm_flush(walk->region, walk->start, walk->end) ?:
		  cache_walk(walk, cache_unmap_if_clean);

	if (!err)
		invalidate_mapping_pages(walk->region->mapping, walk->start >> PAGE_SHIFT,
					 (walk->end - 1) >> PAGE_SHIFT);
	return err;
}

int ocm_cache_evict(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_walk walk = {
		.region = region,
		.start = start,
		.end = end,
		.deadline = &deadline,
	};
	int err;

	cache_widen_walk(&walk, start);
	cache_widen_walk(&walk, end - 1);
	err = cache_evict_once(&walk);
	if (err || !filemap_range_has_page(region->mapping, walk.start, walk.end - 1))
		return err;

	/* What is left may only have been waiting in another CPU's LRU cache. */
	cache_drain_all_lrus();
	return cache_evict_once(&walk);
}

bool ocm_cache_unmap(struct ocm_region *region, u64 start, u64 end)
{
	if (ocm_range_is_mlocked(region->mapping, PFN_DOWN(start), PFN_DOWN(end - start)))
		return false;
	unmap_mapping_range(region->mapping, start, end - start, false);
	return true;
}

static void cache_write_protect(struct ocm_walk *walk, struct folio *folio)
{
	ocm_folio_write_protect(folio);
}

void ocm_cache_write_protect(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_walk walk = { .region = region, .start = start, .end = end };

	cache_walk_locked(&walk, cache_write_protect);
}

void ocm_cache_evict_spans(struct ocm_wb *wb, const struct ocm_span *spans, unsigned int nr)
{
	struct ocm_deadline deadline = { .start = jiffies, .limit = HZ, .strict = true };
	struct ocm_walk walk = { .region = wb->region, .deadline = &deadline };
	struct address_space *mapping = wb->region->mapping;
	const struct ocm_span *span;

	for (span = spans; span < spans + nr; span++)
		if (ocm_cache_unmap(wb->region, PFN_PHYS(span->first),
				    PFN_PHYS(span->first + span->nr)))
			ocm_writeback_range(wb, span->first, span->nr);
	for (span = spans; span < spans + nr; span++) {
		walk.start = PFN_PHYS(span->first);
		walk.end = PFN_PHYS(span->first + span->nr);
		cache_walk(&walk, cache_wait_io);
		/* It may have been locked just before it was unmapped. */
		if (!ocm_range_is_mlocked(mapping, span->first, span->nr))
			invalidate_mapping_pages(mapping, span->first, span->first + span->nr - 1);
	}
}

static void cache_remove_if_lost(struct ocm_walk *walk, struct folio *folio)
{
	folio_wait_writeback(folio);
	/* A discard may have made the range usable again. */
	if (!ocm_store_is_lost(walk->region->store, folio_pos(folio), folio_size(folio)))
		return;
	cache_lose_unwritten(walk->region, folio);
	cache_remove(walk->region, folio);
}

void ocm_cache_drop_lost(struct ocm_region *region)
{
	struct ocm_walk walk = { .region = region };

	while (walk.start < region->length &&
	       ocm_store_next_lost(region->store, &walk.start, &walk.end)) {
		cache_walk_locked(&walk, cache_remove_if_lost);
		walk.start = walk.end;
	}
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Moves bytes directly between a store and local pages, and keeps the region's page cache
 * coherent. A read first flushes the dirty pages in its range. A write locks its range and
 * updates the cached pages in place, which also works for mlocked and pinned ones. An encrypted
 * store takes only whole pages, so a write of part of one goes through the cache.
 */

#include <linux/kthread.h>
#include <linux/memcontrol.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "region/cache/cache.h"
#include "region/cache/inode.h"
#include "region/core/closing.h"
#include "region/monitor/stats.h"
#include "region/writeback/budget.h"
#include "region/writeback/dirty.h"
#include "region/writeback/flush.h"
#include "region/writeback/twin.h"
#include "region/xfer/chunk.h"

#define MAX_PAGES	(OCM_CHUNK_SIZE / PAGE_SIZE + 1)
/* A transfer fails rather than call the OOM killer. */
#define CHUNK_GFP	(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* Shortens a range to what precedes its first lost byte. */
static u32 chunk_trim_lost(struct ocm_region *region, u64 offset, u32 length)
{
	u64 start = offset, end;

	if (!length || !ocm_store_is_lost(region->store, offset, length) ||
	    !ocm_store_next_lost(region->store, &start, &end))
		return length;
	return min_t(u64, length, max(start, offset) - offset);
}

/* Shortens a range so that it is either whole pages, or within one page. */
static u32 chunk_trim_to_pages(u64 offset, u32 length)
{
	if (!PAGE_ALIGNED(offset))
		return min_t(u32, length, PAGE_SIZE - offset_in_page(offset));
	return PAGE_ALIGN_DOWN(length) ?: length;
}

static void chunk_add_pages(struct ocm_chunk *chunk, struct page **pages, unsigned int offset)
{
	struct bio_vec *vec = NULL;
	u32 left, length;

	for (left = chunk->io.length; left; left -= length, pages++, offset = 0) {
		length = min_t(u32, left, PAGE_SIZE - offset);
		if (vec && page_folio(*pages) == page_folio(vec->bv_page) &&
		    page_to_pfn(*pages) == page_to_pfn(pages[-1]) + 1) {
			vec->bv_len += length;
			continue;
		}
		vec = &chunk->vec[chunk->nr_vecs++];
		*vec = (struct bio_vec){ .bv_page = *pages, .bv_len = length, .bv_offset = offset };
	}
}

/* Pins only a block's worth at a time from a region's mapping, where pins use up headroom. */
static int chunk_pin_some(unsigned long addr, int nr, unsigned int flags, struct page **pages)
{
	int first = min_t(int, nr, OCM_BLOCK_PAGES), got;

	got = pin_user_pages_fast(addr, first, flags, pages);
	if (got < first || got == nr || ocm_inode_owns(page_folio(pages[got - 1])))
		return got;
	got = pin_user_pages_fast(addr + first * PAGE_SIZE, nr - first, flags, pages + first);
	return first + max(got, 0);
}

static int chunk_pin_user_pages(struct ocm_request *req, unsigned long addr, int nr, bool may_fault,
				struct page **pages)
{
	unsigned int flags = req->op == OCM_XFER_GET ? FOLL_WRITE : 0;
	int got;

	if (!may_fault)
		flags |= FOLL_NOFAULT;
	if (!req->mm)
		return chunk_pin_some(addr, nr, flags, pages);

	if (!mmget_not_zero(req->mm))
		return -EFAULT;
	kthread_use_mm(req->mm);
	got = chunk_pin_some(addr, nr, flags, pages);
	kthread_unuse_mm(req->mm);
	mmput(req->mm);
	return got;
}

/* Whether the memory maps another part of the range that the request moves. Sets @in_region. */
static bool chunk_overlaps_request(struct ocm_chunk *chunk, struct ocm_region *region)
{
	struct ocm_request *req = chunk->req;
	u64 offset = req->offset + chunk->at;
	unsigned int i;

	for (i = 0; i < chunk->nr_vecs; offset += chunk->vec[i++].bv_len) {
		struct bio_vec *vec = &chunk->vec[i];
		struct folio *folio = page_folio(vec->bv_page);
		u64 pos;

		if (!ocm_inode_owns(folio))
			continue;
		chunk->in_region = true;
		pos = folio_pos(folio) + folio_page_idx(folio, vec->bv_page) * PAGE_SIZE +
		      vec->bv_offset;
		if (READ_ONCE(folio->mapping) == region->mapping && pos != offset &&
		    pos < req->offset + req->length && req->offset < pos + vec->bv_len)
			return true;
	}
	return false;
}

static int chunk_pin(struct ocm_chunk *chunk, struct ocm_region *region, int nr, bool may_fault)
{
	unsigned long addr = chunk->req->addr + chunk->at;
	struct page *pages[MAX_PAGES];
	int got = chunk_pin_user_pages(chunk->req, addr & PAGE_MASK, nr, may_fault, pages);

	if (got <= 0) {
		if (fatal_signal_pending(current))
			return -EINTR;
		if (!may_fault)
			return -EAGAIN;
		return got == -ENOMEM ? -ENOMEM : -EFAULT;
	}

	/* Transfer what was pinned. The next chunk fails at the bad page. */
	if (got < nr)
		chunk->io.length = got * PAGE_SIZE - offset_in_page(addr);
	chunk_add_pages(chunk, pages, offset_in_page(addr));
	return chunk_overlaps_request(chunk, region) ? -EINVAL : 0;
}

/*
 * Allocates the bounce pages of a copy. All of a cgroup's copies share its budget for reading.
 * Each may have one page beyond that, so that none waits for another copy's silent donor.
 */
static int chunk_bounce(struct ocm_chunk *chunk, bool may_wait)
{
	struct ocm_budget *budget = chunk->req->wb->budget;
	long wanted = DIV_ROUND_UP(chunk->io.length, PAGE_SIZE);
	long nr = clamp(ocm_budget_readable(budget), 1L, wanted);
	u32 left = chunk->io.length;
	struct page *page;

	if (nr < wanted && may_wait)
		return -EAGAIN;

	ocm_budget_charge_reading(budget, nr);
	while (chunk->nr_vecs < nr && (page = alloc_page(CHUNK_GFP))) {
		u32 length = min_t(u32, left, PAGE_SIZE);

		chunk->vec[chunk->nr_vecs++] =
			(struct bio_vec){ .bv_page = page, .bv_len = length };
		left -= length;
	}
	if (chunk->nr_vecs < nr)
		ocm_budget_charge_reading(budget, chunk->nr_vecs - nr);
	chunk->io.length -= left;
	if (chunk->nr_vecs)
		return 0;
	return may_wait ? -EAGAIN : -ENOMEM;
}

/* Shortens the chunk to the bytes from @addr that @source has cached, unless there are none. */
static bool chunk_add_cached(struct ocm_chunk *chunk, struct ocm_region *source, u64 addr)
{
	u32 length = 0;

	while (length < chunk->io.length) {
		struct folio *folio = filemap_get_folio(source->mapping, PFN_DOWN(addr + length));
		struct bio_vec *vec = &chunk->vec[chunk->nr_vecs];

		if (IS_ERR_OR_NULL(folio))
			break;
		if (!folio_test_uptodate(folio)) {
			folio_put(folio);
			break;
		}
		vec->bv_page = folio_file_page(folio, PFN_DOWN(addr + length));
		vec->bv_offset = offset_in_page(addr + length);
		vec->bv_len = min_t(u64, chunk->io.length - length,
				    folio_size(folio) - offset_in_folio(folio, addr + length));
		length += vec->bv_len;
		chunk->nr_vecs++;
	}
	if (length)
		chunk->io.length = length;
	return length;
}

/* Ends the chunk before the next cached page, which a read would first have to write back. */
static void chunk_trim_cached(struct ocm_chunk *chunk, struct ocm_region *source, u64 addr)
{
	u32 length = PAGE_SIZE - offset_in_page(addr);

	while (length < chunk->io.length &&
	       !filemap_range_has_page(source->mapping, addr + length, addr + length))
		length += PAGE_SIZE;
	chunk->io.length = min(chunk->io.length, length);
}

static void chunk_add_zeros(struct ocm_chunk *chunk)
{
	while (chunk->nr_vecs < PFN_UP(chunk->io.length))
		chunk->vec[chunk->nr_vecs++] = (struct bio_vec){
			.bv_page = ocm_store_zero_page,
			.bv_len = PAGE_SIZE,
		};
}

struct ocm_chunk *ocm_chunk_alloc(struct ocm_region *region, struct ocm_request *req,
				  bool may_fault, bool may_wait)
{
	u64 offset = req->offset + req->started, addr = req->addr + req->started;
	u32 length = min(req->length - req->started, OCM_CHUNK_SIZE - offset % OCM_CHUNK_SIZE);
	struct ocm_buffer *buffer = req->buffer;
	struct ocm_chunk *chunk;
	int nr, err = 0;

	length = chunk_trim_lost(region, offset, length);
	if (req->source)
		length = chunk_trim_lost(req->source, addr, length);
	if (!length)
		return ERR_PTR(-EIO);
	if (req->op != OCM_XFER_GET && ocm_store_is_encrypted(region->store))
		length = chunk_trim_to_pages(offset, length);

	nr = DIV_ROUND_UP(offset_in_page(addr) + length, PAGE_SIZE);
	chunk = kzalloc(struct_size(chunk, vec, nr), CHUNK_GFP);
	if (!chunk)
		return ERR_PTR(may_wait ? -EAGAIN : -ENOMEM);
	chunk->req = req;
	chunk->at = req->started;
	chunk->io.memcg = get_mem_cgroup_from_mm(NULL);
	chunk->io.length = length;

	if (req->source_is_stable && chunk_add_cached(chunk, req->source, addr)) {
		chunk->memory = OCM_CHUNK_CACHED;
	} else if (req->source) {
		chunk->memory = OCM_CHUNK_BOUNCE;
		if (req->source_is_stable)
			chunk_trim_cached(chunk, req->source, addr);
		err = chunk_bounce(chunk, may_wait);
	} else if (req->zeros) {
		chunk->memory = OCM_CHUNK_ZEROS;
		chunk_add_zeros(chunk);
	} else if (buffer) {
		unsigned long first = (addr >> PAGE_SHIFT) - (buffer->addr >> PAGE_SHIFT);

		chunk->memory = OCM_CHUNK_BUFFER;
		chunk_add_pages(chunk, buffer->pages + first, offset_in_page(addr));
	} else {
		chunk->memory = OCM_CHUNK_PINNED;
		err = chunk_pin(chunk, region, nr, may_fault);
	}
	if (err) {
		ocm_chunk_free(chunk);
		return ERR_PTR(err);
	}
	return chunk;
}

void ocm_chunk_free(struct ocm_chunk *chunk)
{
	struct mem_cgroup *memcg = chunk->io.memcg;
	unsigned int i;

	for (i = 0; i < chunk->nr_vecs; i++) {
		struct bio_vec *vec = &chunk->vec[i];
		unsigned int nr = DIV_ROUND_UP(vec->bv_offset + vec->bv_len, PAGE_SIZE);

		if (chunk->memory == OCM_CHUNK_BOUNCE)
			__free_page(vec->bv_page);
		else if (chunk->memory == OCM_CHUNK_CACHED)
			put_page(vec->bv_page);
		else if (chunk->memory == OCM_CHUNK_PINNED)
			unpin_user_page_range_dirty_lock(vec->bv_page, nr,
							 chunk->req->op == OCM_XFER_GET);
	}
	if (chunk->memory == OCM_CHUNK_BOUNCE)
		ocm_budget_charge_reading(chunk->req->wb->budget, -(long)chunk->nr_vecs);
	kfree(chunk);
	mem_cgroup_put(memcg);
}

static void chunk_io_done(struct ocm_io *io)
{
	struct ocm_chunk *chunk = container_of(io, struct ocm_chunk, io);
	struct ocm_region *region = chunk->region;
	bool write = io->kind == OCM_IO_WRITE;

	ocm_count_io(region, io);
	/* The cache has the new bytes and cannot undo them, so leave them to writeback. */
	if (write && io->error)
		ocm_dirty_range(region, io->offset >> PAGE_SHIFT,
				(io->offset + io->length - 1) >> PAGE_SHIFT);
	if (write && !io->error && region->named)
		ocm_twin_sent(region, io->offset, io->length);
	if (write)
		ocm_unlock_range(region, &chunk->range_lock);
	chunk->completed(chunk);
	ocm_region_unhold(region);
}

static void chunk_submit_io(struct ocm_chunk *chunk, struct ocm_region *region, u64 offset,
			    enum ocm_io_kind kind)
{
	chunk->io = (struct ocm_io){
		.kind = kind,
		.offset = offset,
		.length = chunk->io.length,
		.memcg = chunk->io.memcg,
		.vec = chunk->vec,
		.done = chunk_io_done,
	};
	chunk->region = region;
	ocm_region_hold(region);
	ocm_store_submit(region->store, &chunk->io);
}

int ocm_chunk_read(struct ocm_chunk *chunk, struct ocm_region *region, u64 offset, bool urgent)
{
	int err = 0;

	if (!mapping_empty(region->mapping))
		err = ocm_flush(region, offset, offset + chunk->io.length);
	if (!err)
		chunk_submit_io(chunk, region, offset, urgent ? OCM_IO_DEMAND : OCM_IO_READ);
	return err;
}

/*
 * A failed write leaves the cached pages dirty, and with the donors full they would stay dirty.
 * So reserve the donors' memory first. One offset is enough: a chunk lies in one extent.
 */
static int chunk_reserve(struct ocm_chunk *chunk, struct ocm_region *region, u64 offset,
			 const struct ocm_deadline *deadline)
{
	int err;

	if (!ocm_store_prepare(region->store, offset, false) ||
	    !filemap_range_has_page(region->mapping, offset, offset + chunk->io.length - 1))
		return 0;
	err = ocm_region_prepare(region, offset, deadline);
	return err == -ENOMEM || err == -EDQUOT ? -ENOSPC : err;
}

/* If the write fails the page stays dirty, so the bytes beside the chunk's are never at risk. */
static int chunk_write_through_cache(struct ocm_chunk *chunk, struct ocm_region *region, u64 offset,
				     struct iov_iter *from)
{
	struct mem_cgroup *old = set_active_memcg(chunk->io.memcg);
	loff_t end = offset;
	int err;

	err = region->store_in_cache(region, &end, from) ?: ocm_flush(region, offset, end);
	set_active_memcg(old);
	if (err == -EIO && ocm_store_is_silent(region->store, offset, chunk->io.length))
		return -ETIMEDOUT;
	if (err)
		return err;
	chunk->io.kind = OCM_IO_WRITE;
	chunk->completed(chunk);
	return 0;
}

int ocm_chunk_write(struct ocm_chunk *chunk, struct ocm_region *region, u64 offset)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct iov_iter from;
	int err;

	iov_iter_bvec(&from, WRITE, chunk->vec, chunk->nr_vecs, chunk->io.length);
	if (ocm_store_is_encrypted(region->store) && !PAGE_ALIGNED(offset | chunk->io.length))
		return chunk_write_through_cache(chunk, region, offset, &from);

	err = ocm_lock_range(region, &chunk->range_lock, OCM_RANGE_EXCLUSIVE, offset,
			     offset + chunk->io.length, &deadline);
	if (err)
		return err;

	err = chunk_reserve(chunk, region, offset, &deadline) ?:
	      ocm_cache_update(region, offset, &from, &deadline);
	if (err)
		ocm_unlock_range(region, &chunk->range_lock);
	else
		chunk_submit_io(chunk, region, offset, OCM_IO_WRITE);
	return err;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes dirty blocks to the store. A block has one write at a time, so writes of one page
 * cannot overtake each other. A page may be modified during its write: that marks it again, and
 * the next write replaces any torn data. A private region sends whole pages, and a named region
 * only a diff.
 */

#include <linux/slab.h>

#include "region/core/folio.h"
#include "region/core/range_lock.h"
#include "region/monitor/stats.h"
#include "region/writeback/diff.h"
#include "region/writeback/twin.h"
#include "region/writeback/writeback.h"
#include "trace.h"

#define BATCH_PAGES	((long)(SZ_256K >> PAGE_SHIFT))
#define BATCH_BLOCKS	64
#define RETRY_PAUSE	(HZ / 10)
#define WRITE_GFP	(GFP_NOIO | __GFP_NORETRY | __GFP_NOWARN)
#define MAX_RUNS	DIV_ROUND_UP(OCM_BLOCK_PAGES, 2)

/*
 * The write of one block, or of the blocks of one huge folio. It holds the region, and owns its
 * blocks through block->syncing.
 */
struct ocm_write {
	struct ocm_wb *wb;
	unsigned long nr;			/* the first block */
	unsigned long owned;			/* bit N is set if it owns block @nr + N */
	struct list_head link;			/* in wb->active_writes, or empty */
	u8 reason;				/* an enum ocm_write_reason */
	u8 partial:1;				/* some dirty folio was skipped */
	u8 huge:1;
	u8 has_many_runs:1;
	u8 sent:1;				/* it has submitted some I/O */
	u8 nr_folios;
	u16 pages;				/* under writeback */
	u16 twins;				/* pages whose entry in @vec is a twin */
	struct ocm_io_group group;
	struct folio *folios[OCM_BLOCK_PAGES];	/* no references: writeback keeps them in place */
	struct bio_vec vec[OCM_BLOCK_PAGES];	/* by page in the block */
	union {
		struct ocm_io runs[MAX_RUNS];	/* one for each run of pages in block->writing */
		struct ocm_io *many_runs;	/* if those are too few */
		struct ocm_diff *diff;		/* a named region's I/Os */
	};
};

/* One is allocated for each block that is written, often under memory pressure. */
static_assert(sizeof(struct ocm_write) <= SZ_1K);

static struct ocm_block *write_block(struct ocm_write *write, unsigned int i)
{
	return xa_load(&write->wb->blocks, write->nr + i);
}

static void write_back_off(struct ocm_wb *wb, int error)
{
	if (!wb->failing || wb->no_space)
		WRITE_ONCE(wb->failing_since, jiffies);
	WRITE_ONCE(wb->no_space, error == -ENOSPC);
	WRITE_ONCE(wb->retry_at, jiffies + RETRY_PAUSE);
	WRITE_ONCE(wb->failing, true);
}

static void write_deactivate(struct ocm_write *write)
{
	struct ocm_wb *wb = write->wb;

	lockdep_assert_held(&wb->blocks.xa_lock);
	if (list_empty(&write->link))
		return;
	list_del_init(&write->link);
	WRITE_ONCE(wb->active, wb->active - write->pages);
}

static bool write_is_stuck(struct ocm_write *write)
{
	return ocm_store_is_silent(write->wb->region->store, (u64)write->nr << OCM_BLOCK_SHIFT,
				   PAGE_SIZE);
}

long ocm_writeback_active(struct ocm_wb *wb)
{
	struct ocm_write *write, *next;

	xa_lock_bh(&wb->blocks);
	list_for_each_entry_safe(write, next, &wb->active_writes, link) {
		if (!write_is_stuck(write))
			break;
		write_deactivate(write);
	}
	xa_unlock_bh(&wb->blocks);
	return READ_ONCE(wb->active);
}

static void write_end_block(struct ocm_write *write, struct ocm_block *block, int error)
{
	struct ocm_wb *wb = write->wb;

	block->no_space = error == -ENOSPC;
	if (error || write->partial)
		block->modified_seq = block->writing_seq;
	if (error) {
		block->timed_out = error == -ETIMEDOUT;
		WRITE_ONCE(wb->timeouts, wb->timeouts + block->timed_out);
		write_back_off(wb, error);
		/* A store to a dirty huge folio marks nothing, so its holes are marked again. */
		ocm_block_set(wb, block,
			      block->modified | (write->huge ? block->writeback : block->writing),
			      block->dirty | block->writeback, 0, 0);
	} else if (block->writeback) {
		block->timed_out = false;
		/* A write of nothing but holes, or of an empty diff, says nothing of the donors. */
		if (write->sent)
			WRITE_ONCE(wb->failing, false);
		WRITE_ONCE(wb->written, wb->written + hweight16(block->writeback));
		ocm_block_set(wb, block, block->modified, block->dirty, 0, 0);
	}
	block->syncing = false;
	ocm_block_requeue(wb, block);
}

static void write_complete(struct ocm_io_group *group)
{
	struct ocm_write *write = container_of(group, struct ocm_write, group);
	struct ocm_wb *wb = write->wb;
	struct ocm_region *region = wb->region;
	int error = group->error;
	unsigned int i;

	/* After a failure the folios are dirty again, and the bytes are still unsent. */
	if (write->twins && !error)
		ocm_twin_written(region, write->nr, write->twins);

	xa_lock_bh(&wb->blocks);
	write_deactivate(write);
	for (i = 0; i < write->nr_folios; i++) {
		if (error)
			folio_set_dirty(write->folios[i]);
		folio_end_writeback(write->folios[i]);
	}
	for_each_set_bit(i, &write->owned, OCM_HUGE_BLOCKS)
		write_end_block(write, write_block(write, i), error);
	WRITE_ONCE(wb->completions, wb->completions + 1);
	xa_unlock_bh(&wb->blocks);

	/* The pages may have entered the cache just as their range was lost. */
	if (error == -EIO)
		queue_work(ocm_region_wq, &region->health_work);
	if (region->named)
		kfree(write->diff);
	else if (write->has_many_runs)
		kfree(write->many_runs);
	kfree(write);
	ocm_wake(&region->wait);
	ocm_region_unhold(region);
}

static void write_io_done(struct ocm_io *io)
{
	struct ocm_region *region = io->private;

	trace_ocm_writeback(region->id, io->offset, io->length, io->error);
	ocm_count_io(region, io);
	/* Drop what a device wrote after a named region's last writable handle was closed. */
	if (io->error == -EACCES && !atomic_read(&region->writers))
		io->error = 0;
}

static void write_submit_io(struct ocm_write *write, struct ocm_io *io)
{
	struct ocm_region *region = write->wb->region;

	write->sent = true;
	io->done = write_io_done;
	io->private = region;
	io->group = &write->group;
	ocm_store_submit(region->store, io);
}

/*
 * Returns the pages of a write-protected folio, in @block, that are zeros both locally and in a
 * thin store. They may be marked only because they shared a folio with a modified page, and
 * writing them would allocate memory on donors.
 */
static u16 write_find_holes(struct ocm_region *region, struct folio *folio, struct ocm_block *block)
{
	unsigned long pages = ocm_folio_mask(folio);
	unsigned int i;
	u16 holes = 0;

	if (!ocm_store_is_thin(region->store))
		return 0;
	for_each_set_bit(i, &pages, OCM_BLOCK_PAGES) {
		pgoff_t index = (block->nr << OCM_BLOCK_ORDER) + i;

		if (!memchr_inv(page_address(folio_file_page(folio, index)), 0, PAGE_SIZE) &&
		    ocm_store_is_zero(region->store, (u64)index << PAGE_SHIFT, PAGE_SIZE))
			holes |= BIT(i);
	}
	return holes;
}

/* Blocks are claimed before their folio is locked, so it may have changed since. */
static bool write_owns_folio(struct ocm_write *write, struct folio *folio)
{
	unsigned int i;

	if (ocm_folio_is_huge(folio) != write->huge)
		return false;
	for (i = 0; write->huge && i < OCM_HUGE_BLOCKS; i++)
		if (!test_bit(i, &write->owned) && write_block(write, i))
			return false;
	return true;
}

/* Moves the folio's marks in @block to writeback. Those in @keep also stay. */
static void write_move_marks(struct ocm_write *write, struct ocm_block *block, struct folio *folio,
			     u16 keep)
{
	struct ocm_wb *wb = write->wb;
	u16 mask = ocm_folio_mask(folio), holes = write_find_holes(wb->region, folio, block);

	xa_lock_bh(&wb->blocks);
	ocm_block_set(wb, block, block->modified & keep, block->dirty & keep,
		      block->writing | (block->modified & mask & ~holes),
		      block->writeback | mask);
	xa_unlock_bh(&wb->blocks);
	write->pages += hweight16(mask);
}

/* Moves a locked folio from dirty to writeback. Returns false if it must be left for later. */
static bool write_add_folio(struct ocm_write *write, struct ocm_block *block, struct folio *folio)
{
	struct ocm_wb *wb = write->wb;
	u16 mask = ocm_folio_mask(folio), keep;
	unsigned int i, first = __ffs(mask);

	if (!write_owns_folio(write, folio))
		return false;
	/* Marks change only under the folio's lock. */
	if (!(READ_ONCE(block->dirty) & mask))
		return !write->huge;
	if (!folio_test_uptodate(folio) || folio_test_writeback(folio))
		return false;
	if (write->reason != OCM_WRITE_RANGE_LOCKED && ocm_folio_range_locked(wb->region, folio))
		return false;
	/* A tagged folio has modified pages that are not marked yet. */
	if (mapping_tagged(folio->mapping, PAGECACHE_TAG_DIRTY) &&
	    xa_get_mark(&folio->mapping->i_pages, folio->index, PAGECACHE_TAG_DIRTY))
		return false;
	if (write->reason == OCM_WRITE_BACKGROUND && folio_maybe_dma_pinned(folio))
		return false;

	ocm_folio_write_protect(folio);
	keep = ocm_folio_is_pinned(folio) ? U16_MAX : ~mask;
	if (keep & mask && write->reason == OCM_WRITE_BACKGROUND)
		return false;

	for_each_set_bit(i, &write->owned, OCM_HUGE_BLOCKS)
		write_move_marks(write, write_block(write, i), folio, keep);

	folio_start_writeback(folio);
	if (!(keep & mask) && !ocm_dirty_in_other_wb(wb, folio))
		folio_clear_dirty(folio);
	/* These pages were chosen as the last to be needed, so let reclaim free them first. */
	if (write->reason == OCM_WRITE_BACKGROUND)
		folio_set_reclaim(folio);

	write->folios[write->nr_folios++] = folio;
	for (i = 0; i < hweight16(mask); i++)
		write->vec[first + i] = (struct bio_vec){
			.bv_page = folio_page(folio, i),
			.bv_len = PAGE_SIZE,
		};
	if (wb->region->named)
		write->twins |= ocm_twin_collect(wb->region, folio, keep & mask, write->vec);
	return true;
}

/* Marks must not outlive a folio that the kernel removed, or a flush would never end. */
static void write_clear_absent(struct ocm_wb *wb, struct ocm_block *block, pgoff_t index)
{
	u16 keep = ~ocm_block_mask(index, 1);
	void *entry;

	xa_lock_bh(&wb->blocks);
	entry = xa_load(&wb->region->mapping->i_pages, index);
	if (!entry || xa_is_value(entry))
		ocm_block_set(wb, block, block->modified & keep, block->dirty & keep,
			      block->writing, block->writeback);
	xa_unlock_bh(&wb->blocks);
}

static void write_add_folios(struct ocm_write *write, struct ocm_block *block, unsigned long todo)
{
	struct address_space *mapping = write->wb->region->mapping;
	pgoff_t base = block->nr << OCM_BLOCK_ORDER;

	while (todo) {
		pgoff_t index = base + __ffs(todo);
		struct folio *folio = filemap_get_folio(mapping, index);

		if (IS_ERR_OR_NULL(folio)) {
			write_clear_absent(write->wb, block, index);
			write->partial |= write->huge;
			todo &= todo - 1;
			continue;
		}

		/* The lock's holder may be waiting for the writeback of an earlier folio. */
		if (folio_trylock(folio)) {
			if (folio->mapping != mapping || !write_add_folio(write, block, folio))
				write->partial = true;
			folio_unlock(folio);
		} else {
			write->partial = true;
		}
		todo &= ~(unsigned long)ocm_folio_mask(folio);
		folio_put(folio);
	}
}

static void write_submit_huge(struct ocm_write *write, bool plugged)
{
	DECLARE_BITMAP(pages, OCM_HUGE_PAGES) = {};
	unsigned int first, end, i, left = 0;
	struct ocm_io *run;

	for_each_set_bit(i, &write->owned, OCM_HUGE_BLOCKS) {
		unsigned long writing = write_block(write, i)->writing;

		first = i * OCM_BLOCK_PAGES;
		pages[BIT_WORD(first)] |= writing << first % BITS_PER_LONG;
	}

	for_each_set_bitrange(first, end, pages, OCM_HUGE_PAGES)
		left++;
	if (left > MAX_RUNS)
		write->many_runs = kmalloc_array(left, sizeof(*run), WRITE_GFP);
	write->has_many_runs = left > MAX_RUNS && write->many_runs;
	run = write->has_many_runs ? write->many_runs : write->runs;
	if (!write->has_many_runs)
		left = MAX_RUNS;

	write->vec->bv_len = OCM_HUGE_SIZE;
	for_each_set_bitrange(first, end, pages, OCM_HUGE_PAGES) {
		/* Without memory for more, the last I/O takes in holes. They are in its extent. */
		if (!--left)
			end = find_last_bit(pages, OCM_HUGE_PAGES) + 1;
		*run = (struct ocm_io){
			.kind = OCM_IO_WRITE,
			.offset = ((u64)write->nr << OCM_BLOCK_SHIFT) + first * PAGE_SIZE,
			.length = (end - first) * PAGE_SIZE,
			.skip = first * PAGE_SIZE,
			.plugged = plugged,
			.vec = write->vec,
		};
		write_submit_io(write, run++);
	}
}

static void write_submit_runs(struct ocm_write *write, unsigned long pages, bool plugged)
{
	struct ocm_io *run = write->runs;
	unsigned int first, end, i;

	for_each_set_bitrange(first, end, &pages, OCM_BLOCK_PAGES) {
		struct bio_vec *last = &write->vec[first];

		/* The pages of one folio make one entry. */
		for (i = first + 1; i < end; i++) {
			if (page_folio(write->vec[i].bv_page) == page_folio(last->bv_page))
				last->bv_len += PAGE_SIZE;
			else
				*++last = write->vec[i];
		}

		*run = (struct ocm_io){
			.kind = OCM_IO_WRITE,
			.offset = ((u64)write->nr << OCM_BLOCK_SHIFT) + first * PAGE_SIZE,
			.length = (end - first) * PAGE_SIZE,
			.plugged = plugged,
			.vec = &write->vec[first],
		};
		write_submit_io(write, run++);
	}
}

static int write_submit_diff(struct ocm_write *write)
{
	unsigned int i;

	write->diff = ocm_diff_create(write->nr, write->twins, write->vec);
	if (!write->diff)
		return -ENOMEM;
	for (i = 0; i < write->diff->nr_ios; i++)
		write_submit_io(write, &write->diff->ios[i]);
	return 0;
}

/* Takes @block, and any others of its huge folio, unless a write owns one of them already. */
static bool write_claim(struct ocm_write *write, struct ocm_block *block)
{
	struct ocm_wb *wb = write->wb;
	unsigned int i;

	write->huge = ocm_index_is_huge(wb->region, block->nr << OCM_BLOCK_ORDER);
	write->nr = write->huge ? round_down(block->nr, OCM_HUGE_BLOCKS) : block->nr;
	write->owned = 0;
	for (i = 0; i < (write->huge ? OCM_HUGE_BLOCKS : 1); i++) {
		block = write_block(write, i);
		if (block && block->syncing)
			return false;
		if (block)
			__set_bit(i, &write->owned);
	}

	for_each_set_bit(i, &write->owned, OCM_HUGE_BLOCKS) {
		block = write_block(write, i);
		block->syncing = true;
		block->writing_seq = block->modified_seq;
		block->modified_seq = atomic64_read(&wb->region->flush_seq);
		ocm_block_requeue(wb, block);
	}
	return true;
}

/* As ocm_writeback_block(). Writes the oldest block if @nr is ULONG_MAX. */
static long write_start(struct ocm_wb *wb, unsigned long nr, enum ocm_write_reason reason,
			bool plugged)
{
	struct ocm_write *write = kmalloc(sizeof(*write), WRITE_GFP);
	struct ocm_block *block;
	int err = 0;
	long pages;
	u16 dirty;

	xa_lock_bh(&wb->blocks);
	if (!write) {
		write_back_off(wb, -ENOMEM);
		xa_unlock_bh(&wb->blocks);
		return -ENOMEM;
	}
	if (nr == ULONG_MAX)
		block = list_first_entry_or_null(&wb->queue, struct ocm_block, link);
	else
		block = xa_load(&wb->blocks, nr);
	write->wb = wb;
	if (!block || !write_claim(write, block)) {
		xa_unlock_bh(&wb->blocks);
		kfree(write);
		return -ENOENT;
	}
	dirty = block->dirty;
	xa_unlock_bh(&wb->blocks);

	ocm_region_hold(wb->region);
	write->reason = reason;
	write->partial = false;
	write->twins = 0;
	write->diff = NULL;
	write->has_many_runs = false;
	write->sent = false;
	write->nr_folios = 0;
	write->pages = 0;
	ocm_io_group_init(&write->group, write_complete);

	write_add_folios(write, block, dirty);
	pages = write->pages;
	xa_lock_bh(&wb->blocks);
	list_add_tail(&write->link, &wb->active_writes);
	WRITE_ONCE(wb->active, wb->active + pages);
	xa_unlock_bh(&wb->blocks);
	if (write->huge)
		write_submit_huge(write, plugged);
	else if (!wb->region->named)
		write_submit_runs(write, block->writing, plugged);
	else if (write->twins)
		err = write_submit_diff(write);
	ocm_io_group_put(&write->group, err);
	return pages;
}

long ocm_writeback_block(struct ocm_wb *wb, unsigned long nr, enum ocm_write_reason reason)
{
	struct blk_plug plug;
	long pages = write_start(wb, nr, reason, ocm_start_plug(&plug));

	blk_finish_plug(&plug);
	return pages;
}

void ocm_writeback_range(struct ocm_wb *wb, pgoff_t first, unsigned long nr)
{
	struct ocm_block *block;
	struct blk_plug plug;
	bool plugged = ocm_start_plug(&plug);
	unsigned long index;

	xa_for_each_range(&wb->blocks, index, block, first >> OCM_BLOCK_ORDER,
			  (first + nr - 1) >> OCM_BLOCK_ORDER)
		if (!READ_ONCE(wb->failing))
			write_start(wb, index, OCM_WRITE_BACKGROUND, plugged);
	blk_finish_plug(&plug);
}

/* Finds the newest block with @skip pages queued after it. */
static bool write_find_recent(struct ocm_wb *wb, long skip, unsigned long *nr)
{
	struct ocm_block *block;

	xa_lock_bh(&wb->blocks);
	list_for_each_entry_reverse(block, &wb->queue, link) {
		*nr = block->nr;
		skip -= OCM_BLOCK_PAGES;
		if (skip < 0)
			break;
	}
	xa_unlock_bh(&wb->blocks);
	return skip < 0;
}

static long write_batch(struct ocm_wb *wb, long window, bool recent)
{
	long batch = min(window / 2, BATCH_PAGES), started = 0;
	struct blk_plug plug;
	bool plugged = ocm_start_plug(&plug);
	unsigned int i;

	for (i = 0; i < BATCH_BLOCKS && started < batch; i++) {
		unsigned long nr = ULONG_MAX;
		long pages;

		/* The very newest blocks are still being stored to. */
		if (!ocm_wb_can_write(wb, window) ||
		    (recent && !write_find_recent(wb, window + 2 * OCM_HUGE_PAGES, &nr)))
			break;
		pages = write_start(wb, nr, OCM_WRITE_BACKGROUND, plugged);
		if (pages < 0)
			break;
		started += pages;
	}
	blk_finish_plug(&plug);
	return started;
}

long ocm_writeback_oldest(struct ocm_wb *wb, long window)
{
	return write_batch(wb, window, false);
}

long ocm_writeback_recent(struct ocm_wb *wb, long window)
{
	return write_batch(wb, window, true);
}

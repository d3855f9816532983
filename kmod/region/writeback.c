// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes dirty blocks to the store. A block has one write at a time, so writes
 * of one page cannot overtake each other. Stores go on during a write: they
 * mark their page again, and the next write repairs whatever this one tore.
 */

#include <linux/rmap.h>
#include <linux/slab.h>

#include "region/budget.h"
#include "region/fence.h"
#include "region/writeback.h"

#define BATCH_PAGES	((long)(SZ_256K >> PAGE_SHIFT))
#define BATCH_BLOCKS	64
#define FLUSH_WINDOW	((long)(SZ_4M >> PAGE_SHIFT))
#define RETRY_PAUSE	(HZ / 10)
#define MAX_RUNS	DIV_ROUND_UP(OCM_BLOCK_PAGES, 2)

enum write_reason {
	WRITE_TO_CLEAN,		/* pinned folios are left alone */
	WRITE_TO_FLUSH,
	WRITE_PAST_FENCES,	/* a flush that holds OCM_FENCE_PASS */
};

struct ocm_write_run {
	struct ocm_io io;
	struct ocm_write *write;
};

/**
 * struct ocm_write - the write of one block
 * @account: its account
 * @block: claimed
 * @link: in the account's writes
 * @reason: why it is written
 * @partial: some dirty folio was left out
 * @error: from any run
 * @pending: runs in flight, and one for the submitter
 * @nr_folios: entries in @folios
 * @folios: under writeback, which keeps them in place without a reference
 * @vec: by page in the block
 * @runs: one for each run of dirty pages
 */
struct ocm_write {
	struct ocm_account *account;
	struct ocm_block *block;
	struct list_head link;
	enum write_reason reason;
	bool partial;
	int error;
	atomic_t pending;
	unsigned int nr_folios;
	struct folio *folios[OCM_BLOCK_PAGES];
	struct bio_vec vec[OCM_BLOCK_PAGES];
	struct ocm_write_run runs[MAX_RUNS];
};

static void account_back_off(struct ocm_account *account)
{
	WRITE_ONCE(account->retry_at, jiffies + RETRY_PAUSE);
	WRITE_ONCE(account->failing, true);
}

static void write_unlist(struct ocm_write *write)
{
	struct ocm_account *account = write->account;

	lockdep_assert_held(&account->blocks.xa_lock);
	if (list_empty(&write->link))
		return;
	list_del_init(&write->link);
	WRITE_ONCE(account->moving, account->moving - hweight16(write->block->flying));
}

static bool write_is_stuck(struct ocm_write *write)
{
	return ocm_store_is_silent(write->account->region->store,
				   (u64)write->block->nr << OCM_BLOCK_SHIFT, PAGE_SIZE);
}

long ocm_writeback_moving(struct ocm_account *account)
{
	struct ocm_write *write, *next;

	xa_lock_bh(&account->blocks);
	list_for_each_entry_safe(write, next, &account->writes, link) {
		if (!write_is_stuck(write))
			break;
		write_unlist(write);
	}
	xa_unlock_bh(&account->blocks);
	return READ_ONCE(account->moving);
}

static void write_put(struct ocm_write *write)
{
	struct ocm_account *account = write->account;
	struct ocm_region *region = account->region;
	struct ocm_block *block = write->block;
	unsigned int i;

	if (!atomic_dec_and_test(&write->pending))
		return;

	xa_lock_bh(&account->blocks);
	write_unlist(write);
	for (i = 0; i < write->nr_folios; i++) {
		if (write->error)
			folio_set_dirty(write->folios[i]);
		folio_end_writeback(write->folios[i]);
	}
	if (write->error || write->partial)
		block->dirty_since = block->writing_since;
	if (write->error) {
		block->timed_out = write->error == -ETIMEDOUT;
		WRITE_ONCE(account->timeouts, account->timeouts + block->timed_out);
		account_back_off(account);
		ocm_block_set(account, block, block->dirty | block->writing,
			      block->held | block->flying, 0, 0);
	} else if (block->flying) {
		block->timed_out = false;
		WRITE_ONCE(account->failing, false);
		WRITE_ONCE(account->cleaned, account->cleaned + hweight16(block->flying));
		ocm_block_set(account, block, block->dirty, block->held, 0, 0);
	}
	block->claimed = false;
	ocm_block_settle(account, block);
	WRITE_ONCE(account->landings, account->landings + 1);
	xa_unlock_bh(&account->blocks);

	/* The pages may have entered the cache just as their range was lost. */
	if (write->error == -EIO)
		queue_work(ocm_region_wq, &region->health_work);
	kfree(write);
	ocm_wake(&region->wait);
	ocm_region_unhold(region);
}

static void write_run_done(struct ocm_io *io)
{
	struct ocm_write *write = container_of(io, struct ocm_write_run, io)->write;
	struct ocm_region *region = write->account->region;

	if (io->error) {
		WRITE_ONCE(write->error, io->error);
	} else {
		atomic64_add(io->length, &region->written);
		ocm_region_progress(region);
	}
	write_put(write);
}

/* Moves a locked folio from dirty to writeback. Returns false if it must wait. */
static bool write_take_folio(struct ocm_write *write, struct folio *folio)
{
	struct ocm_account *account = write->account;
	struct ocm_block *block = write->block;
	u16 mask = ocm_folio_mask(folio), keep;
	unsigned int i, first = __ffs(mask);

	/* Marks change only under the folio's lock. */
	if (!(READ_ONCE(block->held) & mask))
		return true;
	if (!folio_test_uptodate(folio) || folio_test_writeback(folio))
		return false;
	if (write->reason != WRITE_PAST_FENCES && ocm_fenced(account->region, folio))
		return false;
	/* It has dirty pages that are not marked yet. */
	if (mapping_tagged(folio->mapping, PAGECACHE_TAG_DIRTY) &&
	    xa_get_mark(&folio->mapping->i_pages, folio->index, PAGECACHE_TAG_DIRTY))
		return false;
	if (write->reason == WRITE_TO_CLEAN && folio_maybe_dma_pinned(folio))
		return false;

	folio_mkclean(folio);
	keep = ocm_folio_is_pinned(folio) ? U16_MAX : ~mask;
	if (keep & mask && write->reason == WRITE_TO_CLEAN)
		return false;

	xa_lock_bh(&account->blocks);
	ocm_block_set(account, block, block->dirty & keep, block->held & keep,
		      block->writing | (block->dirty & mask), block->flying | mask);
	xa_unlock_bh(&account->blocks);

	folio_start_writeback(folio);
	if (!(keep & mask))
		folio_clear_dirty(folio);
	/* It is our oldest, so let reclaim have it first. */
	if (write->reason == WRITE_TO_CLEAN)
		folio_set_reclaim(folio);

	write->folios[write->nr_folios++] = folio;
	for (i = 0; i < folio_nr_pages(folio); i++)
		write->vec[first + i] = (struct bio_vec){
			.bv_page = folio_page(folio, i),
			.bv_len = PAGE_SIZE,
		};
	return true;
}

/* A folio that changed its cgroup can be cleaned through another account. */
static void write_drop_absent(struct ocm_write *write, pgoff_t index)
{
	struct ocm_account *account = write->account;
	struct ocm_block *block = write->block;
	u16 keep = ~ocm_block_mask(index, 1);
	void *entry;

	xa_lock_bh(&account->blocks);
	entry = xa_load(&account->region->mapping->i_pages, index);
	if (!entry || xa_is_value(entry))
		ocm_block_set(account, block, block->dirty & keep, block->held & keep,
			      block->writing, block->flying);
	xa_unlock_bh(&account->blocks);
}

static void write_take_folios(struct ocm_write *write, unsigned long todo)
{
	struct address_space *mapping = write->account->region->mapping;
	pgoff_t base = write->block->nr << OCM_BLOCK_ORDER;

	while (todo) {
		pgoff_t index = base + __ffs(todo);
		struct folio *folio = filemap_get_folio(mapping, index);

		if (IS_ERR_OR_NULL(folio)) {
			write_drop_absent(write, index);
			todo &= todo - 1;
			continue;
		}

		/* Whoever holds the lock may be waiting for what we have taken. */
		if (folio_trylock(folio)) {
			if (folio->mapping != mapping || !write_take_folio(write, folio))
				write->partial = true;
			folio_unlock(folio);
		} else {
			write->partial = true;
		}
		todo &= ~(unsigned long)ocm_folio_mask(folio);
		folio_put(folio);
	}
}

static void write_submit(struct ocm_write *write)
{
	struct ocm_region *region = write->account->region;
	unsigned long pages = write->block->writing;
	struct ocm_write_run *run = write->runs;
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

		run->write = write;
		run->io = (struct ocm_io){
			.kind = OCM_IO_WRITE,
			.offset = ((u64)write->block->nr << OCM_BLOCK_SHIFT) + first * PAGE_SIZE,
			.length = (end - first) * PAGE_SIZE,
			.vec = &write->vec[first],
			.done = write_run_done,
		};
		atomic_inc(&write->pending);
		ocm_store_submit(region->store, &run->io);
		run++;
	}
}

/*
 * Writes block @nr, or the oldest if that is ULONG_MAX. Returns the pages put
 * under writeback, -ENOENT if there is no such block to claim, or -ENOMEM.
 */
static long write_block(struct ocm_account *account, unsigned long nr, enum write_reason reason)
{
	struct ocm_write *write = kmalloc(sizeof(*write), GFP_NOIO | __GFP_NORETRY | __GFP_NOWARN);
	struct ocm_block *block;
	long pages;
	u16 held;

	xa_lock_bh(&account->blocks);
	if (!write) {
		account_back_off(account);
		xa_unlock_bh(&account->blocks);
		return -ENOMEM;
	}
	if (nr == ULONG_MAX)
		block = list_first_entry_or_null(&account->queue, struct ocm_block, link);
	else
		block = xa_load(&account->blocks, nr);
	if (!block || block->claimed) {
		xa_unlock_bh(&account->blocks);
		kfree(write);
		return -ENOENT;
	}
	block->claimed = true;
	block->writing_since = block->dirty_since;
	block->dirty_since = atomic64_read(&account->region->epoch);
	held = block->held;
	ocm_block_settle(account, block);
	xa_unlock_bh(&account->blocks);

	ocm_region_hold(account->region);
	write->account = account;
	write->block = block;
	write->reason = reason;
	write->partial = false;
	write->error = 0;
	write->nr_folios = 0;
	atomic_set(&write->pending, 1);

	write_take_folios(write, held);
	pages = hweight16(block->flying);
	xa_lock_bh(&account->blocks);
	list_add_tail(&write->link, &account->writes);
	WRITE_ONCE(account->moving, account->moving + pages);
	xa_unlock_bh(&account->blocks);
	write_submit(write);
	write_put(write);
	return pages;
}

long ocm_writeback_oldest(struct ocm_account *account, long window)
{
	long batch = min(window / 2, BATCH_PAGES), started = 0;
	unsigned int i;

	for (i = 0; i < BATCH_BLOCKS && started < batch; i++) {
		long pages;

		if (!ocm_account_can_write(account, window))
			break;
		pages = write_block(account, ULONG_MAX, WRITE_TO_CLEAN);
		if (pages < 0)
			break;
		started += pages;
	}
	return started;
}

/**
 * struct ocm_flush - a flush in progress
 * @region: the region
 * @first: the first page
 * @last: the last page
 * @epoch: stores from before it must reach the store
 * @timeouts: of the account being walked, when that walk began
 * @deadline: for all its waits
 */
struct ocm_flush {
	struct ocm_region *region;
	pgoff_t first;
	pgoff_t last;
	u64 epoch;
	unsigned long timeouts;
	struct ocm_deadline deadline;
};

enum flush_need {
	FLUSH_DONE,
	FLUSH_WRITE,
	FLUSH_RETRY,
	FLUSH_WAIT,
};

static enum flush_need flush_need(struct ocm_flush *flush, struct ocm_account *account,
				  unsigned long nr)
{
	pgoff_t first = max(flush->first, nr << OCM_BLOCK_ORDER);
	pgoff_t last = min(flush->last, first | (OCM_BLOCK_PAGES - 1));
	u16 mask = ocm_block_mask(first, last - first + 1);
	enum flush_need need = FLUSH_DONE;
	struct ocm_block *block;

	xa_lock_bh(&account->blocks);
	block = xa_load(&account->blocks, nr);
	if (block && (block->held | block->flying) & mask) {
		if (block->claimed && block->writing_since < flush->epoch)
			need = FLUSH_WAIT;
		else if (!block->claimed && block->dirty_since < flush->epoch)
			need = block->timed_out ? FLUSH_RETRY : FLUSH_WRITE;
	}
	xa_unlock_bh(&account->blocks);
	return need;
}

static bool flush_is_lost(struct ocm_flush *flush)
{
	struct ocm_store *store = flush->region->store;
	u64 at = (u64)flush->first << PAGE_SHIFT, end = ((u64)flush->last + 1) << PAGE_SHIFT;

	for (; at < end && ocm_store_lost_bytes(store); at += SZ_64M) {
		if (ocm_store_is_lost(store, at, min_t(u64, end - at, SZ_64M)))
			return true;
		cond_resched();
	}
	return false;
}

static bool flush_block_is_lost(struct ocm_flush *flush, unsigned long nr)
{
	struct ocm_flush part = *flush;

	part.first = max(flush->first, nr << OCM_BLOCK_ORDER);
	part.last = min(flush->last, part.first | (OCM_BLOCK_PAGES - 1));
	return flush_is_lost(&part);
}

static int flush_start(struct ocm_flush *flush, struct ocm_account *account, unsigned long nr)
{
	struct ocm_region *region = flush->region;
	enum flush_need need = flush_need(flush, account, nr);
	int err;

	/* Behind a silent donor each windowful would take another timeout. */
	if (need == FLUSH_DONE || need == FLUSH_WAIT ||
	    READ_ONCE(account->timeouts) != flush->timeouts)
		return 0;

	err = ocm_region_wait(region, &region->wait, ocm_writeback_moving(account) < FLUSH_WINDOW,
			      &flush->deadline);
	if (!err)
		write_block(account, nr, WRITE_TO_FLUSH);
	return err;
}

/* Finishes what flush_start() could not: the block was busy, fenced or failed. */
static int flush_finish(struct ocm_flush *flush, struct ocm_account *account, unsigned long nr)
{
	struct ocm_region *region = flush->region;
	u64 start = (u64)nr << OCM_BLOCK_SHIFT;
	struct ocm_deadline deadline = flush->deadline;
	struct ocm_fence fence;
	enum flush_need need;
	bool tried = false;
	int err;

	for (;;) {
		err = ocm_region_wait(region, &region->wait,
				      (need = flush_need(flush, account, nr)) != FLUSH_WAIT,
				      &deadline);
		if (err || need == FLUSH_DONE || flush_block_is_lost(flush, nr))
			return err;

		if (tried || need == FLUSH_RETRY) {
			deadline.strict |= need == FLUSH_RETRY;
			err = ocm_deadline_pause(region, &deadline, tried ? 2 : 0);
			if (err)
				return err;
		}

		err = ocm_fence_raise(region, &fence, OCM_FENCE_PASS, start, start + OCM_BLOCK_SIZE,
				      &deadline);
		if (err)
			return err;
		write_block(account, nr, WRITE_PAST_FENCES);
		ocm_fence_lift(region, &fence);
		tried = true;
	}
}

static int flush_each(struct ocm_flush *flush,
		      int (*step)(struct ocm_flush *, struct ocm_account *, unsigned long))
{
	struct ocm_account *account;
	struct ocm_block *block;
	unsigned long nr;
	int err;

	ocm_for_each_account(account, flush->region) {
		flush->timeouts = READ_ONCE(account->timeouts);
		xa_for_each_range(&account->blocks, nr, block, flush->first >> OCM_BLOCK_ORDER,
				  flush->last >> OCM_BLOCK_ORDER) {
			err = fatal_signal_pending(current) ? -EINTR : step(flush, account, nr);
			if (err)
				return err;
			cond_resched();
		}
	}
	return 0;
}

int ocm_writeback_flush(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_flush flush = {
		.region = region,
		.first = start >> PAGE_SHIFT,
		.last = (end - 1) >> PAGE_SHIFT,
		.deadline = ocm_deadline(),
	};
	int err;

	while ((err = ocm_dirty_adopt(region, flush.first, flush.last)) == -ENOMEM) {
		err = ocm_deadline_pause(region, &flush.deadline, RETRY_PAUSE);
		if (err)
			break;
	}
	if (!err && ocm_dirty_pages(region)) {
		flush.epoch = atomic64_inc_return(&region->epoch);
		err = flush_each(&flush, flush_start) ?: flush_each(&flush, flush_finish);
	}
	return err ?: flush_is_lost(&flush) ? -EIO : 0;
}

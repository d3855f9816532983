// SPDX-License-Identifier: GPL-2.0-only

#include <linux/slab.h>

#include "region/writeback/budget.h"
#include "region/writeback/dirty.h"
#include "region/writeback/twin.h"

/* Not charged: a full cgroup must be able to dirty its pages, which bound the number of blocks. */
#define DIRTY_GFP	(GFP_NOFS | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

static_assert(BITS_PER_TYPE(u16) >= OCM_BLOCK_PAGES);

void ocm_block_set(struct ocm_wb *wb, struct ocm_block *block,
		   u16 modified, u16 dirty, u16 writing, u16 writeback)
{
	long more_unwritten = (long)hweight16(modified | writing) -
			      (long)hweight16(block->modified | block->writing);
	long more_dirty = (long)hweight16(dirty) - (long)hweight16(block->dirty);
	long more_writeback = (long)hweight16(writeback) - (long)hweight16(block->writeback);
	long mlocked_cleared = hweight16(block->mlocked & ~dirty);

	lockdep_assert_held(&wb->blocks.xa_lock);
	block->mlocked &= dirty;
	block->modified = modified;
	block->dirty = dirty;
	block->writing = writing;
	block->writeback = writeback;

	WRITE_ONCE(wb->unwritten, wb->unwritten + more_unwritten);
	WRITE_ONCE(wb->dirty, wb->dirty + more_dirty);
	WRITE_ONCE(wb->writeback, wb->writeback + more_writeback);
	/* The pages that failed may have been discarded or lost, with no write to succeed. */
	if (!wb->dirty && !wb->writeback)
		WRITE_ONCE(wb->failing, false);
	if (more_dirty || more_writeback)
		ocm_budget_charge(wb->budget, more_dirty, -mlocked_cleared, more_writeback);
}

void ocm_block_requeue(struct ocm_wb *wb, struct ocm_block *block)
{
	bool queue = block->dirty && !block->syncing;
	struct ocm_block *first;

	lockdep_assert_held(&wb->blocks.xa_lock);
	if (queue && !list_empty(&block->link))
		return;

	if (queue) {
		block->queued = jiffies;
		list_add_tail(&block->link, &wb->queue);
	} else {
		list_del_init(&block->link);
		if (!block->syncing) {
			__xa_erase(&wb->blocks, block->nr);
			kfree(block);
		}
	}

	first = list_first_entry_or_null(&wb->queue, struct ocm_block, link);
	if (first)
		WRITE_ONCE(wb->oldest, first->queued);
}

/* Drops and retakes the wb's lock. */
static struct ocm_block *dirty_create_block(struct ocm_wb *wb, unsigned long nr)
{
	struct ocm_block *block, *fresh;

	xa_unlock_bh(&wb->blocks);
	fresh = kzalloc(sizeof(*fresh), DIRTY_GFP);
	xa_lock_bh(&wb->blocks);
	if (!fresh)
		return NULL;

	INIT_LIST_HEAD(&fresh->link);
	fresh->nr = nr;
	block = __xa_cmpxchg(&wb->blocks, nr, NULL, fresh, DIRTY_GFP);
	if (!block)
		return fresh;

	kfree(fresh);
	return xa_is_err(block) ? NULL : block;
}

static int dirty_mark_block(struct ocm_wb *wb, unsigned long nr, struct folio *folio, u16 pages)
{
	u16 mlocked = folio_test_mlocked(folio) ? ocm_folio_mask(folio) : 0;
	struct ocm_block *block = xa_load(&wb->blocks, nr) ?: dirty_create_block(wb, nr);

	if (!block)
		return -ENOMEM;
	if (!block->dirty && !block->syncing)
		block->modified_seq = atomic64_read(&wb->region->flush_seq);
	ocm_block_set(wb, block, block->modified | pages, block->dirty | ocm_folio_mask(folio),
		      block->writing, block->writeback);
	ocm_block_requeue(wb, block);
	if (mlocked & ~block->mlocked) {
		ocm_budget_charge(wb->budget, 0, hweight16(mlocked & ~block->mlocked), 0);
		block->mlocked |= mlocked;
	}
	folio_set_dirty(folio);
	return 0;
}

/* Where PTEs map a huge folio, each of its pages faults. Its blocks are marked in order. */
static bool dirty_huge_is_marked(struct ocm_wb *wb, struct folio *folio)
{
	struct ocm_block *last;

	if (!ocm_folio_is_huge(folio) || !folio_test_dirty(folio) || folio_test_mlocked(folio))
		return false;
	last = xa_load(&wb->blocks, ocm_folio_end_block(folio) - 1);
	return last && last->modified == ocm_folio_mask(folio);
}

int ocm_dirty_mark(struct ocm_wb *wb, struct folio *folio, u16 pages)
{
	unsigned long nr = folio->index >> OCM_BLOCK_ORDER;
	int err = 0;

	xa_lock_bh(&wb->blocks);
	if (!dirty_huge_is_marked(wb, folio))
		for (; !err && nr < ocm_folio_end_block(folio); nr++)
			err = dirty_mark_block(wb, nr, folio, pages);
	xa_unlock_bh(&wb->blocks);
	return err;
}

static void dirty_clear(struct ocm_region *region, struct folio *folio, u16 modified, u16 dirty)
{
	struct ocm_wb *wb;
	struct ocm_block *block;
	unsigned long nr;

	ocm_twin_forget(region, folio->index, folio_next_index(folio) - 1);
	rcu_read_lock();
	ocm_for_each_wb_rcu(wb, region) {
		xa_lock_bh(&wb->blocks);
		ocm_for_each_block(wb, folio, nr, block) {
			ocm_block_set(wb, block, block->modified & ~modified, block->dirty & ~dirty,
				      block->writing, block->writeback);
			ocm_block_requeue(wb, block);
		}
		xa_unlock_bh(&wb->blocks);
	}
	rcu_read_unlock();
}

void ocm_dirty_forget(struct ocm_region *region, struct folio *folio)
{
	dirty_clear(region, folio, ocm_folio_mask(folio), ocm_folio_mask(folio));
}

void ocm_dirty_unmark(struct ocm_region *region, struct folio *folio, u16 pages)
{
	dirty_clear(region, folio, pages, 0);
}

bool ocm_dirty_in_other_wb(struct ocm_wb *wb, struct folio *folio)
{
	struct ocm_block *block;
	struct ocm_wb *other;
	unsigned long nr;
	bool marked = false;

	rcu_read_lock();
	ocm_for_each_wb_rcu(other, wb->region) {
		if (other == wb)
			continue;
		xa_lock_bh(&other->blocks);
		ocm_for_each_block(other, folio, nr, block)
			marked |= block->dirty & ocm_folio_mask(folio);
		xa_unlock_bh(&other->blocks);
	}
	rcu_read_unlock();
	return marked;
}

static void dirty_tag(struct ocm_region *region, struct folio *folio)
{
	__xa_set_mark(&region->mapping->i_pages, folio->index, PAGECACHE_TAG_DIRTY);
	queue_work(ocm_region_wq, &region->mark_work);
}

void ocm_dirty_range(struct ocm_region *region, pgoff_t first, pgoff_t last)
{
	struct xarray *pages = &region->mapping->i_pages;
	unsigned long flags, index;
	struct folio *folio;

	/* The lock keeps folios from being reclaimed or split. One under migration is missed. */
	xa_lock_irqsave(pages, flags);
	xa_for_each_range(pages, index, folio, first, last) {
		if (!xa_is_value(folio) && folio_test_uptodate(folio)) {
			folio_set_dirty(folio);
			dirty_tag(region, folio);
		}
	}
	xa_unlock_irqrestore(pages, flags);
}

/*
 * The dirty_folio address space operation. A folio that a fault has marked is dirty already.
 * Marking any other could sleep, so tag it for ocm_dirty_mark_tagged().
 */
bool ocm_dirty_folio(struct address_space *mapping, struct folio *folio)
{
	unsigned long flags;

	if (folio_test_set_dirty(folio))
		return false;

	xa_lock_irqsave(&mapping->i_pages, flags);
	if (folio->mapping == mapping)
		dirty_tag(ocm_region_of(mapping), folio);
	xa_unlock_irqrestore(&mapping->i_pages, flags);
	return true;
}

static int dirty_mark_tagged_folio(struct ocm_region *region, struct folio *folio)
{
	struct ocm_wb *wb = ocm_wb_of_folio(region, folio);
	struct address_space *mapping = region->mapping;
	int err = 0;

	if (!wb)
		return -ENOMEM;
	if (folio_lock_killable(folio)) {
		ocm_wb_put(wb);
		return -EINTR;
	}

	if (folio->mapping == mapping) {
		err = ocm_dirty_mark(wb, folio, ocm_folio_mask(folio));
		if (!err) {
			xa_lock_irq(&mapping->i_pages);
			__xa_clear_mark(&mapping->i_pages, folio->index, PAGECACHE_TAG_DIRTY);
			xa_unlock_irq(&mapping->i_pages);
		}
	}
	folio_unlock(folio);
	ocm_wb_put(wb);
	return err;
}

int ocm_dirty_mark_tagged(struct ocm_region *region, pgoff_t first, pgoff_t last)
{
	struct address_space *mapping = region->mapping;
	struct folio *folio;
	int err = 0;

	while (!err && mapping_tagged(mapping, PAGECACHE_TAG_DIRTY) &&
	       xa_find(&mapping->i_pages, &first, last, PAGECACHE_TAG_DIRTY)) {
		folio = filemap_get_folio(mapping, first);
		if (!IS_ERR_OR_NULL(folio)) {
			err = dirty_mark_tagged_folio(region, folio);
			folio_put(folio);
		}
		cond_resched();
	}
	return err;
}

void ocm_dirty_mark_work(struct work_struct *work)
{
	struct ocm_region *region = container_of(work, struct ocm_region, mark_work);

	if (!ocm_region_try_hold(region))
		return;
	while (ocm_dirty_mark_tagged(region, 0, region->pages - 1) && !READ_ONCE(region->dying))
		schedule_timeout_idle(HZ / 10);
	ocm_region_unhold(region);
}

unsigned long ocm_dirty_pages(struct ocm_region *region)
{
	struct ocm_wb *wb;
	unsigned long pages = 0;

	rcu_read_lock();
	ocm_for_each_wb_rcu(wb, region)
		pages += READ_ONCE(wb->unwritten);
	rcu_read_unlock();
	return pages;
}

void ocm_dirty_destroy(struct ocm_region *region)
{
	struct ocm_wb *wb;
	struct ocm_block *block;
	unsigned long nr;

	ocm_twin_forget(region, 0, ULONG_MAX);
	list_for_each_entry(wb, &region->wb_list, region_link) {
		xa_for_each(&wb->blocks, nr, block) {
			ocm_budget_charge(wb->budget, -(long)hweight16(block->dirty),
					  -(long)hweight16(block->mlocked), 0);
			kfree(block);
			cond_resched();
		}
	}
	ocm_wb_destroy_all(region);
}

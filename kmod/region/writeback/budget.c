// SPDX-License-Identifier: GPL-2.0-only

#include <linux/rculist.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "region/writeback/budget.h"
#include "region/writeback/dirty.h"
#include "region/writeback/memcg.h"
#include "region/writeback/writeback.h"

#define MIN_WINDOW	((long)OCM_BLOCK_PAGES)
#define MAX_WINDOW	((long)(SZ_4M >> PAGE_SHIFT))
#define MAX_READING	((long)(SZ_64M >> PAGE_SHIFT))

/* The oldest of a few accounts is nearly as good as the oldest of all. */
#define PICK_SAMPLE	8

static LIST_HEAD(budgets);
static DEFINE_SPINLOCK(budgets_lock);	/* for changing the list */
static struct shrinker *budget_shrinker;
static work_func_t cleaner_fn;

struct ocm_budget *ocm_budget_find(struct mem_cgroup *memcg)
{
	struct ocm_budget *budget, *found = NULL;

	rcu_read_lock();
	list_for_each_entry_rcu(budget, &budgets, link) {
		if (budget->memcg == memcg && refcount_inc_not_zero(&budget->refs)) {
			found = budget;
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

static struct ocm_budget *budget_alloc(struct mem_cgroup *memcg)
{
	gfp_t gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	struct mem_cgroup *old;
	struct ocm_budget *budget;

	old = set_active_memcg(memcg);
	budget = kzalloc(sizeof(*budget), memcg ? gfp | __GFP_ACCOUNT : gfp);
	set_active_memcg(old);
	if (!budget)
		return NULL;

	refcount_set(&budget->refs, 1);
	budget->memcg = memcg;
	spin_lock_init(&budget->lock);
	INIT_LIST_HEAD(&budget->wb_list);
	ocm_memcg_attach_shrinker(memcg, budget_shrinker);
	budget->headroom = ocm_memcg_headroom(memcg, &budget->unevictable);
	budget->measured = jiffies;
	INIT_WORK(&budget->cleaner, cleaner_fn);
	init_waitqueue_head(&budget->wait);
	return budget;
}

/* Takes over the reference to @parent. */
static struct ocm_budget *budget_get_child(struct ocm_budget *parent, struct mem_cgroup *memcg)
{
	struct ocm_budget *budget = ocm_budget_find(memcg);
	struct ocm_budget *fresh = budget ? NULL : budget_alloc(memcg);

	if (fresh) {
		spin_lock(&budgets_lock);
		budget = ocm_budget_find(memcg);
		if (!budget) {
			ocm_memcg_get(memcg);
			fresh->parent = parent;
			list_add_rcu(&fresh->link, &budgets);
			spin_unlock(&budgets_lock);
			return fresh;
		}
		spin_unlock(&budgets_lock);
		kfree(fresh);
	}
	ocm_budget_put(parent);
	return budget;
}

struct ocm_budget *ocm_budget_get(struct mem_cgroup *memcg)
{
	struct ocm_budget *budget = budget_get_child(NULL, NULL);

	/* From the top down, without recursion: cgroups nest to any depth. */
	while (budget && budget->memcg != memcg) {
		struct mem_cgroup *child = memcg;

		while (ocm_memcg_parent(child) != budget->memcg)
			child = ocm_memcg_parent(child);
		budget = budget_get_child(budget, child);
	}
	return budget;
}

void ocm_budget_put(struct ocm_budget *budget)
{
	while (budget && refcount_dec_and_test(&budget->refs)) {
		struct ocm_budget *parent = budget->parent;

		spin_lock(&budgets_lock);
		list_del_rcu(&budget->link);
		spin_unlock(&budgets_lock);
		mem_cgroup_put(budget->memcg);
		kfree_rcu(budget, rcu);
		budget = parent;
	}
}

void ocm_budget_join(struct ocm_wb *wb)
{
	spin_lock(&wb->budget->lock);
	list_add_tail(&wb->budget_link, &wb->budget->wb_list);
	spin_unlock(&wb->budget->lock);
}

void ocm_budget_leave(struct ocm_wb *wb)
{
	spin_lock(&wb->budget->lock);
	list_del(&wb->budget_link);
	spin_unlock(&wb->budget->lock);
}

unsigned int ocm_budget_count_cgroups(unsigned int *removed)
{
	struct ocm_budget *budget;
	unsigned int count = 0;

	*removed = 0;
	spin_lock(&budgets_lock);
	list_for_each_entry(budget, &budgets, link) {
		count += !!budget->memcg;
		*removed += ocm_memcg_is_removed(budget->memcg);
	}
	spin_unlock(&budgets_lock);
	return count;
}

static bool budget_is_below(struct ocm_budget *budget, struct ocm_budget *level)
{
	while (budget && budget != level)
		budget = budget->parent;
	return budget;
}

static bool budget_try_pick(struct ocm_wb *wb)
{
	if (!ocm_region_try_hold(wb->region))
		return false;
	if (refcount_inc_not_zero(&wb->users))
		return true;
	ocm_region_unhold(wb->region);
	return false;
}

void ocm_budget_unpick(struct ocm_wb *wb)
{
	struct ocm_region *region = wb->region;

	ocm_wb_put(wb);
	ocm_region_unhold(region);
}

/* Takes over the hold on @rival, and returns with one on the winner. */
static struct ocm_wb *budget_sample(struct ocm_budget *budget, long window,
				    struct ocm_wb *rival)
{
	struct ocm_wb *wb, *best = rival;
	unsigned int seen = 0;

	spin_lock(&budget->lock);
	list_for_each_entry(wb, &budget->wb_list, budget_link) {
		/* Writes to a silent donor must not keep those to the others from starting. */
		if (READ_ONCE(wb->moving) >= window)
			ocm_writeback_moving(wb);
		if (!ocm_wb_can_write(wb, window))
			continue;
		if (!best || time_before(READ_ONCE(wb->oldest), READ_ONCE(best->oldest)))
			best = wb;
		if (++seen == PICK_SAMPLE) {
			/* The next sample starts after this one. */
			list_move(&budget->wb_list, &wb->budget_link);
			break;
		}
	}
	if (best != rival && !budget_try_pick(best))
		best = rival;
	spin_unlock(&budget->lock);

	if (rival && best != rival)
		ocm_budget_unpick(rival);
	return best;
}

struct ocm_wb *ocm_budget_pick(struct ocm_budget *level)
{
	long window = ocm_budget_window(level);
	struct ocm_wb *best = NULL;
	struct ocm_budget *budget;

	/* A parent leaves the list after its children, so it outlasts them here too. */
	rcu_read_lock();
	list_for_each_entry_rcu(budget, &budgets, link)
		if (budget_is_below(budget, level))
			best = budget_sample(budget, window, best);
	rcu_read_unlock();
	return best;
}

static bool wb_expects_writes(struct ocm_wb *wb)
{
	if (!READ_ONCE(wb->failing))
		return READ_ONCE(wb->writeback);
	return READ_ONCE(wb->unwritten) && !READ_ONCE(wb->no_room) &&
	       time_before(jiffies, READ_ONCE(wb->failing_since) + ocm_store_lease());
}

bool ocm_budget_expects_writes(struct ocm_budget *level)
{
	struct ocm_wb *wb;
	struct ocm_budget *budget;
	bool expects = false;

	rcu_read_lock();
	list_for_each_entry_rcu(budget, &budgets, link) {
		if (!budget_is_below(budget, level))
			continue;
		spin_lock(&budget->lock);
		list_for_each_entry(wb, &budget->wb_list, budget_link)
			expects |= wb_expects_writes(wb);
		spin_unlock(&budget->lock);
	}
	rcu_read_unlock();
	return expects;
}

void ocm_budget_charge(struct ocm_budget *budget, long dirty, long locked, long writing)
{
	struct ocm_budget *level;

	ocm_for_each_level(level, budget) {
		if (dirty)
			atomic_long_add(dirty, &level->dirty);
		if (locked)
			atomic_long_add(locked, &level->locked);
		if (writing)
			atomic_long_add(writing, &level->writing);
		if (writing < 0)
			ocm_wake(&level->wait);
	}
}

void ocm_budget_charge_reading(struct ocm_budget *budget, long pages)
{
	struct ocm_budget *level;

	ocm_for_each_level(level, budget) {
		atomic_long_add(pages, &level->reading);
		if (pages < 0)
			ocm_wake(&level->wait);
	}
}

static long budget_measure(struct ocm_budget *level)
{
	long unevictable, headroom = ocm_memcg_headroom(level->memcg, &unevictable);

	/* Again, since the kernel can miss it while it makes room for another shrinker. */
	ocm_memcg_attach_shrinker(level->memcg, budget_shrinker);
	WRITE_ONCE(level->unevictable, unevictable);
	WRITE_ONCE(level->headroom, headroom);
	WRITE_ONCE(level->measured, jiffies);
	return headroom;
}

static long budget_headroom(struct ocm_budget *level)
{
	if (time_after(jiffies, READ_ONCE(level->measured)))
		return budget_measure(level);
	return READ_ONCE(level->headroom);
}

/*
 * Locked pages are missing from the room already, and writing them frees nothing.
 * Nobody tells us of munlock(), but it shrinks the unevictable list.
 */
static long budget_dirty(struct ocm_budget *level)
{
	return atomic_long_read(&level->dirty) -
	       min(atomic_long_read(&level->locked), READ_ONCE(level->unevictable));
}

static long window_for(long headroom)
{
	return clamp(headroom / 16, MIN_WINDOW, MAX_WINDOW);
}

long ocm_budget_window(struct ocm_budget *level)
{
	return window_for(budget_headroom(level));
}

enum ocm_pressure ocm_budget_pressure(struct ocm_budget *level)
{
	long headroom = budget_headroom(level), limit = headroom * 3 / 4;
	long dirty = budget_dirty(level);

	if (dirty + atomic_long_read(&level->writing) > limit)
		return OCM_PRESSURE_WAIT;
	if (dirty > 0 && dirty + window_for(headroom) > limit)
		return OCM_PRESSURE_WRITE;
	return OCM_PRESSURE_NONE;
}

/* With locked pages: they may have been unlocked since, and writing them tells. */
static long budget_unclean(struct ocm_budget *level)
{
	return atomic_long_read(&level->dirty) + atomic_long_read(&level->writing);
}

bool ocm_budget_is_exhausted(struct ocm_budget *level)
{
	return budget_unclean(level) + atomic_long_read(&level->reading) >
	       READ_ONCE(level->headroom) * 15 / 16;
}

bool ocm_budget_starves(struct ocm_budget *level)
{
	long headroom;

	if (!budget_unclean(level) && !atomic_long_read(&level->reading))
		return false;

	/* Writers and prefetch stay just below these by themselves. */
	headroom = budget_measure(level);
	return budget_unclean(level) > headroom * 13 / 16 || ocm_budget_is_exhausted(level);
}

struct ocm_budget *ocm_budget_tightest(struct ocm_budget *budget)
{
	struct ocm_budget *level, *tightest = budget;

	ocm_for_each_level(level, budget)
		if (budget_headroom(level) < READ_ONCE(tightest->headroom))
			tightest = level;
	return tightest;
}

long ocm_budget_readable(struct ocm_budget *budget)
{
	long pages = MAX_READING - atomic_long_read(&budget->reading);
	struct ocm_budget *level;

	ocm_for_each_level(level, budget)
		pages = min(pages, budget_headroom(level) / 8 - atomic_long_read(&level->reading));
	return pages;
}

void ocm_budget_init(struct shrinker *shrinker, work_func_t cleaner)
{
	budget_shrinker = shrinker;
	cleaner_fn = cleaner;
}

void ocm_budget_exit(void)
{
	WARN_ON_ONCE(!list_empty(&budgets));
}

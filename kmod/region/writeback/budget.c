// SPDX-License-Identifier: GPL-2.0-only

#include <linux/rculist.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/swap.h>

#include "region/monitor/group.h"
#include "region/writeback/budget.h"
#include "region/writeback/memcg.h"

/* Reclaim calls a shrinker at each priority. The OOM killer comes after 16 such rounds. */
#define STALLED_CALLS	(3 * (DEF_PRIORITY + 1))
#define STALLED_TIME	(30 * HZ)

LIST_HEAD(ocm_budgets);
static DEFINE_SPINLOCK(budgets_lock);	/* guards changes to ocm_budgets */
static struct shrinker *budget_shrinker;
static work_func_t budget_reclaim_fn;

static struct ocm_budget *budget_find(struct mem_cgroup *memcg, struct ocm_group *group)
{
	struct ocm_budget *budget, *found = NULL;

	rcu_read_lock();
	list_for_each_entry_rcu(budget, &ocm_budgets, link) {
		if (budget->memcg == memcg && budget->group == group &&
		    refcount_inc_not_zero(&budget->refs)) {
			found = budget;
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

struct ocm_budget *ocm_budget_find(struct mem_cgroup *memcg)
{
	return budget_find(memcg, NULL);
}

static long budget_measure(struct ocm_budget *level)
{
	long unevictable = 0, headroom;

	if (level->group)
		headroom = ocm_group_headroom(level->group);
	else
		headroom = ocm_memcg_headroom(level->memcg, &unevictable);

	/* Attach each time: the kernel can lose the bit while it grows the map for a new shrinker. */
	ocm_memcg_attach_shrinker(level->memcg, budget_shrinker);
	WRITE_ONCE(level->unevictable, unevictable);
	WRITE_ONCE(level->headroom, headroom);
	WRITE_ONCE(level->measured, jiffies);
	return headroom;
}

static long budget_free(struct ocm_budget *level)
{
	return level->group ? ocm_group_free(level->group) : ocm_memcg_free(level->memcg);
}

static struct ocm_budget *budget_alloc(struct mem_cgroup *memcg, struct ocm_group *group)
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
	budget->group = group;
	spin_lock_init(&budget->lock);
	INIT_LIST_HEAD(&budget->wb_list);
	budget_measure(budget);
	INIT_WORK(&budget->reclaim_work, budget_reclaim_fn);
	init_waitqueue_head(&budget->wait);
	return budget;
}

/* Takes over the reference to @parent. */
static struct ocm_budget *budget_get_child(struct ocm_budget *parent, struct mem_cgroup *memcg,
					   struct ocm_group *group)
{
	struct ocm_budget *budget = budget_find(memcg, group);
	struct ocm_budget *fresh = budget ? NULL : budget_alloc(memcg, group);

	if (fresh) {
		spin_lock(&budgets_lock);
		budget = budget_find(memcg, group);
		if (!budget) {
			ocm_memcg_get(memcg);
			fresh->parent = parent;
			list_add_rcu(&fresh->link, &ocm_budgets);
			spin_unlock(&budgets_lock);
			return fresh;
		}
		spin_unlock(&budgets_lock);
		kfree(fresh);
	}
	ocm_budget_put(parent);
	return budget;
}

struct ocm_budget *ocm_budget_get(struct mem_cgroup *memcg, struct ocm_group *group)
{
	struct ocm_budget *budget = budget_get_child(NULL, NULL, NULL);

	/* From the top down, without recursion: cgroups nest to any depth. */
	while (budget && budget->memcg != memcg) {
		struct mem_cgroup *child = memcg;

		while (ocm_memcg_parent(child) != budget->memcg)
			child = ocm_memcg_parent(child);
		budget = budget_get_child(budget, child, NULL);
	}
	return budget && group ? budget_get_child(budget, memcg, group) : budget;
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

unsigned int ocm_budget_count_cgroups(unsigned int *removed)
{
	struct ocm_budget *budget;
	unsigned int count = 0;

	*removed = 0;
	spin_lock(&budgets_lock);
	list_for_each_entry(budget, &ocm_budgets, link) {
		count += !!budget->memcg;
		*removed += ocm_memcg_is_removed(budget->memcg);
	}
	spin_unlock(&budgets_lock);
	return count;
}

void ocm_budget_charge(struct ocm_budget *budget, long dirty, long mlocked, long writeback)
{
	struct ocm_budget *level;

	ocm_for_each_level(level, budget) {
		if (dirty)
			atomic_long_add(dirty, &level->dirty);
		if (mlocked)
			atomic_long_add(mlocked, &level->mlocked);
		if (writeback)
			atomic_long_add(writeback, &level->writeback);
		if (writeback < 0)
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

static long budget_headroom(struct ocm_budget *level)
{
	if (time_after(jiffies, READ_ONCE(level->measured)))
		return budget_measure(level);
	return READ_ONCE(level->headroom);
}

/*
 * Leaves out mlocked pages: the headroom excludes them already, and writing them frees nothing.
 * Modules are not told of munlock(), so cap their count at the unevictable list's.
 */
static long budget_evictable_dirty(struct ocm_budget *level)
{
	return atomic_long_read(&level->dirty) -
	       min(atomic_long_read(&level->mlocked), READ_ONCE(level->unevictable));
}

/* The machine's headroom is only an estimate, and says nothing of its nodes and zones. */
static long budget_reserve(struct ocm_budget *level, long headroom)
{
	if (time_before64(get_jiffies_64(), READ_ONCE(level->stalled_until)))
		return headroom / 4;
	if (level->memcg || level->group)
		return ocm_reserve_size(headroom);
	return min(max(OCM_MAX_RESERVE, headroom / 16), headroom / 4);
}

/*
 * The headroom can include clean pages that reclaim cannot free, such as a large folio that is
 * partly mlocked. If they fill the reserve, the only sign is that reclaim gets nowhere.
 */
void ocm_budget_note_reclaim(struct ocm_budget *level)
{
	/* Reclaim that works leaves at least this much free. */
	long enough = ocm_memcg_limit_is_soft(level->memcg) ? -OCM_MIN_RESERVE :
							      (long)SWAP_CLUSTER_MAX;
	long free = ocm_memcg_free(level->memcg);

	if (free > xchg(&level->last_free, free) || free >= enough ||
	    !ocm_budget_is_mostly_dirty(level))
		atomic_set(&level->futile, 0);
	else if (atomic_inc_return(&level->futile) >= STALLED_CALLS)
		WRITE_ONCE(level->stalled_until, get_jiffies_64() + STALLED_TIME);
}

long ocm_budget_window(struct ocm_budget *level)
{
	return ocm_window_size(budget_headroom(level));
}

enum ocm_pressure ocm_budget_pressure(struct ocm_budget *level)
{
	long headroom = budget_headroom(level), limit = headroom - budget_reserve(level, headroom);
	long dirty = budget_evictable_dirty(level);

	if (dirty + atomic_long_read(&level->writeback) > limit)
		return OCM_PRESSURE_WAIT;
	if (dirty > 0 && dirty + ocm_window_size(headroom) > limit)
		return OCM_PRESSURE_WRITE;
	return OCM_PRESSURE_NONE;
}

/* Includes mlocked pages: they may have been unlocked since, and writing them updates that. */
static long budget_dirty_or_writeback(struct ocm_budget *level)
{
	return atomic_long_read(&level->dirty) + atomic_long_read(&level->writeback);
}

bool ocm_budget_is_exhausted(struct ocm_budget *level)
{
	long headroom = READ_ONCE(level->headroom);

	return budget_dirty_or_writeback(level) + atomic_long_read(&level->reading) >
	       headroom - budget_reserve(level, headroom) / 4;
}

bool ocm_budget_is_low(struct ocm_budget *level)
{
	long headroom;

	if (!budget_dirty_or_writeback(level) && !atomic_long_read(&level->reading))
		return false;

	/* Throttled writers and prefetch stay just below these thresholds without reclaim. */
	headroom = budget_measure(level);
	headroom -= budget_reserve(level, headroom) * 3 / 4;
	return budget_dirty_or_writeback(level) > headroom || ocm_budget_is_exhausted(level);
}

struct ocm_budget *ocm_budget_tightest(struct ocm_budget *budget)
{
	struct ocm_budget *level, *tightest = budget;

	ocm_for_each_level(level, budget)
		if (budget_headroom(level) < READ_ONCE(tightest->headroom))
			tightest = level;
	return tightest;
}

long ocm_budget_spare(struct ocm_budget *budget)
{
	struct ocm_budget *level;
	long spare = LONG_MAX;

	ocm_for_each_level(level, budget) {
		long headroom = budget_headroom(level);

		spare = min(spare, ocm_spare_size(headroom, budget_reserve(level, headroom),
						  budget_free(level)));
	}
	return spare;
}

long ocm_budget_cached(struct ocm_budget *level)
{
	return budget_headroom(level) - budget_free(level);
}

bool ocm_budget_is_mostly_dirty(struct ocm_budget *level)
{
	return budget_evictable_dirty(level) > budget_headroom(level) * 3 / 4;
}

bool ocm_budget_lacks_clean(struct ocm_budget *level)
{
	long headroom = budget_headroom(level);
	long batch = min_t(long, OCM_HUGE_PAGES, ocm_window_size(headroom));

	return budget_free(level) < batch &&
	       budget_evictable_dirty(level) + atomic_long_read(&level->writeback) >
	       headroom - budget_reserve(level, headroom) - min(headroom / 8, OCM_MAX_READING);
}

long ocm_budget_readable(struct ocm_budget *budget)
{
	struct ocm_budget *level;
	long pages = LONG_MAX;

	ocm_for_each_level(level, budget) {
		long headroom = budget_headroom(level);
		long clean = headroom - budget_reserve(level, headroom) / 2 -
			     budget_evictable_dirty(level) - atomic_long_read(&level->writeback);
		/* Other jobs' reads must not use up the limit that is meant for one. */
		long most = level == budget ? ocm_reading_size(headroom) : headroom / 4;

		pages = min(pages, min(most, clean) - atomic_long_read(&level->reading));
	}
	return pages;
}

void ocm_budget_init(struct shrinker *shrinker, work_func_t reclaim_work)
{
	budget_shrinker = shrinker;
	budget_reclaim_fn = reclaim_work;
}

void ocm_budget_exit(void)
{
	WARN_ON_ONCE(!list_empty(&ocm_budgets));
}

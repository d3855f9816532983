/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reclaim cannot free a page that is dirty, under writeback or being read, so a budget limits
 * such pages. They must leave a *reserve* of a cgroup's headroom (memcg.h) to reclaim:
 *
 *	all of it  by dirty and writeback pages; past that, writers wait
 *	3/4 of it  by the same pages: past that the budget is *low*, and reclaim starts writeback
 *	1/2 of it  by all three kinds; past that, read-ahead stops
 *	1/4 of it  likewise: past that the budget is *exhausted*, and the OOM killer is near
 *
 * Budgets form the same tree as the cgroups that use regions, under a root for the whole
 * machine. A budget and its ancestors are its *levels*, and every level's limit applies. Counts
 * are in pages, and include a budget's descendants.
 *
 * A group of heaps with a limit (monitor/group.h) has a budget too, below that of its cgroup.
 * There the clock (cache/clock.h) takes the place of reclaim.
 */
#ifndef OCM_REGION_WRITEBACK_BUDGET_H
#define OCM_REGION_WRITEBACK_BUDGET_H

#include <linux/refcount.h>
#include <linux/shrinker.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "region/writeback/budget_size.h"

struct ocm_group;

/**
 * struct ocm_budget - the counts of one cgroup, for all regions and processes in it
 * @refs: one for each wb, each child and @reclaim_work
 * @memcg: with a reference; NULL for the root
 * @group: NULL, or the group whose limit applies in place of @memcg's
 * @parent: with a reference
 * @link: in ocm_budgets, which is read under RCU
 * @rcu: for freeing it
 * @lock: guards @wb_list; nests outside a wb's lock
 * @wb_list: the wbs of this cgroup, without those of its descendants
 * @dirty: pages in dirty folios
 * @mlocked: the part of @dirty that was mlocked when it was dirtied
 * @writeback: pages in folios under writeback
 * @reading: pages being read ahead, and bounce pages of copies between regions
 * @owed: dirty pages that are due to be written; see ocm_throttle_reader()
 * @headroom: cached from ocm_memcg_headroom()
 * @unevictable: likewise
 * @measured: when those two were cached, in jiffies
 * @last_free: the free pages when reclaim last called the shrinker
 * @futile: how many such calls in a row found no more of them than the one before
 * @stalled_until: until then, the reserve is large; see ocm_budget_note_reclaim()
 * @reclaiming: @reclaim_work is queued or running
 * @progress_until: until then, @reclaim_work counts as making progress
 * @reclaim_work: writes pages back on behalf of reclaim
 * @wait: woken when @writeback or @reading falls, and when @reclaim_work ends
 */
struct ocm_budget {
	refcount_t refs;
	struct mem_cgroup *memcg;
	struct ocm_group *group;
	struct ocm_budget *parent;
	struct list_head link;
	struct rcu_head rcu;
	spinlock_t lock;
	struct list_head wb_list;
	atomic_long_t dirty;
	atomic_long_t mlocked;
	atomic_long_t writeback;
	atomic_long_t reading;
	atomic_long_t owed;
	long headroom;
	long unevictable;
	unsigned long measured;
	long last_free;
	atomic_t futile;
	u64 stalled_until;
	atomic_t reclaiming;
	unsigned long progress_until;
	struct work_struct reclaim_work;
	wait_queue_head_t wait;
};

enum ocm_pressure {
	OCM_PRESSURE_NONE,
	OCM_PRESSURE_WRITE,	/* start writeback */
	OCM_PRESSURE_WAIT,	/* and make writers wait */
};

extern struct list_head ocm_budgets;

#define ocm_for_each_level(level, budget) \
	for (level = (budget); level; level = level->parent)

/* Both return a reference or NULL. Only ocm_budget_get() creates a budget, and may sleep. */
struct ocm_budget *ocm_budget_get(struct mem_cgroup *memcg, struct ocm_group *group);
struct ocm_budget *ocm_budget_find(struct mem_cgroup *memcg);
void ocm_budget_put(struct ocm_budget *budget);

/* Returns how many cgroups have a budget, and sets *@removed to how many of them were removed. */
unsigned int ocm_budget_count_cgroups(unsigned int *removed);

void ocm_budget_charge(struct ocm_budget *budget, long dirty, long mlocked, long writeback);
void ocm_budget_charge_reading(struct ocm_budget *budget, long pages);

enum ocm_pressure ocm_budget_pressure(struct ocm_budget *level);

/* Call whenever reclaim calls the shrinker for @level or a descendant. */
void ocm_budget_note_reclaim(struct ocm_budget *level);

/* Measures the headroom again, and returns whether @level is low or exhausted. */
bool ocm_budget_is_low(struct ocm_budget *level);

/* Goes by the cached headroom. */
bool ocm_budget_is_exhausted(struct ocm_budget *level);

/* The writeback window: how many pages a wb may have in active writes to relieve @level. */
long ocm_budget_window(struct ocm_budget *level);

/* Returns the level of @budget that has the least headroom. */
struct ocm_budget *ocm_budget_tightest(struct ocm_budget *budget);

/* Free pages beyond those that keep writers below their limit. Negative if memory is short. */
long ocm_budget_spare(struct ocm_budget *budget);

/* The evictable page cache of all files. */
long ocm_budget_cached(struct ocm_budget *level);

/* Whether little room is left for clean pages, of regions and of files. */
bool ocm_budget_is_mostly_dirty(struct ocm_budget *level);

/* Whether reclaim is about to run, with little else to take than what was just read ahead. */
bool ocm_budget_lacks_clean(struct ocm_budget *level);

/* How many more pages may be read ahead now. */
long ocm_budget_readable(struct ocm_budget *budget);

void ocm_budget_init(struct shrinker *shrinker, work_func_t reclaim_work);
void ocm_budget_exit(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reclaim cannot free a page that is dirty, being written or being read, so
 * such pages get only part of a cgroup's room. Budgets form the same tree as
 * the cgroups in which regions have pages, under one for the whole machine.
 * Counts are in pages, and include a budget's descendants.
 */
#ifndef OCM_REGION_WRITEBACK_BUDGET_H
#define OCM_REGION_WRITEBACK_BUDGET_H

#include <linux/refcount.h>
#include <linux/shrinker.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

/**
 * struct ocm_budget - one cgroup's share, for all regions and processes in it
 * @refs: accounts, children and the cleaner
 * @memcg: held; NULL for the machine
 * @parent: held
 * @link: in the list of all budgets, which is read under RCU
 * @rcu: for freeing it
 * @lock: guards @wb_list; before an account's lock
 * @wb_list: of this very cgroup
 * @dirty: in dirty folios
 * @locked: the part of @dirty that was mlocked when it was dirtied
 * @writing: in folios under writeback
 * @reading: being read ahead, or holding the data of a copy between regions
 * @headroom: what ocm_memcg_headroom() said
 * @unevictable: likewise
 * @measured: when it did
 * @cleaning: @cleaner is queued or running
 * @hopeful: until when it counts as making progress
 * @cleaner: writes on behalf of reclaim
 * @wait: woken when a write ends or @cleaner does
 */
struct ocm_budget {
	refcount_t refs;
	struct mem_cgroup *memcg;
	struct ocm_budget *parent;
	struct list_head link;
	struct rcu_head rcu;
	spinlock_t lock;
	struct list_head wb_list;
	atomic_long_t dirty;
	atomic_long_t locked;
	atomic_long_t writing;
	atomic_long_t reading;
	long headroom;
	long unevictable;
	unsigned long measured;
	atomic_t cleaning;
	unsigned long hopeful;
	struct work_struct cleaner;
	wait_queue_head_t wait;
};

enum ocm_pressure {
	OCM_PRESSURE_NONE,
	OCM_PRESSURE_WRITE,	/* start writeback */
	OCM_PRESSURE_WAIT,	/* and hold writers back */
};

extern struct list_head ocm_budgets;

#define ocm_for_each_level(level, budget) \
	for (level = (budget); level; level = level->parent)

/* Both return a reference or NULL. Only the first one creates, and may sleep. */
struct ocm_budget *ocm_budget_get(struct mem_cgroup *memcg);
struct ocm_budget *ocm_budget_find(struct mem_cgroup *memcg);
void ocm_budget_put(struct ocm_budget *budget);

/* Returns how many cgroups have a budget. *@removed of them are no longer in use. */
unsigned int ocm_budget_count_cgroups(unsigned int *removed);

void ocm_budget_charge(struct ocm_budget *budget, long dirty, long locked, long writing);
void ocm_budget_charge_reading(struct ocm_budget *budget, long pages);

enum ocm_pressure ocm_budget_pressure(struct ocm_budget *level);

/* Measures afresh, and says whether reclaim is about to find nothing to free. */
bool ocm_budget_starves(struct ocm_budget *level);

/* As last measured: whether reclaim has next to nothing left to free. */
bool ocm_budget_is_exhausted(struct ocm_budget *level);

/* How many pages one account may have under writeback for @level's sake. */
long ocm_budget_window(struct ocm_budget *level);

/* The level with the least room, from @budget upwards. */
struct ocm_budget *ocm_budget_tightest(struct ocm_budget *budget);

/* How many more pages may be read ahead now. */
long ocm_budget_readable(struct ocm_budget *budget);

void ocm_budget_init(struct shrinker *shrinker, work_func_t cleaner);
void ocm_budget_exit(void);

#endif

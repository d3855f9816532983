/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A wb, after the kernel's bdi_writeback, tracks the dirty pages that one region has in one
 * memory cgroup. It is freed with its region, or earlier once its cgroup has been removed and it
 * has no users and no blocks. Counts are in pages; see dirty.h for their terms.
 */
#ifndef OCM_REGION_WRITEBACK_WB_H
#define OCM_REGION_WRITEBACK_WB_H

#include <linux/rculist.h>
#include <linux/xarray.h>

#include "region/core/deadline.h"

/**
 * struct ocm_wb - writeback state of one region in one cgroup
 * @users: references, including one for being in the two lists
 * @rcu: for freeing it
 * @region: the region
 * @budget: the cgroup's budget, with a reference
 * @region_link: in @region's wb_list
 * @budget_link: in @budget's wb_list
 * @blocks: struct ocm_block, by number. Its xa_lock, taken with softirqs off, is the wb's
 *	    lock. It guards the blocks and the fields below; counts are also read without it.
 * @queue: blocks to write, oldest first
 * @oldest: when the first block in @queue was queued, in jiffies
 * @unwritten: pages that are modified or being written
 * @dirty: pages in dirty folios
 * @writeback: pages in folios under writeback
 * @active_writes: writes in flight, oldest first, except those found to wait for a silent donor
 * @active: the part of @writeback that is in @active_writes
 * @written: pages whose writeback has succeeded, in total
 * @completions: writes that have succeeded or failed, in total
 * @timeouts: the part of @completions that timed out
 * @failing: the last write failed, and pages are left. The fields below are valid only then.
 * @no_space: it failed because the donors are full
 * @failing_since: when the failures began
 * @retry_at: when background writeback may try again
 */
struct ocm_wb {
	refcount_t users;
	struct rcu_head rcu;
	struct ocm_region *region;
	struct ocm_budget *budget;
	struct list_head region_link;
	struct list_head budget_link;
	struct xarray blocks;
	struct list_head queue;
	unsigned long oldest;
	long unwritten;
	long dirty;
	long writeback;
	struct list_head active_writes;
	long active;
	unsigned long written;
	unsigned long completions;
	unsigned long timeouts;
	bool failing;
	bool no_space;
	unsigned long failing_since;
	unsigned long retry_at;
};

#define ocm_for_each_wb_rcu(wb, region) \
	list_for_each_entry_rcu(wb, &(region)->wb_list, region_link)

/* These create the wb if it does not exist. They return a reference, or NULL. */
struct ocm_wb *ocm_wb_of_folio(struct ocm_region *region, struct folio *folio);
struct ocm_wb *ocm_wb_of_current(struct ocm_region *region);

/* Puts @wb and returns a reference to the next wb. Start with NULL; NULL marks the end. */
struct ocm_wb *ocm_wb_next(struct ocm_region *region, struct ocm_wb *wb);

static inline void ocm_wb_get(struct ocm_wb *wb)
{
	refcount_inc(&wb->users);
}

/* Any context, while the region is held. Never frees the wb. */
static inline void ocm_wb_put(struct ocm_wb *wb)
{
	if (wb)
		refcount_dec(&wb->users);
}

static inline bool ocm_wb_is_backing_off(struct ocm_wb *wb)
{
	return READ_ONCE(wb->failing) && time_before(jiffies, READ_ONCE(wb->retry_at));
}

static inline bool ocm_wb_can_write(struct ocm_wb *wb, long window)
{
	return !ocm_wb_is_backing_off(wb) && !list_empty(&wb->queue) &&
	       READ_ONCE(wb->active) < window && !READ_ONCE(wb->region->dying);
}

/* Frees the wbs of a region that is no longer held. Their blocks must have been freed. */
void ocm_wb_destroy_all(struct ocm_region *region);

void ocm_wb_exit(void);

#endif

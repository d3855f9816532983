/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A region has an account for each cgroup that uses it. An account ends with its
 * region, or once its cgroup is removed and it has no users and no blocks.
 */
#ifndef OCM_REGION_WRITEBACK_WB_H
#define OCM_REGION_WRITEBACK_WB_H

#include <linux/rculist.h>
#include <linux/xarray.h>

#include "region/core/deadline.h"

/**
 * struct ocm_wb - a region's pages in one cgroup
 * @users: those that need it to stay, plus one until it is unlisted
 * @rcu: for freeing it
 * @region: the region
 * @budget: the cgroup's, held
 * @region_link: in @region's list
 * @budget_link: in @budget's list
 * @blocks: by number. Its lock, taken with softirqs off, guards the blocks and
 *	    all that follows; the counts are also read without it.
 * @queue: blocks to write, oldest first
 * @oldest: when the first of them joined
 * @unwritten: pages that are dirty or being written
 * @held: sum over the blocks
 * @writeback: likewise
 * @writes: in flight, oldest first, but for those found to wait for a silent donor
 * @moving: the part of @writeback that is in @writes
 * @cleaned: pages whose writeback has succeeded
 * @completions: writes that have ended, well or not
 * @timeouts: those of them that timed out
 * @failing: the last write failed
 * @no_room: if so, because the donors are full
 * @failing_since: if so, when the failures began
 * @retry_at: if so, when to try again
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
	long held;
	long writeback;
	struct list_head writes;
	long moving;
	unsigned long cleaned;
	unsigned long completions;
	unsigned long timeouts;
	bool failing;
	bool no_room;
	unsigned long failing_since;
	unsigned long retry_at;
};

#define ocm_for_each_wb_rcu(wb, region) \
	list_for_each_entry_rcu(wb, &(region)->wb_list, region_link)

/* These create the account if need be. They return a reference, or NULL. */
struct ocm_wb *ocm_wb_of_folio(struct ocm_region *region, struct folio *folio);
struct ocm_wb *ocm_wb_of_current(struct ocm_region *region);

/* Trades the reference to @wb for one to the next. NULL comes first and last. */
struct ocm_wb *ocm_wb_next(struct ocm_region *region, struct ocm_wb *wb);

static inline void ocm_wb_get(struct ocm_wb *wb)
{
	refcount_inc(&wb->users);
}

/* Any context, while the region is held. It never frees the account. */
static inline void ocm_wb_put(struct ocm_wb *wb)
{
	if (wb)
		refcount_dec(&wb->users);
}

static inline bool ocm_wb_can_write(struct ocm_wb *wb, long window)
{
	if (READ_ONCE(wb->failing) && time_before(jiffies, READ_ONCE(wb->retry_at)))
		return false;
	return !list_empty(&wb->queue) && READ_ONCE(wb->moving) < window &&
	       !READ_ONCE(wb->region->dying);
}

/* Frees the accounts of a region that is no longer held. They have no blocks. */
void ocm_wb_destroy_all(struct ocm_region *region);

void ocm_wb_exit(void);

#endif

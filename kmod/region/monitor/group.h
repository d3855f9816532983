/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A group is the heaps (heap/heap.h) of one command and its descendants. It adds up their
 * counters and their local memory. It can also limit that memory, for a user who cannot make a
 * cgroup. Counts are in pages.
 */
#ifndef OCM_REGION_MONITOR_GROUP_H
#define OCM_REGION_MONITOR_GROUP_H

#include "region/monitor/refault.h"

/* The state of cache/clock.c. */
struct ocm_clock {
	struct work_struct work;	/* has a reference to the group while @running */
	atomic_t running;
	u64 resume_at;			/* after it found nothing to evict, in jiffies */
	u64 region;			/* the hand: a region's id, and a page of it */
	pgoff_t index;
	wait_queue_head_t wait;		/* it has evicted something, or stopped */
};

struct ocm_group {
	struct kref refs;		/* files, heaps, regions and the clock */
	struct hlist_node node;
	u64 key;
	long limit;			/* 0 if it has none */
	u32 copies;
	bool encrypt;			/* new heaps; once set, it stays */

	atomic_long_t cached;		/* the regions' resident pages */
	atomic_long_t anonymous;	/* their processes' other pages */
	long peak_local;		/* of those two together; a race can miss a little */

	struct mutex lock;		/* guards the next two */
	struct list_head regions;	/* by rising id */
	struct ocm_ioc_group_query totals;	/* of the regions that have gone, and the peaks */

	struct ocm_clock clock;
	struct ocm_refaults refaults;
};

/* Finds or creates a group, and returns a reference or NULL. */
struct ocm_group *ocm_group_open(const struct ocm_ioc_group *args, work_func_t clock_work);
void ocm_group_put(struct ocm_group *group);

/* Adds a region that has had no fault yet, as the heap of @mm. */
void ocm_group_add(struct ocm_group *group, struct ocm_region *region, struct mm_struct *mm);
/* These take any region: first once it has no holds, then once it has no wbs. */
void ocm_group_remove(struct ocm_region *region);
void ocm_group_put_member(struct ocm_region *region);

/* Holds the group's region with the lowest id at or above @id, if there is one. */
struct ocm_region *ocm_group_hold_next(struct ocm_group *group, u64 id);

/* Brings the group's counts of local pages up to date with one of its regions. */
void ocm_group_count_local(struct ocm_region *region);
/* Call before a region gives memory back to the donors. */
void ocm_group_note_peak(struct ocm_region *region);
void ocm_group_note_refusal(struct ocm_group *group, int err);

void ocm_group_query(struct ocm_group *group, struct ocm_ioc_group_query *query);

static inline struct ocm_group *ocm_limited_group(struct ocm_region *region)
{
	struct ocm_group *group = region->member.group;

	return group && group->limit ? group : NULL;
}

/* How much of the limit the regions may have. One instruction can need several folios. */
static inline long ocm_group_headroom(struct ocm_group *group)
{
	return max3(group->limit - atomic_long_read(&group->anonymous), group->limit / 8,
		    (long)OCM_HUGE_PAGES);
}

static inline long ocm_group_free(struct ocm_group *group)
{
	return ocm_group_headroom(group) - atomic_long_read(&group->cached);
}

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* Counters, for each region and for all that this node ever had. They are per CPU. */
#ifndef OCM_REGION_MONITOR_STATS_H
#define OCM_REGION_MONITOR_STATS_H

#include <linux/oncilla_netlink.h>
#include <linux/percpu.h>

#include "region/core/region.h"

/* Only u64s, so that they can be summed as an array. */
struct ocm_counters {
	u64 hits;		/* faults that did not have to wait */
	u64 waits;		/* faults that did, for whatever reason */
	u64 faults;		/* faults that had to fetch their page from a donor */
	u64 stall_ns;		/* the time of all @waits */
	u64 read;		/* bytes from donors */
	u64 written;		/* bytes to donors */
	u64 prefetched;		/* bytes of @read that were read ahead of use */
	u64 prefetch_used;	/* bytes of @prefetched in folios that were mapped later */
};

struct ocm_node_stats {
	struct ocm_counters counters;
	u64 losses;		/* private regions and swap devices that have lost data */
	u64 wait_time[OCM_HISTOGRAM_BUCKETS];
};

extern struct ocm_node_stats __percpu *ocm_node_stats;

/* Any context. */
#define ocm_count(region, field, amount)				\
do {									\
	u64 __amount = (amount);					\
									\
	this_cpu_add((region)->counters->field, __amount);		\
	this_cpu_add(ocm_node_stats->counters.field, __amount);		\
} while (0)

/*
 * Clears region->unpaged for an I/O that has ended. Unless it failed, counts it and sets
 * region->last_progress. Any context.
 */
void ocm_count_io(struct ocm_region *region, const struct ocm_io *io);
void ocm_count_wait(struct ocm_region *region, u64 ns);

/* A folio that was read ahead is marked, and counts as used once, when it is first mapped. */
void ocm_stats_mark_prefetched(struct folio *folio);
void ocm_count_prefetch_used(struct ocm_region *region, struct folio *folio);
/* Calls ocm_count_prefetch_used() for each mapped folio in the range. */
void ocm_count_mapped(struct ocm_region *region, pgoff_t first, pgoff_t last);

void ocm_stats_of_region(struct ocm_region *region, struct ocm_counters *sum);
void ocm_stats_of_node(struct ocm_node_stats *sum);

#endif

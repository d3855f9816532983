/* SPDX-License-Identifier: GPL-2.0-only */
/* Counters, for each region and for all that this node ever had. They are per CPU. */
#ifndef OCM_REGION_MONITOR_STATS_H
#define OCM_REGION_MONITOR_STATS_H

#include <linux/oncilla_netlink.h>
#include <linux/percpu.h>

#include "region/core/region.h"

/**
 * struct ocm_counters - nothing but u64s, so that they can be summed as an array
 * @hits: faults that did not have to wait
 * @waits: faults that did, for whatever reason
 * @faults: faults that had to fetch their page from a donor
 * @stall_ns: the time of all @waits
 * @read: bytes from donors
 * @written: bytes to donors
 * @prefetched: bytes of @read that were read ahead of use
 * @prefetch_used: bytes of those in folios that were mapped later
 */
struct ocm_counters {
	u64 hits;
	u64 waits;
	u64 faults;
	u64 stall_ns;
	u64 read;
	u64 written;
	u64 prefetched;
	u64 prefetch_used;
};

struct ocm_node_stats {
	struct ocm_counters counters;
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

/* Counts the bytes of an I/O that has ended, unless it failed. Any context. */
void ocm_count_io(struct ocm_region *region, const struct ocm_io *io);
void ocm_count_wait(struct ocm_region *region, u64 ns);

/* For a folio that is being read ahead, and for one that has been mapped. */
void ocm_count_expect(struct folio *folio);
void ocm_count_use(struct ocm_region *region, struct folio *folio);
void ocm_count_mapped(struct ocm_region *region, pgoff_t first, pgoff_t last);

void ocm_stats_of_region(struct ocm_region *region, struct ocm_counters *sum);
void ocm_stats_of_node(struct ocm_node_stats *sum);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Estimates what more local memory would have saved. A page's refault distance is the number of
 * pages that were evicted after it, and are still out when it is read again. With that much more
 * room an LRU would have kept it.
 *
 * Drop-behind evicts a page whatever its distance, to make up for what does not fit. So more room
 * saves those refaults in proportion to all the pages that are out.
 *
 * The kernel's shadow entries hold such distances, but their format is private, and the module's
 * own evictions leave none. So this follows a sample of the pages, chosen by a hash.
 */
#ifndef OCM_REGION_MONITOR_REFAULT_H
#define OCM_REGION_MONITOR_REFAULT_H

#include "region/core/region.h"

#define OCM_REFAULT_SAMPLES	1024
/* Four to each doubling of the distance in pages. */
#define OCM_REFAULT_BUCKETS	(4 * 36)

struct ocm_refault_sample {
	struct ocm_region *region;
	pgoff_t index;
	bool dropped;		/* a run has dropped it behind itself */
	u64 evicted;		/* its place in the order of evictions, or 0 while it is cached */
};

struct ocm_refaults {
	spinlock_t lock;	/* guards the rest */
	unsigned int shift;	/* one page in 2^@shift is sampled; also read without the lock */
	unsigned int nr_samples;
	unsigned int next;	/* the next sample to look for in its cache */
	u64 evictions;
	u64 reads;		/* pages, scaled up from the sample */
	u64 reclaimed[OCM_REFAULT_BUCKETS];	/* the refaults among those, by distance */
	u64 dropped[OCM_REFAULT_BUCKETS];	/* the others, by all the pages that were out */
	struct ocm_refault_sample samples[OCM_REFAULT_SAMPLES];
};

/* Takes zeroed memory. */
void ocm_refaults_init(struct ocm_refaults *refaults);

/* Takes pages that have just been added to the cache. If they are @zero, they are not read. */
void ocm_refaults_fetched(struct ocm_refaults *refaults, struct ocm_region *region, pgoff_t first,
			  unsigned long nr, bool zero);

/* Takes pages that drop-behind is about to evict. */
void ocm_refaults_dropped(struct ocm_refaults *refaults, struct ocm_region *region, pgoff_t first,
			  unsigned long nr);

/* Call after a region's last fetch, and before its store goes. */
void ocm_refaults_forget(struct ocm_refaults *refaults, struct ocm_region *region);

/* Scales @read, all that was read, down to what @more pages of room would have left of it. */
u64 ocm_refaults_estimate(struct ocm_refaults *refaults, u64 read, u64 more);

#endif

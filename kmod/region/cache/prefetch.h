/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_CACHE_PREFETCH_H
#define OCM_REGION_CACHE_PREFETCH_H

#include "region/core/region.h"

/*
 * For a fault whose page was a @miss, or else had PG_readahead. May start reading that page too.
 * Returns whether to wait in ocm_drop_behind_wait() and ocm_throttle_prefetch().
 */
bool ocm_prefetch_fault(struct ocm_region *region, pgoff_t index, vm_flags_t vm_flags, bool miss);

/* For the first store to a clean large folio. Returns whether the thread's stores are scattered. */
bool ocm_prefetch_store(struct ocm_region *region, struct folio *folio, pgoff_t index);

/* Starts reading as much of the range as is likely to stay in memory. */
int ocm_prefetch_range(struct ocm_region *region, u64 start, u64 end);

void ocm_prefetch_init(struct ocm_region *region);
void ocm_prefetch_destroy(struct ocm_region *region);

#endif

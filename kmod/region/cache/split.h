/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A large folio is dirty, and is in use, as a whole. That is wasteful once accesses to it are
 * scattered, so it is then split into single pages.
 */
#ifndef OCM_REGION_CACHE_SPLIT_H
#define OCM_REGION_CACHE_SPLIT_H

#include "region/core/region.h"

/*
 * Splits a folio of a private region if it is clean, and not locked, pinned or mlocked. The
 * caller has one reference. Returns whether the folio has left the cache.
 */
bool ocm_split_folio(struct ocm_region *region, struct folio *folio);

/* Splits the next huge folio that can be split, going round the region. */
void ocm_split_next_huge(struct ocm_region *region);

#endif

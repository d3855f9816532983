/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_NAMED_ACQUIRE_H
#define OCM_REGION_NAMED_ACQUIRE_H

#include "region/core/region.h"

/* Makes loads from a range, not empty, see what the store holds now. */
int ocm_acquire(struct ocm_region *region, u64 start, u64 end);

#endif

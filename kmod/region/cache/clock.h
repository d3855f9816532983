/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Holds a group (monitor/group.h) to its limit. Reclaim knows nothing of that limit, so a work
 * item evicts by the clock algorithm. Modules cannot read accessed bits: the hand unmaps each folio
 * that it passes, and evicts one that has not been mapped again when it comes back.
 */
#ifndef OCM_REGION_CACHE_CLOCK_H
#define OCM_REGION_CACHE_CLOCK_H

#include "region/core/deadline.h"

/* Call at each fault. Starts evicting if it is due, and returns whether to wait for that. */
bool ocm_clock_start(struct ocm_region *region);

/* Waits until the group is within its limit, or cannot get there. Errors as ocm_region_wait(). */
int ocm_clock_wait(struct ocm_region *region, const struct ocm_deadline *deadline);

void ocm_clock_work(struct work_struct *work);

#endif

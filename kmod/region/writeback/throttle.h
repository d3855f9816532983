/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_WRITEBACK_THROTTLE_H
#define OCM_REGION_WRITEBACK_THROTTLE_H

#include "region/writeback/wb.h"

/* Call with no folio locked, before dirtying a page. Errors as ocm_region_wait(). */
int ocm_throttle_writer(struct ocm_wb *wb, pgoff_t index, struct ocm_deadline *deadline);

/* Call before retrying a failed allocation: starts writeback and pauses. Errors likewise. */
int ocm_throttle_nomem(struct ocm_region *region, struct ocm_deadline *deadline);

/*
 * Call on faults. Pages that are fetched into full memory push others out, but reclaim can only
 * choose among the clean ones. So this writes the oldest dirty pages, by their share of memory.
 */
void ocm_throttle_reader(struct ocm_region *region);

/* Writes and waits, so that reclaim has older pages to take than those that were read ahead. */
int ocm_throttle_prefetch(struct ocm_region *region, struct ocm_deadline *deadline);

int ocm_throttle_init(void);
void ocm_throttle_exit(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_WRITEBACK_FLUSH_H
#define OCM_REGION_WRITEBACK_FLUSH_H

#include "region/core/region.h"

/* Returns once the store has all changes made to the range so far; -EIO if any of it is lost. */
int ocm_flush(struct ocm_region *region, u64 start, u64 end);

/* Flushes the whole region. Lost ranges are not an error. */
int ocm_flush_ignore_lost(struct ocm_region *region);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes the unsent bytes of one block's sealed twins, and no others. */
#ifndef OCM_REGION_WRITEBACK_DIFF_H
#define OCM_REGION_WRITEBACK_DIFF_H

#include "region/core/region.h"

/*
 * @vec has a twin for each of @pages of block @nr, and must last until @done is
 * called. That is once, as for &ocm_io.done.
 */
void ocm_diff_write(struct ocm_region *region, unsigned long nr, unsigned long pages,
		    const struct bio_vec *vec, void (*done)(void *owner, int error), void *owner);

#endif

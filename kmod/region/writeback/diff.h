/* SPDX-License-Identifier: GPL-2.0-only */
/* The writes that store the unsent bytes of one block's sealed twins, and no others. */
#ifndef OCM_REGION_WRITEBACK_DIFF_H
#define OCM_REGION_WRITEBACK_DIFF_H

#include "region/core/region.h"

struct ocm_diff {
	/* For each run of scattered pages: those pages, and then their masks. */
	struct bio_vec masked[2 * OCM_BLOCK_PAGES];
	unsigned int nr_ios;
	struct ocm_io ios[];
};

/*
 * @vec has a twin for each of @pages of block @nr, and must last until the writes have ended.
 * The caller submits them, and then frees the diff with kfree().
 */
struct ocm_diff *ocm_diff_create(unsigned long nr, unsigned long pages, const struct bio_vec *vec);

#endif

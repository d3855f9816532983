/* SPDX-License-Identifier: GPL-2.0-only */
/* A diff is the I/Os that write the unsent bytes (twin.h) of one block, and no other bytes. */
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
 * @vec has a twin for each of @pages of block @nr, and must last until the I/Os have completed.
 * The caller submits them, and afterwards frees the diff with kfree(). NULL if out of memory.
 */
struct ocm_diff *ocm_diff_create(unsigned long nr, unsigned long pages, const struct bio_vec *vec);

#endif

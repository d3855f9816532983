/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_WRITEBACK_WRITEBACK_H
#define OCM_REGION_WRITEBACK_WRITEBACK_H

#include "region/writeback/dirty.h"

enum ocm_write_reason {
	OCM_WRITE_TO_CLEAN,		/* pinned folios are left alone */
	OCM_WRITE_TO_FLUSH,
	OCM_WRITE_RANGE_LOCKED,	/* a flush that holds OCM_RANGE_SHARED */
};

/*
 * Writes block @nr. Returns the pages put under writeback, -ENOENT if there is
 * no such block to claim, or -ENOMEM.
 */
long ocm_writeback_block(struct ocm_wb *wb, unsigned long nr, enum ocm_write_reason reason);

/*
 * Starts a batch of the account's oldest blocks, as far as @window allows, and
 * waits for nothing. Returns the pages that will become clean.
 */
long ocm_writeback_oldest(struct ocm_wb *wb, long window);

/*
 * Returns the pages that are being written to donors that answer. Only those
 * fill the window, so that one silent donor does not hold up the others.
 */
long ocm_writeback_moving(struct ocm_wb *wb);

#endif

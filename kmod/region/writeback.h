/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_WRITEBACK_H
#define OCM_REGION_WRITEBACK_H

#include "region/dirty.h"

/*
 * Starts a batch of the account's oldest blocks, as far as @window allows, and
 * waits for nothing. Returns the pages that will become clean.
 */
long ocm_writeback_oldest(struct ocm_account *account, long window);

/*
 * Returns the pages that are being written to donors that answer. Only those
 * fill the window, so that one silent donor does not hold up the others.
 */
long ocm_writeback_moving(struct ocm_account *account);

/* Returns once the store has every store made so far; -EIO if any is lost. */
int ocm_writeback_flush(struct ocm_region *region, u64 start, u64 end);

#endif

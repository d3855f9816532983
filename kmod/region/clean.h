/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_CLEAN_H
#define OCM_REGION_CLEAN_H

#include "region/dirty.h"

/* Call with no folio locked, before dirtying a page. Errors as ocm_region_wait(). */
int ocm_clean_throttle(struct ocm_account *account, pgoff_t index, struct ocm_deadline *deadline);

/* Call when an allocation failed and must be tried again. Errors likewise. */
int ocm_clean_squeeze(struct ocm_region *region, struct ocm_deadline *deadline);

/*
 * Call on faults. Pages that were dirtied long ago would keep their room for
 * ever from a program that now only reads, so some are written as it does.
 */
void ocm_clean_expire(struct ocm_region *region);

int ocm_clean_init(void);
void ocm_clean_exit(void);

#endif

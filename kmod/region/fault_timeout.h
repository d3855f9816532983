/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_FAULT_TIMEOUT_H
#define OCM_REGION_FAULT_TIMEOUT_H

#include "region/core/region.h"

/* Both are about the calling thread's fault on page @index. @user_mode is FAULT_FLAG_USER. */
void ocm_fault_timeout_add(struct ocm_region *region, pgoff_t index, bool user_mode);
bool ocm_fault_timed_out(struct ocm_region *region, pgoff_t index, bool user_mode);

void ocm_fault_timeout_destroy(struct ocm_region *region);

#endif

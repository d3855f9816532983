/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_FAULT_H
#define OCM_REGION_FAULT_H

#include "region/region.h"

int ocm_fault_mmap(struct ocm_region *region, struct vm_area_struct *vma);
void ocm_fault_destroy(struct ocm_region *region);

#endif

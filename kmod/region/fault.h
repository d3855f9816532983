/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_FAULT_H
#define OCM_REGION_FAULT_H

#include "region/handle.h"

int ocm_fault_mmap(struct ocm_handle *handle, struct vm_area_struct *vma);
void ocm_fault_destroy(struct ocm_region *region);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_FAULT_H
#define OCM_REGION_FAULT_H

#include "region/core/region.h"

extern const struct vm_operations_struct ocm_region_vm_ops;

/* Points @vma at an inner file (handle.h). Pages past the inode's size raise SIGBUS. */
int ocm_inner_file_mmap(struct file *file, struct vm_area_struct *vma);

/*
 * What a fault does, for read() and write(). Each returns the page's folio, up to date and with a
 * reference. For a write it is also locked and dirty. Errors as ocm_region_wait(), -EIO for a
 * lost page, and for a write those of getting memory from donors, with -ENOSPC for -ENOMEM.
 */
struct folio *ocm_fault_for_read(struct ocm_region *region, pgoff_t index);
struct folio *ocm_fault_for_write(struct ocm_region *region, pgoff_t index);

#endif

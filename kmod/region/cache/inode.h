/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_CACHE_INODE_H
#define OCM_REGION_CACHE_INODE_H

#include "region/core/region.h"

/* Sets region->mapping, with a reference. */
int ocm_inode_create(struct ocm_region *region);

/* Returns a new inner file; see handle.h. */
struct file *ocm_inode_open(struct ocm_region *region, int flags,
			    const struct file_operations *fops);

/* Likewise for a descriptor, on a new inode that has the region's size but none of its pages. */
struct file *ocm_inode_open_empty(struct ocm_region *region, int flags,
				  const struct file_operations *fops);

/* Whether a folio that the caller has pinned belongs to some region. */
bool ocm_inode_owns(struct folio *folio);

int ocm_inode_init(void);
void ocm_inode_exit(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* read(), write() and lseek() on a region. Its size is that of its inode. */
#ifndef OCM_REGION_RW_H
#define OCM_REGION_RW_H

#include <linux/uio.h>

#include "region/core/region.h"

static inline loff_t ocm_region_size(struct ocm_region *region)
{
	return i_size_read(region->mapping->host);
}

loff_t ocm_region_llseek(struct ocm_region *region, struct file *file, loff_t offset, int whence);
ssize_t ocm_region_read(struct ocm_region *region, struct kiocb *iocb, struct iov_iter *to);
/* Stops at the size, and fails there with -EFBIG. */
ssize_t ocm_region_write(struct ocm_region *region, struct kiocb *iocb, struct iov_iter *from);

/* Ignores the size. Advances *@pos by what it has stored, also if it fails. */
int ocm_region_store(struct ocm_region *region, loff_t *pos, struct iov_iter *from);

#endif

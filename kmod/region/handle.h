/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A handle is one open of a region. Only a named region can have several.
 *
 * Each handle has an inner file, on the region's inode. The file that was opened and every VMA
 * hold a reference to the inner file, and the handle ends when the inner file is released.
 */
#ifndef OCM_REGION_HANDLE_H
#define OCM_REGION_HANDLE_H

#include "region/core/region.h"

struct ocm_handle {
	struct ocm_region *region;	/* the handle is one of its users */
	struct file *file;		/* the inner file, which owns the handle */
	struct ocm_async *async;	/* asynchronous transfers and pinned buffers */
	struct ocm_member *member;	/* NULL unless the region is named */
	bool writable;
	struct ocm_poller poller;	/* listed until ocm_handle_close() */
	refcount_t refs;		/* @leave_work, and the task that waits for it */
	bool left;			/* @member has been closed */
	struct work_struct leave_work;	/* flushes the region, and then closes @member */
	struct ocm_closing closing;	/* listed until @leave_work ends */
	kuid_t uid;			/* who opened it */
};

/* Takes over the references to @region and @member, also if it fails. @poll_queue may be NULL. */
struct ocm_handle *ocm_handle_create(struct ocm_region *region, struct ocm_member *member,
				     bool writable, wait_queue_head_t *poll_queue);

/* Drops the reference of the file that was opened. Mappings keep the handle alive. */
void ocm_handle_close(struct ocm_handle *handle);

__poll_t ocm_handle_poll(struct ocm_handle *handle);

/* Operations of any file on a region's inode. */
int ocm_inner_file_fsync(struct file *file, loff_t start, loff_t last, int datasync);
int ocm_inner_file_fadvise(struct file *file, loff_t start, loff_t length, int advice);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* A handle is one open of a region. Only a named region can have several. */
#ifndef OCM_REGION_HANDLE_H
#define OCM_REGION_HANDLE_H

#include "region/core/region.h"

/**
 * struct ocm_handle - what the device's file and its mappings hold
 * @region: the region, as one of its users
 * @file: the inner file, which VMAs point at. It owns the handle.
 * @async: asynchronous transfers and pinned buffers
 * @member: in a named region, else NULL
 * @writable: it may change the region
 * @poller: in the region's list while the device's file is open
 * @refs: @leave_work, and whoever waits for it
 * @left: @member is closed
 * @leave_work: releases the stores, and then closes @member
 * @closing: listed while @leave_work is due
 * @uid: who opened it
 */
struct ocm_handle {
	struct ocm_region *region;
	struct file *file;
	struct ocm_async *async;
	struct ocm_member *member;
	bool writable;
	struct ocm_poller poller;
	refcount_t refs;
	bool left;
	struct work_struct leave_work;
	struct ocm_closing closing;
	kuid_t uid;
};

/* Takes over the reference to @region and @member, also if it fails. */
struct ocm_handle *ocm_handle_create(struct ocm_region *region, struct ocm_member *member,
				     bool writable, wait_queue_head_t *watcher);

/* The device's file is done with it. Mappings keep it alive. */
void ocm_handle_close(struct ocm_handle *handle);

__poll_t ocm_handle_poll(struct ocm_handle *handle);

/* In fault.c, with the operations of the VMA. */
int ocm_handle_mmap(struct ocm_handle *handle, struct vm_area_struct *vma);

#endif

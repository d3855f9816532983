/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files behind /dev/oncilla share. */
#ifndef OCM_API_IOCTL_IOCTL_H
#define OCM_API_IOCTL_IOCTL_H

#include <linux/mutex.h>
#include <linux/oncilla.h>

#include "region/handle.h"
#include "region/lifecycle.h"

/**
 * struct ocm_file - an open file of the device
 * @create_lock: taken to set @handle
 * @handle: set once, and read without the lock
 * @poll_wait: for poll(), which may begin before there is a region
 */
struct ocm_file {
	struct mutex create_lock;
	struct ocm_handle *handle;
	wait_queue_head_t poll_wait;
};

/**
 * struct ocm_ioctl - an ioctl in progress
 * @file: its file
 * @handle: the file's; NULL only for ioctls that need none
 * @region: @handle's
 * @user: the caller's structure
 * @size: how much of it we know
 * @arg: our copy
 */
struct ocm_ioctl {
	struct file *file;
	struct ocm_handle *handle;
	struct ocm_region *region;
	void __user *user;
	size_t size;
	union {
		struct ocm_ioc_create create;
		struct ocm_ioc_snapshot snapshot;
		struct ocm_ioc_query query;
		struct ocm_ioc_range range;
		struct ocm_ioc_lost lost;
		struct ocm_ioc_pin pin;
		struct ocm_ioc_unpin unpin;
		struct ocm_ioc_batch batch;
		struct ocm_ioc_reap reap;
		struct ocm_ioc_open open;
		struct ocm_ioc_join join;
		struct ocm_ioc_commit commit;
		struct ocm_ioc_unlink unlink;
		struct ocm_ioc_list list;
		struct ocm_ioc_atomic atomic;
		struct ocm_ioc_wait wait;
		struct ocm_ioc_member member;
	} arg;
};

/* Copies the structure back to the caller. */
int ocm_ioctl_respond(struct ocm_ioctl *call);

/* Gives the file the handle that @make makes, and responds. Fails with @taken if it has one. */
int ocm_ioctl_attach(struct ocm_ioctl *call,
		     struct ocm_handle *(*make)(struct ocm_ioctl *call, wait_queue_head_t *watcher),
		     int taken);

/* Fails with -EOVERFLOW or -ERANGE. */
int ocm_check_range(struct ocm_region *region, u64 offset, u64 length);

/* Returns a reference to the region behind a descriptor, -EBADF or -ENODATA. */
struct ocm_region *ocm_device_region(unsigned int fd);

/* Likewise its handle, with a reference to the inner file. */
struct ocm_handle *ocm_device_handle(unsigned int fd);

/* The region of any file, or NULL. It lasts as long as the file. */
struct ocm_region *ocm_device_peek(struct file *file);

int ocm_ioctl_create(struct ocm_ioctl *call);
int ocm_ioctl_snapshot(struct ocm_ioctl *call);
int ocm_ioctl_reserve(struct ocm_ioctl *call);
int ocm_ioctl_unreserve(struct ocm_ioctl *call);
int ocm_ioctl_query(struct ocm_ioctl *call);
int ocm_ioctl_discard(struct ocm_ioctl *call);
int ocm_ioctl_prefetch(struct ocm_ioctl *call);
int ocm_ioctl_evict(struct ocm_ioctl *call);
int ocm_ioctl_flush(struct ocm_ioctl *call);
int ocm_ioctl_lost(struct ocm_ioctl *call);
int ocm_ioctl_pin(struct ocm_ioctl *call);
int ocm_ioctl_unpin(struct ocm_ioctl *call);
int ocm_ioctl_transfer(struct ocm_ioctl *call);
int ocm_ioctl_submit(struct ocm_ioctl *call);
int ocm_ioctl_reap(struct ocm_ioctl *call);
int ocm_ioctl_open(struct ocm_ioctl *call);
int ocm_ioctl_join(struct ocm_ioctl *call);
int ocm_ioctl_commit(struct ocm_ioctl *call);
int ocm_ioctl_unlink(struct ocm_ioctl *call);
int ocm_ioctl_list(struct ocm_ioctl *call);
int ocm_ioctl_acquire(struct ocm_ioctl *call);
int ocm_ioctl_atomic(struct ocm_ioctl *call);
int ocm_ioctl_wait(struct ocm_ioctl *call);
int ocm_ioctl_member(struct ocm_ioctl *call);

#endif

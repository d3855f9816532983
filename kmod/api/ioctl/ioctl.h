/* SPDX-License-Identifier: GPL-2.0-only */
/* The character device, /dev/oncilla, and the handlers of its ioctls. */
#ifndef OCM_API_IOCTL_IOCTL_H
#define OCM_API_IOCTL_IOCTL_H

#include <linux/fs.h>
#include <linux/oncilla.h>

#include "region/handle.h"
#include "region/lifecycle.h"

/**
 * struct ocm_ioctl - an ioctl in progress
 * @file: the open file of the device
 * @handle: @file's handle; NULL only for the ioctls in NEED_NO_REGION
 * @region: @handle's region
 * @group: @file's group of heaps, or NULL
 * @user: the caller's structure
 * @size: the bytes of @user that both the caller and the module know
 * @arg: a copy of @user, padded with zeros
 */
struct ocm_ioctl {
	struct file *file;
	struct ocm_handle *handle;
	struct ocm_region *region;
	struct ocm_group *group;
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
		struct ocm_ioc_group group;
		struct ocm_ioc_group_query group_query;
		struct ocm_ioc_reopen reopen;
		struct ocm_ioc_expire expire;
		struct ocm_ioc_silent silent;
	} arg;
};

int ocm_chardev_init(void);
void ocm_chardev_exit(void);

/* Copies @call->arg back to the caller. Handlers also call it early, to find a bad pointer. */
int ocm_ioctl_respond(struct ocm_ioctl *call);

/* Installs the handle from @make, and responds. Returns @taken if the file has a handle. */
int ocm_ioctl_attach(struct ocm_ioctl *call,
		     struct ocm_handle *(*make)(struct ocm_ioctl *call,
						wait_queue_head_t *poll_queue),
		     int taken);

/* Takes over the reference to @group. Fails with -EEXIST if the file has a handle or a group. */
int ocm_ioctl_set_group(struct ocm_ioctl *call, struct ocm_group *group);

/* Returns -EBADF unless @file is open for reading and, if @write, for writing too. */
static inline int ocm_check_file_mode(const struct file *file, bool write)
{
	return file->f_mode & FMODE_READ && (!write || file->f_mode & FMODE_WRITE) ? 0 : -EBADF;
}

/* Fails with -EOVERFLOW or -ERANGE. */
int ocm_check_range(struct ocm_region *region, u64 offset, u64 length);

/* Returns a reference to the region behind a descriptor, -EBADF or -ENODATA. */
struct ocm_region *ocm_region_from_fd(unsigned int fd);

/* Likewise the descriptor's handle. The caller puts the reference with fput(handle->file). */
struct ocm_handle *ocm_handle_from_fd(unsigned int fd);

/* The region of @file, which may be any file, or NULL. Valid as long as @file is. */
struct ocm_region *ocm_file_region(struct file *file);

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
int ocm_ioctl_expire(struct ocm_ioctl *call);
int ocm_ioctl_list(struct ocm_ioctl *call);
int ocm_ioctl_silent(struct ocm_ioctl *call);
int ocm_ioctl_acquire(struct ocm_ioctl *call);
int ocm_ioctl_atomic(struct ocm_ioctl *call);
int ocm_ioctl_wait(struct ocm_ioctl *call);
int ocm_ioctl_member(struct ocm_ioctl *call);
int ocm_ioctl_group(struct ocm_ioctl *call);
int ocm_ioctl_group_query(struct ocm_ioctl *call);
int ocm_ioctl_reopen(struct ocm_ioctl *call);

#endif

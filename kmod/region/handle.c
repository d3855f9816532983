// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cred.h>
#include <linux/fadvise.h>
#include <linux/falloc.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "named/named.h"
#include "region/cache/inode.h"
#include "region/cache/prefetch.h"
#include "region/core/closing.h"
#include "region/core/range_lock.h"
#include "region/handle.h"
#include "region/monitor/job_tag.h"
#include "region/writeback/dirty.h"
#include "region/writeback/flush.h"
#include "region/xfer/async.h"
#include "region/xfer/batch.h"

__poll_t ocm_handle_poll(struct ocm_handle *handle)
{
	__poll_t events = 0;

	if (ocm_store_lost_bytes(handle->region->store))
		events |= EPOLLERR | EPOLLPRI;
	if (ocm_async_ready(handle->async))
		events |= EPOLLIN | EPOLLRDNORM;
	return events;
}

static void handle_put(struct ocm_handle *handle)
{
	if (!refcount_dec_and_test(&handle->refs))
		return;
	ocm_async_put(handle->async);
	kfree(handle);
}

/* The puts of a killed task go on without it, so first wait for their range locks. */
static int handle_flush(struct ocm_region *region)
{
	return ocm_wait_range_unlocked(region, 0, region->length) ?:
	       ocm_flush(region, 0, region->length);
}

static void handle_finish_writing(struct ocm_handle *handle)
{
	unsigned long until = jiffies + ocm_store_lease();
	struct ocm_region *region = handle->region;
	int err;

	ocm_async_wait_closed(handle->async);
	/* A silent donor has until the lease ends to come back. */
	do {
		err = handle_flush(region);
	} while (err == -ETIMEDOUT && time_before(jiffies, until) && module_is_live(THIS_MODULE));
	if (err && ocm_dirty_pages(region))
		pr_warn_ratelimited("region %llu: closed with stores that could not be written\n",
				    region->id);
}

static void handle_leave_work(struct work_struct *work)
{
	struct ocm_handle *handle = container_of(work, struct ocm_handle, leave_work);
	struct ocm_region *region = handle->region;

	if (handle->writable && region->length)
		handle_finish_writing(handle);
	if (handle->writable)
		atomic_dec(&region->writers);
	ocm_member_close(handle->member);

	WRITE_ONCE(handle->left, true);
	ocm_wake(&region->wait);

	/* Put first: if that closes the region, closing_wait_all() must see no gap. */
	ocm_region_hold(region);
	ocm_region_put(region);
	ocm_closing_end(&handle->closing);
	ocm_region_unhold(region);
	handle_put(handle);
}

/* Waits for @leave_work, so that after close() or exit() other nodes can see what was written. */
static void handle_leave(struct ocm_handle *handle)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_region *region = handle->region;

	refcount_inc(&handle->refs);
	ocm_region_hold(region);
	ocm_closing_begin(&handle->closing, region, handle->uid);
	queue_work(ocm_teardown_wq, &handle->leave_work);
	if (!(current->flags & PF_KTHREAD) && !ocm_caller_was_killed())
		ocm_region_wait(region, &region->wait, READ_ONCE(handle->left), &deadline);
	handle_put(handle);
	ocm_region_unhold(region);
}

static int inner_file_release(struct inode *inode, struct file *file)
{
	struct ocm_handle *handle = file->private_data;
	struct ocm_region *region = handle->region;

	if (handle->member) {
		handle_leave(handle);
	} else {
		handle_put(handle);
		ocm_region_put(region);
	}
	return 0;
}

int ocm_inner_file_fsync(struct file *file, loff_t start, loff_t last, int datasync)
{
	struct ocm_region *region = ocm_region_of(file->f_mapping);
	u64 end = min_t(u64, (u64)last + 1, region->length);

	return start < end ? ocm_uapi_errno(ocm_flush(region, start, end)) : 0;
}

/* Serves MADV_REMOVE, which passes whole pages. */
static long inner_file_fallocate(struct file *file, int mode, loff_t start, loff_t length)
{
	struct ocm_region *region = ocm_region_of(file->f_mapping);
	u64 end = min_t(u64, start + length, PFN_PHYS(region->pages));

	if (mode != (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE) || !PAGE_ALIGNED(start | length))
		return -EOPNOTSUPP;
	return start < end ? ocm_uapi_errno(ocm_region_discard(region, start, end)) : 0;
}

/* Serves MADV_WILLNEED. */
int ocm_inner_file_fadvise(struct file *file, loff_t start, loff_t length, int advice)
{
	struct ocm_region *region = ocm_region_of(file->f_mapping);
	u64 end = min_t(u64, (u64)start + length, region->length);

	if (advice == POSIX_FADV_WILLNEED && start < end)
		ocm_prefetch_range(region, start, end);
	return 0;
}

static const struct file_operations inner_fops = {
	.owner = THIS_MODULE,
	.release = inner_file_release,
	.fsync = ocm_inner_file_fsync,
	.fallocate = inner_file_fallocate,
	.fadvise = ocm_inner_file_fadvise,
};

void ocm_handle_close(struct ocm_handle *handle)
{
	struct ocm_region *region = handle->region;

	spin_lock(&region->lock);
	list_del(&handle->poller.link);
	spin_unlock(&region->lock);

	/* With no name, no mapping and no copy from the region, nobody needs the I/O in flight. */
	if (!handle->member && file_count(handle->file) == 1 && kref_read(&region->users) == 1)
		ocm_region_abort(region);
	ocm_async_close(handle->async);
	fput(handle->file);
}

struct ocm_handle *ocm_handle_create(struct ocm_region *region, struct ocm_member *member,
				     bool writable, wait_queue_head_t *poll_queue)
{
	struct ocm_handle *handle = kzalloc(sizeof(*handle), GFP_KERNEL_ACCOUNT);
	int err = -ENOMEM;

	if (!handle)
		goto err_region;
	handle->region = region;
	handle->member = member;
	handle->writable = writable;
	handle->poller.queue = poll_queue;
	handle->uid = current_euid();
	refcount_set(&handle->refs, 1);
	INIT_WORK(&handle->leave_work, handle_leave_work);

	handle->async = ocm_async_alloc(region);
	if (!handle->async)
		goto err_handle;

	handle->file = ocm_inode_open(region, writable ? O_RDWR : O_RDONLY, &inner_fops);
	if (IS_ERR(handle->file)) {
		err = PTR_ERR(handle->file);
		goto err_async;
	}

	handle->file->private_data = handle;
	ocm_job_tag_add(region);
	atomic_add(writable, &region->writers);
	ocm_async_open(handle->async);
	spin_lock(&region->lock);
	list_add(&handle->poller.link, &region->pollers);
	spin_unlock(&region->lock);
	return handle;

err_async:
	ocm_async_put(handle->async);
err_handle:
	kfree(handle);
err_region:
	if (member)
		ocm_member_close(member);
	ocm_region_put(region);
	return ERR_PTR(err);
}

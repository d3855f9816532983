// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cred.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "named/named.h"
#include "region/cache/inode.h"
#include "region/core/range_lock.h"
#include "region/handle.h"
#include "region/writeback/dirty.h"
#include "region/writeback/flush.h"
#include "region/xfer/async.h"

void ocm_region_wake_watchers(struct ocm_region *region, __poll_t events)
{
	struct ocm_handle *handle;

	spin_lock(&region->lock);
	list_for_each_entry(handle, &region->handles, link)
		wake_up_poll(handle->watcher, events);
	spin_unlock(&region->lock);
}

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

/* The puts of a caller that was killed go on without it, behind their fences. */
static int release_all(struct ocm_region *region)
{
	return ocm_wait_range_unlocked(region, 0, region->length) ?: ocm_flush(region, 0, region->length);
}

static void handle_finish_writing(struct ocm_handle *handle)
{
	unsigned long until = jiffies + ocm_store_lease();
	struct ocm_region *region = handle->region;
	int err;

	ocm_async_wait_closed(handle->async);
	/* A silent donor has until the lease ends to come back. */
	do {
		err = release_all(region);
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

	/* If this ends the region, list that first, so that waiters see no gap. */
	ocm_region_hold(region);
	ocm_region_put(region);
	ocm_closing_end(&handle->closing);
	ocm_region_unhold(region);
	handle_put(handle);
}

/* What a program does after close() or exit() may count on the release. */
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

void ocm_handle_release(struct ocm_handle *handle)
{
	struct ocm_region *region = handle->region;

	if (handle->member) {
		handle_leave(handle);
	} else {
		handle_put(handle);
		ocm_region_put(region);
	}
}

void ocm_handle_close(struct ocm_handle *handle)
{
	struct ocm_region *region = handle->region;

	spin_lock(&region->lock);
	list_del(&handle->link);
	spin_unlock(&region->lock);

	/* With no name, no mapping and no copy left, nobody needs what is in flight. */
	if (!handle->member && file_count(handle->file) == 1 && kref_read(&region->users) == 1)
		ocm_region_abort(region);
	ocm_async_close(handle->async);
	fput(handle->file);
}

struct ocm_handle *ocm_handle_create(struct ocm_region *region, struct ocm_member *member,
				     bool writable, wait_queue_head_t *watcher)
{
	struct ocm_handle *handle = kzalloc(sizeof(*handle), GFP_KERNEL_ACCOUNT);
	int err = -ENOMEM;

	if (!handle)
		goto err_region;
	handle->region = region;
	handle->member = member;
	handle->writable = writable;
	handle->watcher = watcher;
	handle->uid = current_euid();
	refcount_set(&handle->refs, 1);
	INIT_WORK(&handle->leave_work, handle_leave_work);

	handle->async = ocm_async_alloc(region);
	if (!handle->async)
		goto err_handle;

	handle->file = ocm_inode_open(handle);
	if (IS_ERR(handle->file)) {
		err = PTR_ERR(handle->file);
		goto err_queue;
	}

	ocm_job_tag_add(region);
	atomic_add(writable, &region->writers);
	ocm_async_open(handle->async);
	spin_lock(&region->lock);
	list_add(&handle->link, &region->handles);
	spin_unlock(&region->lock);
	return handle;

err_queue:
	ocm_async_put(handle->async);
err_handle:
	kfree(handle);
err_region:
	if (member)
		ocm_member_close(member);
	ocm_region_put(region);
	return ERR_PTR(err);
}

// SPDX-License-Identifier: GPL-2.0-only

#include <linux/completion.h>
#include <linux/poll.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "region/xfer/async.h"
#include "region/xfer/xfer.h"

struct ocm_async {
	refcount_t refs;		/* the handle, and @ctx from open until it has drained */
	struct ocm_xfer_ctx ctx;	/* holds the region from open until it has drained */
	struct xarray buffers;		/* by buffer handle */
	u32 next_handle;		/* cyclic, so that a stale handle is not soon reused */
	atomic_t nr_buffers;		/* in @buffers, or about to be */
	atomic_t pending;		/* requests that exist */
	spinlock_t lock;		/* guards the next two */
	struct list_head ended;		/* requests to reap */
	unsigned int nr_ended;
	wait_queue_head_t wait;		/* woken when @nr_ended rises or @pending falls */
	struct completion drained;	/* completed when @ctx has drained */
};

int ocm_async_pin(struct ocm_async *async, u64 addr, u64 length, u32 *handle)
{
	struct ocm_buffer *buffer;
	int err;

	if (!atomic_add_unless(&async->nr_buffers, 1, OCM_MAX_BUFFERS))
		return -EMFILE;

	buffer = ocm_buffer_pin(addr, length);
	if (IS_ERR(buffer)) {
		err = PTR_ERR(buffer);
		goto err_count;
	}

	err = xa_alloc_cyclic(&async->buffers, handle, buffer, xa_limit_31b, &async->next_handle,
			      GFP_KERNEL_ACCOUNT);
	if (err >= 0)
		return 0;

	ocm_buffer_put(buffer);
err_count:
	atomic_dec(&async->nr_buffers);
	return err;
}

int ocm_async_unpin(struct ocm_async *async, u32 handle)
{
	struct ocm_buffer *buffer = xa_erase(&async->buffers, handle);

	if (!buffer)
		return -ENOENT;
	atomic_dec(&async->nr_buffers);
	ocm_buffer_put(buffer);
	return 0;
}

struct ocm_buffer *ocm_async_buffer(struct ocm_async *async, u32 handle)
{
	struct ocm_buffer *buffer;

	xa_lock(&async->buffers);
	buffer = xa_load(&async->buffers, handle);
	if (buffer)
		kref_get(&buffer->refs);
	xa_unlock(&async->buffers);
	return buffer;
}

struct ocm_request *ocm_async_new_request(struct ocm_async *async)
{
	struct ocm_request *req = kzalloc(sizeof(*req), GFP_KERNEL_ACCOUNT);

	if (!req)
		return ERR_PTR(-ENOMEM);
	if (!atomic_add_unless(&async->pending, 1, OCM_MAX_PENDING)) {
		kfree(req);
		return ERR_PTR(-EAGAIN);
	}
	return req;
}

void ocm_async_free_request(struct ocm_async *async, struct ocm_request *req)
{
	ocm_request_release(async->ctx.region, req);
	kfree(req);
	atomic_dec(&async->pending);
	ocm_wake(&async->wait);
}

void ocm_async_submit(struct ocm_async *async, struct list_head *reqs)
{
	struct ocm_request *req;

	list_for_each_entry(req, reqs, link) {
		req->submitted = jiffies;
		if (!req->buffer && !req->source) {
			req->mm = current->mm;
			mmgrab(req->mm);
		}
	}
	ocm_xfer_add(&async->ctx, reqs);
}

static void async_add_ended(struct ocm_async *async, struct ocm_request *req, bool first)
{
	spin_lock(&async->lock);
	list_add(&req->link, first ? &async->ended : async->ended.prev);
	WRITE_ONCE(async->nr_ended, async->nr_ended + 1);
	spin_unlock(&async->lock);
	ocm_wake(&async->wait);
	ocm_region_wake_pollers(async->ctx.region, EPOLLIN | EPOLLRDNORM);
}

static void async_finished(struct ocm_xfer_ctx *ctx, struct ocm_request *req)
{
	async_add_ended(container_of(ctx, struct ocm_async, ctx), req, false);
}

void ocm_async_put_back(struct ocm_async *async, struct ocm_request *req)
{
	async_add_ended(async, req, true);
}

struct ocm_request *ocm_async_take(struct ocm_async *async)
{
	struct ocm_request *req;

	spin_lock(&async->lock);
	req = list_first_entry_or_null(&async->ended, struct ocm_request, link);
	if (req) {
		list_del(&req->link);
		WRITE_ONCE(async->nr_ended, async->nr_ended - 1);
	}
	spin_unlock(&async->lock);
	return req;
}

bool ocm_async_ready(struct ocm_async *async)
{
	return READ_ONCE(async->nr_ended);
}

static bool async_has_ended(struct ocm_async *async, unsigned int count)
{
	return READ_ONCE(async->nr_ended) >= min_t(u32, count, atomic_read(&async->pending));
}

int ocm_async_wait(struct ocm_async *async, unsigned int count, long timeout)
{
	if (wait_event_interruptible_timeout(async->wait, async_has_ended(async, count),
					     timeout) < 0)
		return -EINTR;
	return 0;
}

static void async_drained(struct ocm_xfer_ctx *ctx)
{
	struct ocm_async *async = container_of(ctx, struct ocm_async, ctx);
	struct ocm_region *region = ctx->region;
	struct ocm_request *req;

	while ((req = ocm_async_take(async)))
		ocm_async_free_request(async, req);
	complete_all(&async->drained);
	ocm_async_put(async);
	ocm_region_unhold(region);
}

static const struct ocm_xfer_ops async_ops = {
	.finished = async_finished,
	.drained = async_drained,
};

struct ocm_async *ocm_async_alloc(struct ocm_region *region)
{
	struct ocm_async *async = kzalloc(sizeof(*async), GFP_KERNEL_ACCOUNT);

	if (!async)
		return NULL;
	refcount_set(&async->refs, 1);
	ocm_xfer_init(&async->ctx, region, &async_ops);
	xa_init_flags(&async->buffers, XA_FLAGS_ALLOC1);
	spin_lock_init(&async->lock);
	INIT_LIST_HEAD(&async->ended);
	init_waitqueue_head(&async->wait);
	init_completion(&async->drained);
	return async;
}

void ocm_async_open(struct ocm_async *async)
{
	refcount_inc(&async->refs);
	ocm_region_hold(async->ctx.region);
}

void ocm_async_close(struct ocm_async *async)
{
	bool in_flight = !async_has_ended(async, OCM_MAX_PENDING);
	struct ocm_buffer *buffer;
	unsigned long handle;

	xa_for_each(&async->buffers, handle, buffer)
		ocm_async_unpin(async, handle);
	ocm_xfer_stop(&async->ctx);

	/* No timeout is needed here: the store gives every I/O a deadline. */
	if (in_flight && !(current->flags & (PF_EXITING | PF_KTHREAD)))
		wait_for_completion_killable(&async->drained);
}

void ocm_async_wait_closed(struct ocm_async *async)
{
	wait_for_completion(&async->drained);
}

void ocm_async_put(struct ocm_async *async)
{
	if (!refcount_dec_and_test(&async->refs))
		return;
	xa_destroy(&async->buffers);
	kfree(async);
}

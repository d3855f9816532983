// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls that pin buffers and run explicit transfers. */
#include <linux/uaccess.h>

#include "api/ioctl/ioctl.h"
#include "region/xfer/async.h"
#include "region/xfer/batch.h"

int ocm_ioctl_pin(struct ocm_ioctl *call)
{
	struct ocm_async *async = call->handle->async;
	struct ocm_ioc_pin *pin = &call->arg.pin;
	int err;

	if (pin->flags || pin->reserved)
		return -EOPNOTSUPP;
	if (!pin->length)
		return -EINVAL;
	if (pin->length > S64_MAX)
		return -EOVERFLOW;

	err = ocm_async_pin(async, pin->addr, pin->length, &pin->out_buffer);
	if (err)
		return err;
	err = ocm_ioctl_respond(call);
	if (err)
		ocm_async_unpin(async, pin->out_buffer);
	return err;
}

int ocm_ioctl_unpin(struct ocm_ioctl *call)
{
	return ocm_async_unpin(call->handle->async, call->arg.unpin.buffer);
}

static int request_set_memory(struct ocm_async *async, struct ocm_request *req, u32 handle)
{
	if (!handle)
		return !req->length || ocm_is_user_range(req->addr, req->length) ? 0 : -EFAULT;

	req->buffer = ocm_async_buffer(async, handle);
	/* After fork() the same addresses are other pages. */
	if (!req->buffer || req->buffer->mm != current->mm)
		return -ENOENT;
	return !req->length || ocm_buffer_contains(req->buffer, req->addr, req->length) ? 0 : -EFAULT;
}

static int request_set_wb(struct ocm_region *region, struct ocm_request *req)
{
	if (!req->wb)
		req->wb = ocm_wb_of_current(region);
	return req->wb ? 0 : -ENOMEM;
}

static int request_set_source(struct ocm_region *region, struct ocm_request *req, u32 fd)
{
	struct ocm_region *source = ocm_region_from_fd(fd);
	int err;

	if (IS_ERR(source))
		return PTR_ERR(source);

	req->source = source;
	/* A request holds no reference to its own region. */
	if (source == region)
		ocm_region_put(source);

	err = ocm_check_range(source, req->addr, req->length);
	if (!err && source == region && req->addr < req->offset + req->length &&
	    req->offset < req->addr + req->length)
		err = -EINVAL;
	return err;
}

/* Fills in a zeroed @req, which may hold references even if this fails. */
static int request_from_xfer(struct ocm_handle *handle, struct ocm_request *req,
			     const struct ocm_ioc_xfer *xfer)
{
	struct ocm_region *region = handle->region;
	int err;

	req->op = xfer->op;
	req->offset = xfer->offset;
	req->addr = xfer->addr;
	req->length = xfer->length;
	req->user_data = xfer->user_data;

	if (xfer->op < OCM_XFER_GET || xfer->op > OCM_XFER_COPY)
		return -EOPNOTSUPP;
	if (xfer->op != OCM_XFER_GET && !handle->writable)
		return -EBADF;
	err = ocm_check_range(region, xfer->offset, xfer->length);
	if (err)
		return err;
	if (xfer->op == OCM_XFER_COPY)
		return request_set_source(region, req, xfer->handle) ?: request_set_wb(region, req);
	return request_set_memory(handle->async, req, xfer->handle);
}

static int ioctl_check_batch(const struct ocm_ioc_batch *batch)
{
	if (batch->flags)
		return -EOPNOTSUPP;
	if (batch->xfer_size < offsetofend(struct ocm_ioc_xfer, user_data))
		return -EINVAL;
	return batch->count > OCM_MAX_BATCH || batch->xfer_size > PAGE_SIZE ? -E2BIG : 0;
}

static int ioctl_get_xfer(const struct ocm_ioc_batch *batch, unsigned int i,
			  struct ocm_ioc_xfer *xfer)
{
	u64 addr = batch->xfers + (u64)i * batch->xfer_size;

	return copy_struct_from_user(xfer, sizeof(*xfer), u64_to_user_ptr(addr), batch->xfer_size);
}

static int ioctl_run_batch(struct ocm_handle *handle, struct ocm_ioc_batch *args)
{
	struct ocm_batch *batch = ocm_batch_alloc(handle->region, args->count);
	struct ocm_ioc_xfer xfer;
	unsigned int i;
	int err;

	if (!batch)
		return -ENOMEM;

	for (i = 0; i < args->count; i++) {
		err = ioctl_get_xfer(args, i, &xfer) ?:
		      request_from_xfer(handle, &batch->reqs[i], &xfer);
		if (err) {
			ocm_batch_free(batch);
			return err;
		}
	}
	return ocm_batch_run(batch, &args->out_done);
}

int ocm_ioctl_transfer(struct ocm_ioctl *call)
{
	struct ocm_ioc_batch *args = &call->arg.batch;
	int err, unsent;

	args->out_done = 0;
	err = ioctl_check_batch(args) ?: ioctl_run_batch(call->handle, args);
	unsent = ocm_ioctl_respond(call);
	return err ?: unsent;
}

int ocm_ioctl_submit(struct ocm_ioctl *call)
{
	struct ocm_ioc_batch *args = &call->arg.batch;
	struct ocm_async *async = call->handle->async;
	struct ocm_request *req, *next;
	struct ocm_ioc_xfer xfer;
	LIST_HEAD(reqs);
	int err, unsent;

	args->out_done = 0;
	err = ioctl_check_batch(args);
	while (!err && args->out_done < args->count) {
		err = ioctl_get_xfer(args, args->out_done, &xfer);
		if (err)
			break;
		req = ocm_async_new_request(async);
		if (IS_ERR(req)) {
			err = PTR_ERR(req);
			break;
		}
		req->error = request_from_xfer(call->handle, req, &xfer) ?:
			     request_set_wb(call->region, req);
		list_add_tail(&req->link, &reqs);
		args->out_done++;
	}

	/* Respond first: start no transfer if out_done cannot be returned. */
	unsent = ocm_ioctl_respond(call);
	if (unsent || !args->out_done) {
		list_for_each_entry_safe(req, next, &reqs, link)
			ocm_async_free_request(async, req);
		return err ?: unsent;
	}
	ocm_async_submit(async, &reqs);
	return 0;
}

static int ioctl_reap_one(struct ocm_async *async, struct ocm_ioc_completion __user *to)
{
	struct ocm_request *req = ocm_async_take(async);
	struct ocm_ioc_completion completion = {};

	if (!req)
		return -EAGAIN;

	completion.user_data = req->user_data;
	completion.done = req->done;
	completion.error = -req->error;
	if (copy_to_user(to, &completion, sizeof(completion))) {
		ocm_async_put_back(async, req);
		return -EFAULT;
	}
	ocm_async_free_request(async, req);
	return 0;
}

int ocm_ioctl_reap(struct ocm_ioctl *call)
{
	struct ocm_ioc_reap *reap = &call->arg.reap;
	struct ocm_ioc_completion __user *completions = u64_to_user_ptr(reap->completions);
	struct ocm_async *async = call->handle->async;
	int err, interrupted;

	if (reap->flags)
		return -EOPNOTSUPP;
	if (reap->min > reap->max || reap->timeout_ms < -1)
		return -EINVAL;

	/* Respond early, so as not to consume completions if out_count cannot be returned. */
	reap->out_count = 0;
	err = ocm_ioctl_respond(call);
	if (err)
		return err;

	interrupted = ocm_async_wait(async, reap->min, reap->timeout_ms < 0 ? MAX_SCHEDULE_TIMEOUT :
				     msecs_to_jiffies(reap->timeout_ms));
	while (!err && reap->out_count < reap->max) {
		err = ioctl_reap_one(async, &completions[reap->out_count]);
		if (!err)
			reap->out_count++;
	}

	if (reap->out_count)
		return ocm_ioctl_respond(call);
	return err == -EFAULT ? err : interrupted;
}

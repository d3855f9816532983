// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls that pin buffers and move bytes. */

#include <linux/uaccess.h>

#include "api/device_ioctl.h"
#include "region/engine.h"
#include "region/queue.h"

int ocm_ioctl_pin(struct ocm_call *call)
{
	struct ocm_queue *queue = call->handle->queue;
	struct ocm_ioc_pin *pin = &call->arg.pin;
	int err;

	if (pin->flags || pin->reserved)
		return -EOPNOTSUPP;
	if (!pin->length)
		return -EINVAL;
	if (pin->length > S64_MAX)
		return -EOVERFLOW;

	err = ocm_queue_pin(queue, pin->addr, pin->length, &pin->out_buffer);
	if (err)
		return err;
	err = ocm_call_respond(call);
	if (err)
		ocm_queue_unpin(queue, pin->out_buffer);
	return err;
}

int ocm_ioctl_unpin(struct ocm_call *call)
{
	return ocm_queue_unpin(call->handle->queue, call->arg.unpin.buffer);
}

static int job_set_memory(struct ocm_queue *queue, struct ocm_job *job, u32 handle)
{
	if (!handle)
		return !job->length || ocm_is_user_range(job->addr, job->length) ? 0 : -EFAULT;

	job->buffer = ocm_queue_buffer(queue, handle);
	/* After fork() the same addresses are other pages. */
	if (!job->buffer || job->buffer->mm != current->mm)
		return -ENOENT;
	return !job->length || ocm_buffer_holds(job->buffer, job->addr, job->length) ? 0 : -EFAULT;
}

static int job_set_account(struct ocm_region *region, struct ocm_job *job)
{
	if (!job->account)
		job->account = ocm_account_of_current(region);
	return job->account ? 0 : -ENOMEM;
}

static int job_set_source(struct ocm_region *region, struct ocm_job *job, u32 fd)
{
	struct ocm_region *source = ocm_device_region(fd);
	int err;

	if (IS_ERR(source))
		return PTR_ERR(source);

	job->source = source;
	if (source == region)
		ocm_region_put(source);

	err = ocm_check_range(source, job->addr, job->length);
	if (!err && source == region && job->addr < job->offset + job->length &&
	    job->offset < job->addr + job->length)
		err = -EINVAL;
	return err;
}

/* Fills in a zeroed job. It may hold references even if this fails. */
static int job_set(struct ocm_handle *handle, struct ocm_job *job, const struct ocm_ioc_xfer *xfer)
{
	struct ocm_region *region = handle->region;
	int err;

	job->op = xfer->op;
	job->offset = xfer->offset;
	job->addr = xfer->addr;
	job->length = xfer->length;
	job->user_data = xfer->user_data;

	if (xfer->op < OCM_XFER_GET || xfer->op > OCM_XFER_COPY)
		return -EOPNOTSUPP;
	if (xfer->op != OCM_XFER_GET && !handle->writable)
		return -EBADF;
	err = ocm_check_range(region, xfer->offset, xfer->length);
	if (err)
		return err;
	if (xfer->op == OCM_XFER_COPY)
		return job_set_source(region, job, xfer->handle) ?: job_set_account(region, job);
	return job_set_memory(handle->queue, job, xfer->handle);
}

static int check_batch(const struct ocm_ioc_batch *batch)
{
	if (batch->flags)
		return -EOPNOTSUPP;
	if (batch->xfer_size < offsetofend(struct ocm_ioc_xfer, user_data))
		return -EINVAL;
	return batch->count > OCM_MAX_BATCH || batch->xfer_size > PAGE_SIZE ? -E2BIG : 0;
}

static int read_xfer(const struct ocm_ioc_batch *batch, unsigned int i, struct ocm_ioc_xfer *xfer)
{
	u64 addr = batch->xfers + (u64)i * batch->xfer_size;

	return copy_struct_from_user(xfer, sizeof(*xfer), u64_to_user_ptr(addr), batch->xfer_size);
}

static int run_batch(struct ocm_handle *handle, struct ocm_ioc_batch *args)
{
	struct ocm_batch *batch = ocm_batch_alloc(handle->region, args->count);
	struct ocm_ioc_xfer xfer;
	unsigned int i;
	int err;

	if (!batch)
		return -ENOMEM;

	for (i = 0; i < args->count; i++) {
		err = read_xfer(args, i, &xfer) ?: job_set(handle, &batch->jobs[i], &xfer);
		if (err) {
			ocm_batch_free(batch);
			return err;
		}
	}
	return ocm_batch_run(batch, &args->out_done);
}

int ocm_ioctl_transfer(struct ocm_call *call)
{
	struct ocm_ioc_batch *args = &call->arg.batch;
	int err, unsent;

	args->out_done = 0;
	err = check_batch(args) ?: run_batch(call->handle, args);
	unsent = ocm_call_respond(call);
	return err ?: unsent;
}

int ocm_ioctl_submit(struct ocm_call *call)
{
	struct ocm_ioc_batch *args = &call->arg.batch;
	struct ocm_queue *queue = call->handle->queue;
	struct ocm_job *job, *next;
	struct ocm_ioc_xfer xfer;
	LIST_HEAD(jobs);
	int err, unsent;

	args->out_done = 0;
	err = check_batch(args);
	while (!err && args->out_done < args->count) {
		err = read_xfer(args, args->out_done, &xfer);
		if (err)
			break;
		job = ocm_queue_new_job(queue);
		if (IS_ERR(job)) {
			err = PTR_ERR(job);
			break;
		}
		job->error = job_set(call->handle, job, &xfer) ?: job_set_account(call->region, job);
		list_add_tail(&job->link, &jobs);
		args->out_done++;
	}

	/* Start nothing that the caller cannot be told about. */
	unsent = ocm_call_respond(call);
	if (unsent || !args->out_done) {
		list_for_each_entry_safe(job, next, &jobs, link)
			ocm_queue_free_job(queue, job);
		return err ?: unsent;
	}
	ocm_queue_submit(queue, &jobs);
	return 0;
}

static int reap_one(struct ocm_queue *queue, struct ocm_ioc_completion __user *to)
{
	struct ocm_job *job = ocm_queue_take(queue);
	struct ocm_ioc_completion completion = {};

	if (!job)
		return -EAGAIN;

	completion.user_data = job->user_data;
	completion.done = job->done;
	completion.error = -job->error;
	if (copy_to_user(to, &completion, sizeof(completion))) {
		ocm_queue_put_back(queue, job);
		return -EFAULT;
	}
	ocm_queue_free_job(queue, job);
	return 0;
}

int ocm_ioctl_reap(struct ocm_call *call)
{
	struct ocm_ioc_reap *reap = &call->arg.reap;
	struct ocm_ioc_completion __user *completions = u64_to_user_ptr(reap->completions);
	struct ocm_queue *queue = call->handle->queue;
	int err, interrupted;

	if (reap->flags)
		return -EOPNOTSUPP;
	if (reap->min > reap->max || reap->timeout_ms < -1)
		return -EINVAL;

	/* Find out now that the count could not be returned. */
	reap->out_count = 0;
	err = ocm_call_respond(call);
	if (err)
		return err;

	interrupted = ocm_queue_wait(queue, reap->min, reap->timeout_ms < 0 ? MAX_SCHEDULE_TIMEOUT :
				     msecs_to_jiffies(reap->timeout_ms));
	while (!err && reap->out_count < reap->max) {
		err = reap_one(queue, &completions[reap->out_count]);
		if (!err)
			reap->out_count++;
	}

	if (reap->out_count)
		return ocm_call_respond(call);
	return err == -EFAULT ? err : interrupted;
}

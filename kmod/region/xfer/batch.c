// SPDX-License-Identifier: GPL-2.0-only

#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "region/cache/cache.h"
#include "region/monitor/blocked_tasks.h"
#include "region/xfer/batch.h"

static void batch_drained(struct ocm_xfer_ctx *ctx)
{
	struct ocm_region *region = ctx->region;

	ocm_batch_free(container_of(ctx, struct ocm_batch, ctx));
	ocm_region_unhold(region);
}

static const struct ocm_xfer_ops batch_ops = {
	.drained = batch_drained,
};

struct ocm_batch *ocm_batch_alloc(struct ocm_region *region, unsigned int count)
{
	struct ocm_batch *batch = kvzalloc(struct_size(batch, reqs, count), GFP_KERNEL_ACCOUNT);

	if (batch) {
		ocm_xfer_init(&batch->ctx, region, &batch_ops);
		batch->count = count;
	}
	return batch;
}

void ocm_batch_free(struct ocm_batch *batch)
{
	unsigned int i;

	for (i = 0; i < batch->count; i++)
		ocm_request_release(batch->ctx.region, &batch->reqs[i]);
	kvfree(batch);
}

int ocm_batch_run(struct ocm_batch *batch, u64 *done)
{
	struct ocm_xfer_ctx *ctx = &batch->ctx;
	struct ocm_blocked_task blocked;
	unsigned int i;
	int err = 0;

	ctx->sync_task = current;
	ctx->urgent = batch->count == 1 && batch->reqs[0].length <= OCM_BLOCK_SIZE;
	for (i = 0; i < batch->count; i++) {
		batch->reqs[i].submitted = jiffies;
		list_add_tail(&batch->reqs[i].link, &ctx->waiting);
	}

	ocm_blocked_task_add(ctx->region, &blocked, OCM_WAIT_TRANSFER,
			     batch->count ? batch->reqs[0].offset : 0, jiffies);
	/* No timeout is needed here: the store gives every I/O a deadline. */
	while (ocm_xfer_run(ctx)) {
		if (fatal_signal_pending(current)) {
			ocm_blocked_task_remove(ctx->region, &blocked);
			/* The work item frees the batch once the device is done with its pages. */
			ocm_region_hold(ctx->region);
			ocm_xfer_stop(ctx);
			return -EINTR;
		}
		set_current_state(TASK_KILLABLE);
		if (list_empty_careful(&ctx->completed))
			schedule();
		__set_current_state(TASK_RUNNING);
	}
	ocm_blocked_task_remove(ctx->region, &blocked);

	for (i = 0; i < batch->count && !err; i++) {
		*done += batch->reqs[i].done;
		err = batch->reqs[i].error;
	}
	ocm_batch_free(batch);
	return err;
}

int ocm_region_discard(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_batch *batch;
	u64 done = 0;

	if (!region->named)
		return ocm_cache_discard(region, start, end);

	/* Other nodes read a named region's bytes from the donors, so write real zeros there. */
	batch = ocm_batch_alloc(region, 1);
	if (!batch)
		return -ENOMEM;
	batch->reqs[0] = (struct ocm_request){
		.op = OCM_XFER_PUT,
		.offset = start,
		.length = end - start,
		.zeros = true,
	};
	return ocm_batch_run(batch, &done);
}

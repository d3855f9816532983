// SPDX-License-Identifier: GPL-2.0-only

#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "region/core/closing.h"
#include "region/writeback/budget.h"
#include "region/xfer/chunk.h"
#include "region/xfer/xfer.h"

/* The window holds 4 MiB of large chunks, or 128 small ones. */
#define WINDOW		SZ_4M
#define MIN_WEIGHT	(WINDOW / 128)

static void xfer_release_source(struct ocm_region *region, struct ocm_request *req)
{
	if (req->source && req->source != region)
		ocm_region_put(req->source);
	req->source = NULL;
}

void ocm_request_release(struct ocm_region *region, struct ocm_request *req)
{
	xfer_release_source(region, req);
	if (req->buffer)
		ocm_buffer_put(req->buffer);
	req->buffer = NULL;
	if (req->mm)
		mmdrop(req->mm);
	req->mm = NULL;
	ocm_wb_put(req->wb);
	req->wb = NULL;
}

static void xfer_fail_request(struct ocm_request *req, u64 at, int err)
{
	if (!req->error || at < req->done) {
		req->error = ocm_uapi_errno(err);
		req->done = at;
	}
}

/* Once @req has nothing left to start, lists it as running, or ends it if it has no chunks. */
static void xfer_advance_request(struct ocm_xfer_ctx *ctx, struct ocm_request *req)
{
	if (!req->error && req->started < req->length)
		return;
	if (req->nr_chunks) {
		list_move_tail(&req->link, &ctx->running);
		return;
	}

	if (!req->error)
		req->done = req->length;
	list_del_init(&req->link);
	ocm_request_release(ctx->region, req);
	if (ctx->ops->finished)
		ctx->ops->finished(ctx, req);
}

/* The bytes of the window that a chunk takes: more than its length if it uses up headroom. */
static unsigned int xfer_chunk_weight(const struct ocm_chunk *chunk)
{
	unsigned int weight = chunk->io.length;

	if (chunk->in_region)
		weight = chunk->nr_vecs * OCM_BLOCK_SIZE / 2 + weight * 4;
	else if (chunk->memory == OCM_CHUNK_BOUNCE)
		weight *= 2;
	return max_t(unsigned int, weight, MIN_WEIGHT);
}

static void xfer_wake(struct ocm_xfer_ctx *ctx)
{
	lockdep_assert_held(&ctx->lock);
	if (ctx->sync_task)
		wake_up_process(ctx->sync_task);
	else
		queue_work(ocm_xfer_wq, &ctx->work);
}

static void xfer_chunk_completed(struct ocm_chunk *chunk)
{
	struct ocm_xfer_ctx *ctx = chunk->ctx;

	spin_lock_bh(&ctx->lock);
	list_add_tail(&chunk->link, &ctx->completed);
	xfer_wake(ctx);
	spin_unlock_bh(&ctx->lock);
}

static void xfer_end_chunk(struct ocm_xfer_ctx *ctx, struct ocm_chunk *chunk, int err)
{
	struct ocm_request *req = chunk->req;

	if (err)
		xfer_fail_request(req, chunk->at, err);
	ctx->timed_out |= err == -ETIMEDOUT;
	ctx->nr_in_region -= chunk->in_region;
	ctx->blocked = false;
	ctx->load -= xfer_chunk_weight(chunk);
	ocm_chunk_free(chunk);
	req->nr_chunks--;
	xfer_advance_request(ctx, req);

	/* A batch stops at its first failure, without waiting for the failed request to end. */
	if (err && ctx->sync_task)
		WRITE_ONCE(ctx->stopped, true);
}

static void xfer_advance_chunk(struct ocm_xfer_ctx *ctx, struct ocm_chunk *chunk)
{
	struct ocm_request *req = chunk->req;
	int err = chunk->io.error;

	if (!err && req->op == OCM_XFER_COPY && chunk->io.kind != OCM_IO_WRITE) {
		if (!ctx->sync_task && READ_ONCE(ctx->stopped))
			err = -ECANCELED;
		else
			err = ocm_chunk_write(chunk, ctx->region, req->offset + chunk->at);
		if (!err)
			return;
	}
	xfer_end_chunk(ctx, chunk, err);
}

static bool xfer_request_is_stuck(struct ocm_region *region, struct ocm_request *req)
{
	return ocm_store_is_silent(region->store, req->offset + req->started, 1) ||
	       (req->source &&
		ocm_store_is_silent(req->source->store, req->addr + req->started, 1));
}

static struct ocm_chunk *xfer_alloc_chunk(struct ocm_xfer_ctx *ctx, struct ocm_request *req)
{
	struct ocm_chunk *chunk;
	struct mem_cgroup *old;

	if (fatal_signal_pending(current))
		return ERR_PTR(-EINTR);

	/* After one timeout, fail the requests that have long waited for a silent donor too. */
	if (ctx->timed_out && time_after_eq(jiffies, req->submitted + ocm_store_timeout() / 2) &&
	    xfer_request_is_stuck(ctx->region, req))
		return ERR_PTR(-ETIMEDOUT);

	old = set_active_memcg(req->wb ? req->wb->budget->memcg : NULL);
	/* A fault could need the very headroom that this context's pinned region pages take. */
	chunk = ocm_chunk_alloc(ctx->region, req, !ctx->nr_in_region, ctx->load);
	set_active_memcg(old);
	return chunk;
}

static void xfer_start_chunk(struct ocm_xfer_ctx *ctx)
{
	struct ocm_request *req = list_first_entry(&ctx->waiting, struct ocm_request, link);
	struct ocm_region *region = ctx->region;
	struct ocm_chunk *chunk;
	int err;

	if (req->error || !req->length) {
		xfer_advance_request(ctx, req);
		return;
	}

	chunk = xfer_alloc_chunk(ctx, req);
	if (chunk == ERR_PTR(-EAGAIN)) {
		ctx->blocked = true;
		return;
	}
	if (IS_ERR(chunk)) {
		xfer_fail_request(req, req->started, PTR_ERR(chunk));
		xfer_advance_request(ctx, req);
		if (ctx->sync_task)
			WRITE_ONCE(ctx->stopped, true);
		return;
	}
	chunk->ctx = ctx;
	chunk->completed = xfer_chunk_completed;
	ctx->load += xfer_chunk_weight(chunk);
	ctx->nr_in_region += chunk->in_region;
	req->started += chunk->io.length;
	req->nr_chunks++;
	xfer_advance_request(ctx, req);

	if (req->op == OCM_XFER_PUT || chunk->memory == OCM_CHUNK_CACHED)
		err = ocm_chunk_write(chunk, region, req->offset + chunk->at);
	else if (req->op == OCM_XFER_GET)
		err = ocm_chunk_read(chunk, region, req->offset + chunk->at, ctx->urgent);
	else
		err = ocm_chunk_read(chunk, req->source, req->addr + chunk->at, ctx->urgent);
	if (err)
		xfer_end_chunk(ctx, chunk, err);
}

static void xfer_cancel(struct ocm_xfer_ctx *ctx)
{
	struct ocm_request *req, *next;

	list_for_each_entry_safe(req, next, &ctx->waiting, link) {
		xfer_fail_request(req, req->started, -ECANCELED);
		xfer_advance_request(ctx, req);
	}

	/* Do not keep another region alive just to wait for its donors. */
	list_for_each_entry(req, &ctx->running, link)
		xfer_release_source(ctx->region, req);
}

bool ocm_xfer_run(struct ocm_xfer_ctx *ctx)
{
	for (;;) {
		struct ocm_chunk *chunk;
		bool stopped;

		spin_lock_bh(&ctx->lock);
		list_splice_tail_init(&ctx->incoming, &ctx->waiting);
		chunk = list_first_entry_or_null(&ctx->completed, struct ocm_chunk, link);
		if (chunk)
			list_del(&chunk->link);
		stopped = ctx->stopped;
		spin_unlock_bh(&ctx->lock);

		if (stopped)
			xfer_cancel(ctx);
		if (chunk)
			xfer_advance_chunk(ctx, chunk);
		else if (!list_empty(&ctx->waiting) && ctx->load < WINDOW && !ctx->blocked)
			xfer_start_chunk(ctx);
		else
			break;
		cond_resched();
	}
	ctx->timed_out &= !!ctx->load;
	return ctx->load;
}

static void xfer_work(struct work_struct *work)
{
	struct ocm_xfer_ctx *ctx = container_of(work, struct ocm_xfer_ctx, work);
	bool stopped;

	spin_lock_bh(&ctx->lock);
	stopped = ctx->stopped;
	spin_unlock_bh(&ctx->lock);

	if (!ocm_xfer_run(ctx) && stopped) {
		/* @drained frees the work, which a chunk that has now ended may have requeued. */
		cancel_work(work);
		ctx->ops->drained(ctx);
	}
}

void ocm_xfer_init(struct ocm_xfer_ctx *ctx, struct ocm_region *region,
		   const struct ocm_xfer_ops *ops)
{
	*ctx = (struct ocm_xfer_ctx){ .region = region, .ops = ops };
	spin_lock_init(&ctx->lock);
	INIT_LIST_HEAD(&ctx->incoming);
	INIT_LIST_HEAD(&ctx->completed);
	INIT_WORK(&ctx->work, xfer_work);
	INIT_LIST_HEAD(&ctx->waiting);
	INIT_LIST_HEAD(&ctx->running);
}

void ocm_xfer_add(struct ocm_xfer_ctx *ctx, struct list_head *reqs)
{
	spin_lock_bh(&ctx->lock);
	list_splice_tail(reqs, &ctx->incoming);
	xfer_wake(ctx);
	spin_unlock_bh(&ctx->lock);
}

void ocm_xfer_stop(struct ocm_xfer_ctx *ctx)
{
	spin_lock_bh(&ctx->lock);
	ctx->stopped = true;
	ctx->sync_task = NULL;
	xfer_wake(ctx);
	spin_unlock_bh(&ctx->lock);
}

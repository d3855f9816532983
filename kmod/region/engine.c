// SPDX-License-Identifier: GPL-2.0-only

#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "region/budget.h"
#include "region/chunk.h"
#include "region/engine.h"
#include "region/waiter.h"

/* The window holds 4 MiB of large chunks, or 128 small ones. */
#define WINDOW		SZ_4M
#define MIN_WEIGHT	(WINDOW / 128)

static void job_release_source(struct ocm_region *region, struct ocm_job *job)
{
	if (job->source && job->source != region)
		ocm_region_put(job->source);
	job->source = NULL;
}

void ocm_job_release(struct ocm_region *region, struct ocm_job *job)
{
	job_release_source(region, job);
	if (job->buffer)
		ocm_buffer_put(job->buffer);
	job->buffer = NULL;
	if (job->mm)
		mmdrop(job->mm);
	job->mm = NULL;
	ocm_account_put(job->account);
	job->account = NULL;
}

static void job_fail(struct ocm_job *job, u64 at, int err)
{
	if (!job->error || at < job->done) {
		job->error = ocm_user_error(err);
		job->done = at;
	}
}

/* Moves the job on as its state asks. */
static void job_settle(struct ocm_engine *engine, struct ocm_job *job)
{
	if (!job->error && job->started < job->length)
		return;
	if (job->nr_chunks) {
		list_move_tail(&job->link, &engine->running);
		return;
	}

	if (!job->error)
		job->done = job->length;
	list_del_init(&job->link);
	ocm_job_release(engine->region, job);
	if (engine->ops->finished)
		engine->ops->finished(engine, job);
}

static unsigned int chunk_weight(const struct ocm_chunk *chunk)
{
	unsigned int weight = chunk->io.length;

	if (chunk->mapped)
		weight = chunk->nr_vecs * OCM_BLOCK_SIZE / 2 + weight * 4;
	else if (chunk->memory == OCM_CHUNK_BOUNCE)
		weight *= 2;
	return max_t(unsigned int, weight, MIN_WEIGHT);
}

static void engine_kick(struct ocm_engine *engine)
{
	lockdep_assert_held(&engine->lock);
	if (engine->driver)
		wake_up_process(engine->driver);
	else
		queue_work(ocm_engine_wq, &engine->work);
}

static void chunk_landed(struct ocm_chunk *chunk)
{
	struct ocm_engine *engine = chunk->engine;

	spin_lock_bh(&engine->lock);
	list_add_tail(&chunk->link, &engine->landed);
	engine_kick(engine);
	spin_unlock_bh(&engine->lock);
}

static void chunk_end(struct ocm_engine *engine, struct ocm_chunk *chunk, int err)
{
	struct ocm_job *job = chunk->job;

	if (err)
		job_fail(job, chunk->at, err);
	engine->timed_out |= err == -ETIMEDOUT;
	engine->nr_mapped -= chunk->mapped;
	engine->blocked = false;
	engine->load -= chunk_weight(chunk);
	ocm_chunk_free(chunk);
	job->nr_chunks--;
	job_settle(engine, job);

	/* A batch ends at its first failure, without waiting for that job to. */
	if (err && engine->driver)
		WRITE_ONCE(engine->stopped, true);
}

static void engine_land(struct ocm_engine *engine, struct ocm_chunk *chunk)
{
	struct ocm_job *job = chunk->job;
	int err = chunk->io.error;

	if (!err && job->op == OCM_XFER_COPY && chunk->io.kind != OCM_IO_WRITE) {
		if (!engine->driver && READ_ONCE(engine->stopped))
			err = -ECANCELED;
		else
			err = ocm_chunk_write(chunk, engine->region, job->offset + chunk->at);
		if (!err)
			return;
	}
	chunk_end(engine, chunk, err);
}

static bool job_is_stuck(struct ocm_region *region, struct ocm_job *job)
{
	return ocm_store_is_silent(region->store, job->offset + job->started, 1) ||
	       (job->source && ocm_store_is_silent(job->source->store, job->addr + job->started, 1));
}

static struct ocm_chunk *engine_next_chunk(struct ocm_engine *engine, struct ocm_job *job)
{
	struct ocm_chunk *chunk;
	struct mem_cgroup *old;

	if (fatal_signal_pending(current))
		return ERR_PTR(-EINTR);

	/* Those that queued behind a silent donor have had their timeout too. */
	if (engine->timed_out && time_after_eq(jiffies, job->submitted + ocm_store_timeout() / 2) &&
	    job_is_stuck(engine->region, job))
		return ERR_PTR(-ETIMEDOUT);

	old = set_active_memcg(job->account ? job->account->budget->memcg : NULL);
	/* A fault could need the very room that our pinned region pages take. */
	chunk = ocm_chunk_alloc(engine->region, job, !engine->nr_mapped, engine->load);
	set_active_memcg(old);
	return chunk;
}

static void engine_start(struct ocm_engine *engine, struct ocm_job *job)
{
	struct ocm_region *region = engine->region;
	struct ocm_chunk *chunk;
	int err;

	if (job->error || !job->length) {
		job_settle(engine, job);
		return;
	}

	chunk = engine_next_chunk(engine, job);
	if (chunk == ERR_PTR(-EAGAIN)) {
		engine->blocked = true;
		return;
	}
	if (IS_ERR(chunk)) {
		job_fail(job, job->started, PTR_ERR(chunk));
		job_settle(engine, job);
		if (engine->driver)
			WRITE_ONCE(engine->stopped, true);
		return;
	}
	chunk->engine = engine;
	chunk->landed = chunk_landed;
	engine->load += chunk_weight(chunk);
	engine->nr_mapped += chunk->mapped;
	job->started += chunk->io.length;
	job->nr_chunks++;
	job_settle(engine, job);

	if (job->op == OCM_XFER_PUT)
		err = ocm_chunk_write(chunk, region, job->offset + chunk->at);
	else if (job->op == OCM_XFER_GET)
		err = ocm_chunk_read(chunk, region, job->offset + chunk->at, engine->urgent);
	else
		err = ocm_chunk_read(chunk, job->source, job->addr + chunk->at, engine->urgent);
	if (err)
		chunk_end(engine, chunk, err);
}

static void engine_cancel(struct ocm_engine *engine)
{
	struct ocm_job *job, *next;

	list_for_each_entry_safe(job, next, &engine->waiting, link) {
		job_fail(job, job->started, -ECANCELED);
		job_settle(engine, job);
	}

	/* Do not keep another region alive just to wait for its donors. */
	list_for_each_entry(job, &engine->running, link)
		job_release_source(engine->region, job);
}

/* Does all that can be done now. Returns whether any chunk is still in flight. */
static bool engine_drive(struct ocm_engine *engine)
{
	for (;;) {
		struct ocm_chunk *chunk;
		bool stopped;

		spin_lock_bh(&engine->lock);
		list_splice_tail_init(&engine->incoming, &engine->waiting);
		chunk = list_first_entry_or_null(&engine->landed, struct ocm_chunk, link);
		if (chunk)
			list_del(&chunk->link);
		stopped = engine->stopped;
		spin_unlock_bh(&engine->lock);

		if (stopped)
			engine_cancel(engine);
		if (chunk)
			engine_land(engine, chunk);
		else if (!list_empty(&engine->waiting) && engine->load < WINDOW && !engine->blocked)
			engine_start(engine, list_first_entry(&engine->waiting, struct ocm_job, link));
		else
			break;
		cond_resched();
	}
	engine->timed_out &= !!engine->load;
	return engine->load;
}

static void engine_work(struct work_struct *work)
{
	struct ocm_engine *engine = container_of(work, struct ocm_engine, work);
	bool stopped;

	spin_lock_bh(&engine->lock);
	stopped = engine->stopped;
	spin_unlock_bh(&engine->lock);

	if (!engine_drive(engine) && stopped) {
		/* What queued us again has been dealt with. */
		cancel_work(work);
		engine->ops->drained(engine);
	}
}

void ocm_engine_init(struct ocm_engine *engine, struct ocm_region *region,
		     const struct ocm_engine_ops *ops)
{
	*engine = (struct ocm_engine){ .region = region, .ops = ops };
	spin_lock_init(&engine->lock);
	INIT_LIST_HEAD(&engine->incoming);
	INIT_LIST_HEAD(&engine->landed);
	INIT_WORK(&engine->work, engine_work);
	INIT_LIST_HEAD(&engine->waiting);
	INIT_LIST_HEAD(&engine->running);
}

void ocm_engine_add(struct ocm_engine *engine, struct list_head *jobs)
{
	spin_lock_bh(&engine->lock);
	list_splice_tail(jobs, &engine->incoming);
	engine_kick(engine);
	spin_unlock_bh(&engine->lock);
}

void ocm_engine_stop(struct ocm_engine *engine)
{
	spin_lock_bh(&engine->lock);
	engine->stopped = true;
	engine->driver = NULL;
	engine_kick(engine);
	spin_unlock_bh(&engine->lock);
}

static void batch_drained(struct ocm_engine *engine)
{
	struct ocm_region *region = engine->region;

	ocm_batch_free(container_of(engine, struct ocm_batch, engine));
	ocm_region_unhold(region);
}

static const struct ocm_engine_ops batch_ops = {
	.drained = batch_drained,
};

struct ocm_batch *ocm_batch_alloc(struct ocm_region *region, unsigned int count)
{
	struct ocm_batch *batch = kvzalloc(struct_size(batch, jobs, count), GFP_KERNEL_ACCOUNT);

	if (batch) {
		ocm_engine_init(&batch->engine, region, &batch_ops);
		batch->count = count;
	}
	return batch;
}

void ocm_batch_free(struct ocm_batch *batch)
{
	unsigned int i;

	for (i = 0; i < batch->count; i++)
		ocm_job_release(batch->engine.region, &batch->jobs[i]);
	kvfree(batch);
}

int ocm_batch_run(struct ocm_batch *batch, u64 *done)
{
	struct ocm_engine *engine = &batch->engine;
	struct ocm_waiter waiter;
	unsigned int i;
	int err = 0;

	engine->driver = current;
	engine->urgent = batch->count == 1 && batch->jobs[0].length <= OCM_BLOCK_SIZE;
	for (i = 0; i < batch->count; i++) {
		batch->jobs[i].submitted = jiffies;
		list_add_tail(&batch->jobs[i].link, &engine->waiting);
	}

	ocm_waiter_add(engine->region, &waiter, OCM_WAIT_TRANSFER,
		       batch->count ? batch->jobs[0].offset : 0, jiffies);
	/* The store gives every chunk a deadline. */
	while (engine_drive(engine)) {
		if (fatal_signal_pending(current)) {
			ocm_waiter_remove(engine->region, &waiter);
			/* The pages stay pinned until the device is done with them. */
			ocm_region_hold(engine->region);
			ocm_engine_stop(engine);
			return -EINTR;
		}
		set_current_state(TASK_KILLABLE);
		if (list_empty_careful(&engine->landed))
			schedule();
		__set_current_state(TASK_RUNNING);
	}
	ocm_waiter_remove(engine->region, &waiter);

	for (i = 0; i < batch->count && !err; i++) {
		*done += batch->jobs[i].done;
		err = batch->jobs[i].error;
	}
	ocm_batch_free(batch);
	return err;
}

int ocm_put_zeros(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_batch *batch = ocm_batch_alloc(region, 1);
	u64 done = 0;

	if (!batch)
		return -ENOMEM;
	batch->jobs[0] = (struct ocm_job){
		.op = OCM_XFER_PUT,
		.offset = start,
		.length = end - start,
		.zeros = true,
	};
	return ocm_batch_run(batch, &done);
}

// SPDX-License-Identifier: GPL-2.0-only

#include <linux/completion.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "region/engine.h"
#include "region/handle.h"
#include "region/queue.h"

/**
 * struct ocm_queue - a handle's buffers and asynchronous transfers
 * @refs: the handle, and @engine from open until it has drained
 * @engine: runs the jobs; holds the region from open until it has drained
 * @buffers: by handle
 * @next_handle: so that a stale handle does not soon name another buffer
 * @nr_buffers: in @buffers, or about to be
 * @pending: jobs that exist
 * @lock: guards the next two
 * @ended: jobs to reap
 * @nr_ended: their number
 * @wait: woken when @nr_ended rises or @pending falls
 * @drained: @engine has
 */
struct ocm_queue {
	refcount_t refs;
	struct ocm_engine engine;
	struct xarray buffers;
	u32 next_handle;
	atomic_t nr_buffers;
	atomic_t pending;
	spinlock_t lock;
	struct list_head ended;
	unsigned int nr_ended;
	wait_queue_head_t wait;
	struct completion drained;
};

int ocm_queue_pin(struct ocm_queue *queue, u64 addr, u64 length, u32 *handle)
{
	struct ocm_buffer *buffer;
	int err;

	if (!atomic_add_unless(&queue->nr_buffers, 1, OCM_MAX_BUFFERS))
		return -EMFILE;

	buffer = ocm_buffer_pin(addr, length);
	if (IS_ERR(buffer)) {
		err = PTR_ERR(buffer);
		goto err_count;
	}

	err = xa_alloc_cyclic(&queue->buffers, handle, buffer, xa_limit_31b, &queue->next_handle,
			      GFP_KERNEL_ACCOUNT);
	if (err >= 0)
		return 0;

	ocm_buffer_put(buffer);
err_count:
	atomic_dec(&queue->nr_buffers);
	return err;
}

int ocm_queue_unpin(struct ocm_queue *queue, u32 handle)
{
	struct ocm_buffer *buffer = xa_erase(&queue->buffers, handle);

	if (!buffer)
		return -ENOENT;
	atomic_dec(&queue->nr_buffers);
	ocm_buffer_put(buffer);
	return 0;
}

struct ocm_buffer *ocm_queue_buffer(struct ocm_queue *queue, u32 handle)
{
	struct ocm_buffer *buffer;

	xa_lock(&queue->buffers);
	buffer = xa_load(&queue->buffers, handle);
	if (buffer)
		kref_get(&buffer->refs);
	xa_unlock(&queue->buffers);
	return buffer;
}

struct ocm_job *ocm_queue_new_job(struct ocm_queue *queue)
{
	struct ocm_job *job = kzalloc(sizeof(*job), GFP_KERNEL_ACCOUNT);

	if (!job)
		return ERR_PTR(-ENOMEM);
	if (!atomic_add_unless(&queue->pending, 1, OCM_MAX_PENDING)) {
		kfree(job);
		return ERR_PTR(-EAGAIN);
	}
	return job;
}

void ocm_queue_free_job(struct ocm_queue *queue, struct ocm_job *job)
{
	ocm_job_release(queue->engine.region, job);
	kfree(job);
	atomic_dec(&queue->pending);
	ocm_wake(&queue->wait);
}

void ocm_queue_submit(struct ocm_queue *queue, struct list_head *jobs)
{
	struct ocm_job *job;

	list_for_each_entry(job, jobs, link) {
		job->submitted = jiffies;
		if (!job->buffer && !job->source) {
			job->mm = current->mm;
			mmgrab(job->mm);
		}
	}
	ocm_engine_add(&queue->engine, jobs);
}

static void queue_add_ended(struct ocm_queue *queue, struct ocm_job *job, bool first)
{
	spin_lock(&queue->lock);
	list_add(&job->link, first ? &queue->ended : queue->ended.prev);
	WRITE_ONCE(queue->nr_ended, queue->nr_ended + 1);
	spin_unlock(&queue->lock);
	ocm_wake(&queue->wait);
	ocm_region_wake_watchers(queue->engine.region, EPOLLIN | EPOLLRDNORM);
}

static void queue_finished(struct ocm_engine *engine, struct ocm_job *job)
{
	queue_add_ended(container_of(engine, struct ocm_queue, engine), job, false);
}

void ocm_queue_put_back(struct ocm_queue *queue, struct ocm_job *job)
{
	queue_add_ended(queue, job, true);
}

struct ocm_job *ocm_queue_take(struct ocm_queue *queue)
{
	struct ocm_job *job;

	spin_lock(&queue->lock);
	job = list_first_entry_or_null(&queue->ended, struct ocm_job, link);
	if (job) {
		list_del(&job->link);
		WRITE_ONCE(queue->nr_ended, queue->nr_ended - 1);
	}
	spin_unlock(&queue->lock);
	return job;
}

bool ocm_queue_ready(struct ocm_queue *queue)
{
	return READ_ONCE(queue->nr_ended);
}

static bool queue_has_ended(struct ocm_queue *queue, unsigned int count)
{
	return READ_ONCE(queue->nr_ended) >= min_t(u32, count, atomic_read(&queue->pending));
}

int ocm_queue_wait(struct ocm_queue *queue, unsigned int count, long timeout)
{
	if (wait_event_interruptible_timeout(queue->wait, queue_has_ended(queue, count),
					     timeout) < 0)
		return -EINTR;
	return 0;
}

static void queue_drained(struct ocm_engine *engine)
{
	struct ocm_queue *queue = container_of(engine, struct ocm_queue, engine);
	struct ocm_region *region = engine->region;
	struct ocm_job *job;

	while ((job = ocm_queue_take(queue)))
		ocm_queue_free_job(queue, job);
	complete_all(&queue->drained);
	ocm_queue_put(queue);
	ocm_region_unhold(region);
}

static const struct ocm_engine_ops queue_ops = {
	.finished = queue_finished,
	.drained = queue_drained,
};

struct ocm_queue *ocm_queue_alloc(struct ocm_region *region)
{
	struct ocm_queue *queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);

	if (!queue)
		return NULL;
	refcount_set(&queue->refs, 1);
	ocm_engine_init(&queue->engine, region, &queue_ops);
	xa_init_flags(&queue->buffers, XA_FLAGS_ALLOC1);
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->ended);
	init_waitqueue_head(&queue->wait);
	init_completion(&queue->drained);
	return queue;
}

void ocm_queue_open(struct ocm_queue *queue)
{
	refcount_inc(&queue->refs);
	ocm_region_hold(queue->engine.region);
}

void ocm_queue_close(struct ocm_queue *queue)
{
	bool in_flight = !queue_has_ended(queue, OCM_MAX_PENDING);
	struct ocm_buffer *buffer;
	unsigned long handle;

	xa_for_each(&queue->buffers, handle, buffer)
		ocm_queue_unpin(queue, handle);
	ocm_engine_stop(&queue->engine);

	/* The store gives every chunk a deadline. */
	if (in_flight && !(current->flags & (PF_EXITING | PF_KTHREAD)))
		wait_for_completion_killable(&queue->drained);
}

void ocm_queue_wait_closed(struct ocm_queue *queue)
{
	wait_for_completion(&queue->drained);
}

void ocm_queue_put(struct ocm_queue *queue)
{
	if (!refcount_dec_and_test(&queue->refs))
		return;
	xa_destroy(&queue->buffers);
	kfree(queue);
}

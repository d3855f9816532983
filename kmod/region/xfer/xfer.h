/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A transfer context cuts requests into chunks, in order, and keeps a bounded window of chunks
 * in flight. A request moves through the lists incoming, waiting and running, and ends with its
 * last chunk. I/O completion only lists the chunk. All that may sleep is done by ocm_xfer_run(),
 * in one thread at a time: the caller of a synchronous batch, or else a work item.
 */
#ifndef OCM_REGION_XFER_XFER_H
#define OCM_REGION_XFER_XFER_H

#include "region/xfer/request.h"

struct ocm_xfer_ctx;

/**
 * struct ocm_xfer_ops - callbacks to a context's owner, from the thread that runs it
 * @finished: a request has ended and left the context; optional
 * @drained: a stopped context is idle, and may be freed
 */
struct ocm_xfer_ops {
	void (*finished)(struct ocm_xfer_ctx *ctx, struct ocm_request *req);
	void (*drained)(struct ocm_xfer_ctx *ctx);
};

/**
 * struct ocm_xfer_ctx - a transfer context: a stream of requests to one region
 * @region: the region
 * @ops: its owner's callbacks
 * @lock: guards the next four; taken with softirqs off
 * @incoming: requests that ocm_xfer_run() has not seen
 * @completed: chunks whose I/O has ended
 * @sync_task: the task that runs the context, or NULL if @work does
 * @stopped: start nothing more
 * @work: calls ocm_xfer_run()
 * @waiting: requests with bytes left to start. This and the rest belong to ocm_xfer_run().
 * @running: requests that only wait for their chunks
 * @load: the total weight of the chunks that have not ended
 * @nr_in_region: how many of those chunks pin a region's page cache
 * @blocked: the next chunk must wait for another to end
 * @urgent: a task waits for a single small request, so read with a page fault's priority
 * @timed_out: a chunk has timed out since the context was last idle
 */
struct ocm_xfer_ctx {
	struct ocm_region *region;
	const struct ocm_xfer_ops *ops;
	spinlock_t lock;
	struct list_head incoming;
	struct list_head completed;
	struct task_struct *sync_task;
	bool stopped;
	struct work_struct work;
	struct list_head waiting;
	struct list_head running;
	unsigned int load;
	unsigned int nr_in_region;
	bool blocked;
	bool urgent;
	bool timed_out;
};

void ocm_xfer_init(struct ocm_xfer_ctx *ctx, struct ocm_region *region,
		   const struct ocm_xfer_ops *ops);

/* Hands a list of requests to the work item. */
void ocm_xfer_add(struct ocm_xfer_ctx *ctx, struct list_head *reqs);

/* Cancels what has not started. The work item ends the rest, and calls @drained. */
void ocm_xfer_stop(struct ocm_xfer_ctx *ctx);

/* Ends and starts chunks until it has to wait. Returns whether any chunk is still in flight. */
bool ocm_xfer_run(struct ocm_xfer_ctx *ctx);

#endif

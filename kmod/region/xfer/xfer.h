/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An engine cuts jobs into chunks, in order, and keeps a bounded window of them
 * in flight. One driver at a time does all that may sleep: the caller of a
 * synchronous batch, or else a work item.
 */
#ifndef OCM_REGION_XFER_XFER_H
#define OCM_REGION_XFER_XFER_H

#include "region/xfer/request.h"

struct ocm_xfer_ctx;

/**
 * struct ocm_xfer_ops - what an engine tells its owner, from the driver
 * @finished: a job has ended and left the engine; optional
 * @drained: a stopped engine is idle, and will not be touched again
 */
struct ocm_xfer_ops {
	void (*finished)(struct ocm_xfer_ctx *ctx, struct ocm_request *req);
	void (*drained)(struct ocm_xfer_ctx *ctx);
};

/**
 * struct ocm_xfer_ctx - the state of some transfers to one region
 * @region: the region
 * @ops: its owner's
 * @lock: guards the next four; taken with softirqs off
 * @incoming: jobs that the driver has not seen
 * @completed: chunks whose I/O has ended
 * @driver: the task to wake, or NULL to queue @work
 * @stopped: start nothing more
 * @work: the driver when no task is
 * @waiting: jobs with bytes to start. This and the rest belong to the driver.
 * @running: jobs that only wait for their chunks
 * @load: the weight of the chunks that have not ended
 * @nr_mapped: those of them that pin region pages
 * @blocked: the next chunk must wait for one to end
 * @urgent: somebody waits for just one small read
 * @timed_out: a chunk has, since the engine was last idle
 */
struct ocm_xfer_ctx {
	struct ocm_region *region;
	const struct ocm_xfer_ops *ops;
	spinlock_t lock;
	struct list_head incoming;
	struct list_head completed;
	struct task_struct *driver;
	bool stopped;
	struct work_struct work;
	struct list_head waiting;
	struct list_head running;
	unsigned int load;
	unsigned int nr_mapped;
	bool blocked;
	bool urgent;
	bool timed_out;
};

void ocm_xfer_init(struct ocm_xfer_ctx *ctx, struct ocm_region *region,
		   const struct ocm_xfer_ops *ops);

/* Hands a list of jobs to the work item. */
void ocm_xfer_add(struct ocm_xfer_ctx *ctx, struct list_head *reqs);

/* Cancels what has not started. The work item ends the rest, and calls @drained. */
void ocm_xfer_stop(struct ocm_xfer_ctx *ctx);

/* Does all that can be done now. Returns whether any chunk is still in flight. */
bool ocm_xfer_run(struct ocm_xfer_ctx *ctx);

#endif

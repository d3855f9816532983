/* SPDX-License-Identifier: GPL-2.0-only */
/* What the device's file adds to a region: pinned buffers, asynchronous transfers. */
#ifndef OCM_REGION_QUEUE_H
#define OCM_REGION_QUEUE_H

#include "region/job.h"

struct ocm_queue *ocm_queue_alloc(struct ocm_region *region);
void ocm_queue_open(struct ocm_queue *queue);

/* Cancels what it can. A caller that lives on waits until no device uses its memory. */
void ocm_queue_close(struct ocm_queue *queue);
void ocm_queue_wait_closed(struct ocm_queue *queue);
void ocm_queue_put(struct ocm_queue *queue);

int ocm_queue_pin(struct ocm_queue *queue, u64 addr, u64 length, u32 *handle);
int ocm_queue_unpin(struct ocm_queue *queue, u32 handle);

/* Returns a reference, or NULL. */
struct ocm_buffer *ocm_queue_buffer(struct ocm_queue *queue, u32 handle);

/* Returns a zeroed job that counts as pending, -EAGAIN or -ENOMEM. */
struct ocm_job *ocm_queue_new_job(struct ocm_queue *queue);
void ocm_queue_free_job(struct ocm_queue *queue, struct ocm_job *job);

/* A job whose error is set already just ends. */
void ocm_queue_submit(struct ocm_queue *queue, struct list_head *jobs);

/* Waits until @count jobs have ended, or all that are pending. Fails with -EINTR. */
int ocm_queue_wait(struct ocm_queue *queue, unsigned int count, long timeout);

/* Takes the job that ended first, if any, to free it or to put it back. */
struct ocm_job *ocm_queue_take(struct ocm_queue *queue);
void ocm_queue_put_back(struct ocm_queue *queue, struct ocm_job *job);

bool ocm_queue_ready(struct ocm_queue *queue);

#endif

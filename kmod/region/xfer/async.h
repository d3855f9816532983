/* SPDX-License-Identifier: GPL-2.0-only */
/* What the device's file adds to a region: pinned buffers, asynchronous transfers. */
#ifndef OCM_REGION_XFER_ASYNC_H
#define OCM_REGION_XFER_ASYNC_H

#include "region/xfer/request.h"

struct ocm_async *ocm_async_alloc(struct ocm_region *region);
void ocm_async_open(struct ocm_async *async);

/* Cancels what it can. A caller that lives on waits until no device uses its memory. */
void ocm_async_close(struct ocm_async *async);
void ocm_async_wait_closed(struct ocm_async *async);
void ocm_async_put(struct ocm_async *async);

int ocm_async_pin(struct ocm_async *async, u64 addr, u64 length, u32 *handle);
int ocm_async_unpin(struct ocm_async *async, u32 handle);

/* Returns a reference, or NULL. */
struct ocm_buffer *ocm_async_buffer(struct ocm_async *async, u32 handle);

/* Returns a zeroed job that counts as pending, -EAGAIN or -ENOMEM. */
struct ocm_request *ocm_async_new_request(struct ocm_async *async);
void ocm_async_free_request(struct ocm_async *async, struct ocm_request *req);

/* A job whose error is set already just ends. */
void ocm_async_submit(struct ocm_async *async, struct list_head *reqs);

/* Waits until @count jobs have ended, or all that are pending. Fails with -EINTR. */
int ocm_async_wait(struct ocm_async *async, unsigned int count, long timeout);

/* Takes the job that ended first, if any, to free it or to put it back. */
struct ocm_request *ocm_async_take(struct ocm_async *async);
void ocm_async_put_back(struct ocm_async *async, struct ocm_request *req);

bool ocm_async_ready(struct ocm_async *async);

#endif

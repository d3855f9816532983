/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A handle's pinned buffers and asynchronous requests. A request is *pending* from its
 * allocation until it is freed, which includes the time that it has ended and waits to be
 * reaped.
 */
#ifndef OCM_REGION_XFER_ASYNC_H
#define OCM_REGION_XFER_ASYNC_H

#include "region/xfer/request.h"

struct ocm_async *ocm_async_alloc(struct ocm_region *region);
void ocm_async_open(struct ocm_async *async);

/*
 * Cancels what has not started. Unless the caller is exiting or is a kernel thread, waits
 * killably until no device uses its memory.
 */
void ocm_async_close(struct ocm_async *async);
void ocm_async_wait_closed(struct ocm_async *async);
void ocm_async_put(struct ocm_async *async);

int ocm_async_pin(struct ocm_async *async, u64 addr, u64 length, u32 *handle);
int ocm_async_unpin(struct ocm_async *async, u32 handle);

/* Returns a reference, or NULL. */
struct ocm_buffer *ocm_async_buffer(struct ocm_async *async, u32 handle);

/* Returns a zeroed, pending request, -EAGAIN if too many are pending, or -ENOMEM. */
struct ocm_request *ocm_async_new_request(struct ocm_async *async);
void ocm_async_free_request(struct ocm_async *async, struct ocm_request *req);

/* A request whose error is set already ends without I/O. */
void ocm_async_submit(struct ocm_async *async, struct list_head *reqs);

/* Waits until @count requests have ended, or all that are pending. Fails only with -EINTR. */
int ocm_async_wait(struct ocm_async *async, unsigned int count, long timeout);

/* Takes the request that ended first, if any. The caller frees it or puts it back. */
struct ocm_request *ocm_async_take(struct ocm_async *async);
void ocm_async_put_back(struct ocm_async *async, struct ocm_request *req);

bool ocm_async_ready(struct ocm_async *async);

#endif

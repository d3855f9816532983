/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_XFER_REQUEST_H
#define OCM_REGION_XFER_REQUEST_H

#include "region/writeback/wb.h"
#include "region/xfer/buffer.h"

/**
 * struct ocm_request - one get, put or copy, whose ranges were checked
 * @op: which of them
 * @offset: first byte in the region
 * @addr: first byte in user memory, or in @source
 * @length: bytes
 * @user_data: for the completion
 * @buffer: the pinned buffer that contains @addr, with a reference, or NULL
 * @source: the region that a copy reads, with a reference unless it is also the destination
 * @mm: the address space of @addr, if a worker must pin it; from mmgrab()
 * @wb: the caller's, with a reference, to charge a copy's or a worker's allocations to
 * @zeros: it is a put of zeros, and has no @addr
 * @source_is_stable: nothing changes @source, so its cached pages can be sent as they are
 * @link: in a list of its transfer context, or of requests to reap
 * @submitted: when it was submitted, in jiffies
 * @started: bytes handed to chunks
 * @nr_chunks: chunks that have not ended
 * @done: bytes before the first failure; valid once the request has ended
 * @error: that failure
 */
struct ocm_request {
	enum ocm_xfer_op op;
	u64 offset;
	u64 addr;
	u64 length;
	u64 user_data;
	struct ocm_buffer *buffer;
	struct ocm_region *source;
	struct mm_struct *mm;
	struct ocm_wb *wb;
	bool zeros;
	bool source_is_stable;

	struct list_head link;
	unsigned long submitted;
	u64 started;
	unsigned int nr_chunks;
	u64 done;
	int error;
};

/* Drops the request's references. Calling it twice is harmless. */
void ocm_request_release(struct ocm_region *region, struct ocm_request *req);

#endif

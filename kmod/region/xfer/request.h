/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_XFER_REQUEST_H
#define OCM_REGION_XFER_REQUEST_H

#include "region/writeback/wb.h"
#include "region/xfer/buffer.h"

/**
 * struct ocm_request - one transfer, whose ranges were checked
 * @op: its direction
 * @offset: first byte in the region
 * @addr: first byte in memory, or in @source
 * @length: bytes
 * @user_data: for the completion
 * @buffer: the pinned buffer that holds @addr, with a reference, or NULL
 * @source: for a copy, with a reference unless it is the region itself
 * @mm: whose memory @addr is, if a worker must find it; grabbed
 * @wb: the caller's, with a reference, for a copy or if a worker must charge it
 * @zeros: it is a put of zeros, and has no @addr
 * @link: in one list of its engine or queue
 * @submitted: when it was
 * @started: bytes handed to chunks
 * @nr_chunks: of those, the ones that have not ended
 * @done: bytes before the first failure; valid once it has ended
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

	struct list_head link;
	unsigned long submitted;
	u64 started;
	unsigned int nr_chunks;
	u64 done;
	int error;
};

/* Drops the job's references. Doing it twice is harmless. */
void ocm_request_release(struct ocm_region *region, struct ocm_request *req);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_XFER_BATCH_H
#define OCM_REGION_XFER_BATCH_H

#include "region/xfer/xfer.h"

/* A synchronous batch: requests that the caller fills in, and then runs in its own thread. */
struct ocm_batch {
	struct ocm_xfer_ctx ctx;
	unsigned int count;
	struct ocm_request reqs[];
};

struct ocm_batch *ocm_batch_alloc(struct ocm_region *region, unsigned int count);
void ocm_batch_free(struct ocm_batch *batch);

/* Runs the batch and frees it. Adds the bytes before the first failure to *@done. */
int ocm_batch_run(struct ocm_batch *batch, u64 *done);

/* Makes whole pages read as zeros. */
int ocm_region_discard(struct ocm_region *region, u64 start, u64 end);

#endif

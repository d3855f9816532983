/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_XFER_CHUNK_H
#define OCM_REGION_XFER_CHUNK_H

#include "region/core/range_lock.h"
#include "region/xfer/request.h"

#define OCM_CHUNK_SIZE	SZ_256K

enum ocm_chunk_memory {
	OCM_CHUNK_BUFFER,	/* a pinned buffer's pages */
	OCM_CHUNK_PINNED,	/* pinned for this chunk */
	OCM_CHUNK_BOUNCE,	/* allocated for a copy */
	OCM_CHUNK_CACHED,	/* the page cache of a copy's source, with references */
	OCM_CHUNK_ZEROS,	/* the zero page */
};

/* A part of a request that is one I/O, or a read and then a write for a copy. */
struct ocm_chunk {
	struct ocm_io io;
	struct ocm_region *region;		/* where @io goes; held while it is in flight */
	struct ocm_range_lock range_lock;	/* held exclusively while a write is in flight */
	void (*completed)(struct ocm_chunk *chunk);	/* called from @io's done callback */
	struct ocm_xfer_ctx *ctx;
	struct list_head link;			/* in ctx->completed */
	struct ocm_request *req;
	u64 at;					/* its offset in @req, in bytes */
	enum ocm_chunk_memory memory;		/* where the pages in @vec come from */
	bool in_region;				/* some are a region's, and so use up headroom */
	unsigned int nr_vecs;
	struct bio_vec vec[];			/* the local memory */
};

/*
 * Pins or allocates memory for the next io.length bytes of @req, at least one. Fails with
 * -EAGAIN if that needs a page fault, unless @may_fault, or if the cgroup is short of memory and
 * the caller @may_wait for its earlier chunks to end.
 */
struct ocm_chunk *ocm_chunk_alloc(struct ocm_region *region, struct ocm_request *req,
				  bool may_fault, bool may_wait);
void ocm_chunk_free(struct ocm_chunk *chunk);

/* These start the I/O, coherently with the page cache. If they fail, @completed is not called. */
int ocm_chunk_read(struct ocm_chunk *chunk, struct ocm_region *region, u64 offset, bool urgent);
int ocm_chunk_write(struct ocm_chunk *chunk, struct ocm_region *region, u64 offset);

#endif

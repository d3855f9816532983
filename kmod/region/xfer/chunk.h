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
	OCM_CHUNK_ZEROS,	/* the zero page */
};

/**
 * struct ocm_chunk - the part of a job that is one I/O, or two for a copy
 * @io: the I/O
 * @region: where @io goes; held while it is in flight
 * @range_lock: raised while a write is in flight
 * @completed: called when @io has ended, as &ocm_io.done is
 * @ctx: for @completed
 * @link: for the engine
 * @req: its job
 * @at: bytes of the job before it
 * @memory: what @vec is
 * @mapped: some of @vec belongs to a region, where pinned pages take scarce room
 * @nr_vecs: entries in @vec
 * @vec: the local memory
 */
struct ocm_chunk {
	struct ocm_io io;
	struct ocm_region *region;
	struct ocm_range_lock range_lock;
	void (*completed)(struct ocm_chunk *chunk);
	struct ocm_xfer_ctx *ctx;
	struct list_head link;
	struct ocm_request *req;
	u64 at;
	enum ocm_chunk_memory memory;
	bool mapped;
	unsigned int nr_vecs;
	struct bio_vec vec[];
};

/*
 * Gets memory for the next bytes of the job: io.length of them, at least one.
 * Fails with -EAGAIN if that takes a fault, unless @may_fault, or if the job's cgroup is
 * short of room and the caller @may_wait for its earlier chunks.
 */
struct ocm_chunk *ocm_chunk_alloc(struct ocm_region *region, struct ocm_request *req, bool may_fault,
				  bool may_wait);
void ocm_chunk_free(struct ocm_chunk *chunk);

/* These start the I/O in step with the region's cache, or fail without it. */
int ocm_chunk_read(struct ocm_chunk *chunk, struct ocm_region *region, u64 offset, bool urgent);
int ocm_chunk_write(struct ocm_chunk *chunk, struct ocm_region *region, u64 offset);

#endif

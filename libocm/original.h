/* SPDX-License-Identifier: MIT */
#ifndef OCM_ORIGINAL_H
#define OCM_ORIGINAL_H

#include "gpu.h"

/*
 * An allocation of the original interface: a local buffer and, for the remote kinds, a
 * region. Each call takes a reference, so that ocm_free() or ocm_tini() in another
 * thread cannot close the descriptor or unmap the buffer while they are in use.
 */
struct lib_alloc {
	enum ocm_kind kind;
	char *local;		/* a device pointer for OCM_LOCAL_GPU */
	size_t local_bytes;
	uint64_t remote_bytes;	/* 0 for the local kinds */
	int region;		/* or -1; stable while @refs is not 0 */
	struct ocm__gpu gpu;	/* the context that has allocated or pinned @local, if any */
	bool pin_tried;		/* atomic; the thread that sets it may write @gpu */

	/* Under ocm__lock(): */
	unsigned int refs;
	bool finished;		/* by ocm_tini(): the last unref closes the region */
	bool freed;		/* by ocm_free(): the last unref frees everything */
};

/* Fails with EINVAL for a handle that is not live. */
int ocm__alloc_ref(const char *fn, struct lib_alloc *alloc);
void ocm__alloc_unref(struct lib_alloc *alloc);

/* Half of a copy between a GPU and a remote buffer: into the staging buffer, or out of it. */
struct ocm__leg {
	uint64_t from, to;	/* offsets */
	uint64_t bytes;
};

/* OCM_PUT copies from @gpu to @remote, and OCM_GET back. The caller has checked the ranges. */
int ocm__pipeline(const char *fn, struct lib_alloc *remote, const struct lib_alloc *gpu,
		  enum ocm_op op, struct ocm__leg fill, struct ocm__leg drain);

#endif /* OCM_ORIGINAL_H */

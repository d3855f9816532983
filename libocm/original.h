/* SPDX-License-Identifier: MIT */
#ifndef OCM_ORIGINAL_H
#define OCM_ORIGINAL_H

#include "internal.h"

/*
 * An allocation of the original interface: a local buffer and, for the remote kinds, a
 * region. Each call takes a reference, so that ocm_free() or ocm_tini() in another
 * thread cannot close the descriptor or unmap the buffer while they are in use.
 */
struct lib_alloc {
	enum ocm_kind kind;
	char *local;
	size_t local_bytes;
	uint64_t remote_bytes;	/* 0 for the local kinds */
	int region;		/* or -1; stable while @refs is not 0 */

	/* Under ocm__lock(): */
	unsigned int refs;
	bool finished;		/* by ocm_tini(): the last unref closes the region */
	bool freed;		/* by ocm_free(): the last unref frees everything */
};

/* Fails with EINVAL for a handle that is not live. */
int ocm__alloc_ref(const char *fn, struct lib_alloc *alloc);
void ocm__alloc_unref(struct lib_alloc *alloc);

#endif /* OCM_ORIGINAL_H */

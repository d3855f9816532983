/* SPDX-License-Identifier: MIT */
#ifndef OCM_ORIGINAL_H
#define OCM_ORIGINAL_H

#include "internal.h"

/*
 * An allocation of the original interface: a local buffer and, for the remote
 * kinds, a region. A call holds it, so that ocm_free() or ocm_tini() in another
 * thread cannot hand its descriptor or its buffer to someone else meanwhile.
 */
struct lib_alloc {
	enum ocm_kind kind;
	char *local;
	size_t local_bytes;
	uint64_t remote_bytes;	/* 0 for the local kinds */
	int region;		/* or -1; does not change while held */

	/* Under ocm__lock(): */
	unsigned int holders;
	bool finished;		/* by ocm_tini(): the last holder closes the region */
	bool freed;		/* the last holder frees everything */
};

/* Fails with EINVAL for a handle that is not live. */
int ocm__hold(const char *fn, struct lib_alloc *alloc);
void ocm__release(struct lib_alloc *alloc);

#endif /* OCM_ORIGINAL_H */

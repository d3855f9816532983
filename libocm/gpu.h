/* SPDX-License-Identifier: MIT */
/*
 * GPU memory, and copies to and from it. Everything goes through the legacy default stream of
 * a device's primary context, so it follows the program's earlier work as cudaMemcpy() does.
 */
#ifndef OCM_GPU_H
#define OCM_GPU_H

#include "internal.h"

/* A reference to a device's primary context. */
struct ocm__gpu {
	struct CUctx_st *context;	/* or NULL */
	int device;
};

enum ocm__gpu_direction {
	HOST_TO_GPU,
	GPU_TO_HOST,
	GPU_TO_GPU,
};

/* Zeroed memory on the calling thread's current device, which @gpu then refers to. */
char *ocm__gpu_alloc(const char *fn, struct ocm__gpu *gpu, size_t bytes);
/* Preserves errno, as do ocm__gpu_unpin() and ocm__gpu_leave(). */
void ocm__gpu_free(const struct ocm__gpu *gpu, char *memory);

/* Makes the context current in this thread, until ocm__gpu_leave() restores the program's. */
int ocm__gpu_enter(const char *fn, const struct ocm__gpu *gpu);
void ocm__gpu_leave(void);

/* These three act on the context that was entered. */
int ocm__gpu_start(const char *fn, enum ocm__gpu_direction direction, void *to, const void *from,
		   size_t bytes);
int ocm__gpu_wait(const char *fn);
/* Pins @buf for every GPU. If that works, @owner refers to the context that holds the pin. */
void ocm__gpu_pin(const char *fn, struct ocm__gpu *owner, void *buf, size_t bytes);

void ocm__gpu_unpin(const struct ocm__gpu *owner, void *buf);

/* These two enter and leave by themselves, and wait. */
int ocm__gpu_sync(const char *fn, const struct ocm__gpu *gpu);
int ocm__gpu_copy(const char *fn, const struct ocm__gpu *gpu, enum ocm__gpu_direction direction,
		  void *to, const void *from, size_t bytes);

#endif /* OCM_GPU_H */

/* SPDX-License-Identifier: GPL-2.0-only */
/* The set of large blocks. These functions call process_lock(), except those for fork(). */
#ifndef PRELOAD_HEAP_H
#define PRELOAD_HEAP_H

#include "arena.h"

static inline bool heap_wants(size_t size)
{
	size_t threshold = READ_ONCE(settings.threshold);

	return size >= threshold && threshold != SIZE_MAX;
}

/* Returns false to leave the allocation to the C library. Else *@result is the block, or NULL. */
bool heap_alloc(void **result, size_t size, size_t alignment, bool zero);
void heap_free(void *address);
/*
 * Returns false if the caller has to allocate and copy. Else *@result is the resized
 * block, or NULL after a failure that left the block unchanged.
 */
bool heap_resize(void **result, void *address, size_t size);
size_t heap_size(void *address);
/* Gives back the blocks that were kept for reuse, and returns whether there were any. */
bool heap_trim(void);

/* These act on the pages of blocks that a range touches, and return 0 or an errno. */
int heap_make_local(const void *address, size_t length);
int heap_protect(const void *address, size_t length, int prot);
int heap_clear(const void *address, size_t length);

/* Under the lock. @stack is an address in the stack of the thread that forks. */
int heap_fork_prepare(const void *stack);
void heap_fork_parent(void);
bool heap_fork_child(void);

#endif

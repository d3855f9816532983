/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Small allocations are the C library's, but its arenas lie in the heap. It has no hook for where
 * it gets memory. So when an arena starts to grow, this allocates a large chunk from it, replaces
 * the chunk's pages with heap memory, and frees it. The next allocations are cut from that chunk.
 *
 * A few bytes after each chunk stay allocated, so the C library never unmaps it.
 */
#ifndef PRELOAD_ARENA_H
#define PRELOAD_ARENA_H

#include "allowance.h"

void *arena_grow(void *object, size_t size, size_t alignment);

/* Takes what the C library has just allocated, or NULL. Returns it, perhaps at another address. */
static inline void *arena_check(void *object, size_t size, size_t alignment)
{
	if (!object || !READ_ONCE(settings.arenas) || allowance_knows((char *)object + size))
		return object;
	return arena_grow(object, size, alignment);
}

#endif

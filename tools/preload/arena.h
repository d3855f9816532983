/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The arena is the address range at which the region is mapped. Offset N is at base +
 * N, so any number of blocks share one VMA. Like the brk() heap, the arena is mapped
 * only as far as it is used, because RLIMIT_AS counts what is mapped.
 *
 * The mappings are MADV_DONTFORK: a child that inherited them would share its parent's
 * stores.
 */
#ifndef PRELOAD_ARENA_H
#define PRELOAD_ARENA_H

#include "process.h"

#define ARENA_ALIGNMENT	(1024 * MIB)

struct arena {
	char *base;
	size_t limit;
	size_t mapped;
};

extern struct arena arena;

/* Needs no lock, since the arena never shrinks past a live block. */
static inline bool arena_holds(const void *address)
{
	size_t mapped = READ_ONCE(arena.mapped);

	return (uintptr_t)address - (uintptr_t)READ_ONCE(arena.base) < mapped;
}

void arena_place(void);
/* Grows or shrinks the mapped part of the arena to hold @top bytes. */
bool arena_fit(size_t top);

/* These replace whatever is mapped at arena.base + @at. @offset is in the region. */
bool arena_map(size_t at, size_t length, size_t offset);
bool arena_map_private(size_t at, size_t length, size_t offset);
void arena_unmap(size_t at, size_t length);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A block is one large allocation, in a mapping of its own. It is not left to the C library,
 * whose mapping the kernel would refuse if it were larger than this node's memory.
 */
#ifndef PRELOAD_BLOCK_H
#define PRELOAD_BLOCK_H

#include "allowance.h"

#define BLOCK_MIN_ALIGNMENT	4096
/* A block's entry in the table is its length, plus these. */
#define BLOCK_RECURS		1	/* a block of this size was freed shortly before */
#define BLOCK_MOVED		2

extern struct table blocks;

static inline size_t block_entry(const void *address)
{
	if ((uintptr_t)address % BLOCK_MIN_ALIGNMENT)
		return 0;
	return table_get(&blocks, (uintptr_t)address / BLOCK_MIN_ALIGNMENT);
}

/* 0 if @address is not a block's. */
static inline size_t block_length(const void *address)
{
	return block_entry(address) & ~(size_t)(BLOCK_MIN_ALIGNMENT - 1);
}

static inline bool block_is_wanted(size_t size)
{
	return size >= READ_ONCE(settings.threshold) && size < (size_t)1 << ADDRESS_BITS &&
	       !allowance_has_room(size);
}

/* Returns false to leave the allocation to the C library. Else *@result is the block, or NULL. */
bool block_alloc(void **result, size_t size, size_t alignment, bool zero);
void block_free(void *block);
/*
 * Copies no data. Returns false if the caller has to allocate and copy. Else *@result is the
 * resized block, or NULL after a failure that left the block unchanged.
 */
bool block_resize(void **result, void *block, size_t size);
/* Gives back the blocks that were kept for reuse, and returns whether there were any. */
bool block_trim(void);

#endif

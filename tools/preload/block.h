/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A block is one large allocation. Its span (space.h) is a range of the arena, normally
 * mapped at the same offsets of the region.
 *
 * When realloc() has to move a block, no data is copied: the old offsets are mapped at
 * the start of the new span. Each such range is a struct part, and its old span stays
 * allocated until the block is freed.
 *
 * Offsets that no block uses are unreserved, and read as zeros. The positions @at and
 * @end are bytes from the block's start, and are multiples of the page size.
 */
#ifndef PRELOAD_BLOCK_H
#define PRELOAD_BLOCK_H

#include <sys/mman.h>

#include "arena.h"
#include "space.h"

#define FOLIO_SIZE	((size_t)64 << 10)

/*
 * A page's state is its protection XOR (PROT_READ | PROT_WRITE), and these flags. An
 * ordinary page has state 0. A local page has been moved from the region to anonymous
 * memory.
 */
#define PAGE_LOCAL	0x80
#define PAGE_UNCOPIED	0x40	/* with PAGE_LOCAL: mapped privately, but not copied yet */
#define PAGE_PROT	(PROT_READ | PROT_WRITE | PROT_EXEC)

struct part {
	struct span *old_span;
	size_t offset;
	size_t length;
};

struct block {
	struct span *span;
	size_t size;		/* in use; the rest of the span is room to grow */
	struct part *parts;
	unsigned int nr_parts;
	unsigned char *states;	/* a state for each of the first pages; later ones have 0 */
	size_t nr_states;
	bool recurring;		/* a block of this size was freed shortly before */
	bool idle;		/* freed, and kept for reuse */
};

static inline char *block_address(const struct block *block)
{
	return arena.base + block->span->start;
}

/* The module caches in folios of 64 KiB, which blocks should not share. */
static inline size_t block_unit(size_t size)
{
	return size >= 4 * FOLIO_SIZE && settings.page < FOLIO_SIZE ? FOLIO_SIZE : settings.page;
}

static inline size_t block_round(size_t size)
{
	return round_up(size, block_unit(size));
}

/* Functions that return an int return 0 or an errno. */
int block_create(struct block *block, size_t size, size_t alignment);
void block_destroy(struct block *block);
/* Copies no data. EMLINK means that the caller has to allocate a new block and copy. */
int block_resize(struct block *block, size_t size);

/* Returns the region offset of position @at. Lowers *@end to where contiguous offsets end. */
size_t block_offset(const struct block *block, size_t at, size_t *end);
int block_each_range(const struct block *block, size_t at, size_t end,
		     int (*act)(size_t offset, size_t length));

/* pages.c */
int pages_make_local(struct block *block, size_t at, size_t end);
int pages_finish_moves(struct block *block);
int pages_protect(struct block *block, size_t at, size_t end, int prot);
int pages_clear(struct block *block, size_t at, size_t end);
/* Maps the block in a child, around the local pages that it has inherited. */
bool pages_map_again(const struct block *block);

#endif

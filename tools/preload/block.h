/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One large allocation. Its span gives it addresses, and mostly also the offsets
 * behind them. A block that had to move to grow has kept its old offsets: its
 * first bytes are *parts*, mapped from the spans that it has left.
 *
 * Offsets that no block uses are unreserved, and read as zeros.
 * Positions are bytes from the block's start, in whole pages.
 */
#ifndef PRELOAD_BLOCK_H
#define PRELOAD_BLOCK_H

#include <sys/mman.h>

#include "arena.h"
#include "space.h"

#define FOLIO_SIZE	((size_t)64 << 10)

/* A page's state: how its protection differs from read and write, and this. */
#define PAGE_LOCAL	0x80
#define PAGE_HOLLOW	0x40	/* local, but its move failed: it still shows the region */
#define PAGE_PROT	(PROT_READ | PROT_WRITE | PROT_EXEC)

struct part {
	struct span *home;
	size_t offset;
	size_t length;
};

struct block {
	struct span *span;
	size_t size;		/* in use; the rest of the span is room to grow */
	struct part *parts;
	unsigned int nr_parts;
	unsigned char *states;	/* of the first pages; the others' are 0 */
	size_t nr_states;
	bool recurring;		/* one of its size was freed shortly before */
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
/* Moves no data. EMLINK means that only a copy can grow. */
int block_resize(struct block *block, size_t size);

/* The offset behind position @at. Lowers *@end to where the offsets stop following on. */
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

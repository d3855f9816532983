/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Allocates the region's offsets. Spans, used and free, cover everything below
 * space_top(). No two free spans are adjacent, and the last span is in use.
 */
#ifndef PRELOAD_SPACE_H
#define PRELOAD_SPACE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

struct block;

struct span {
	size_t start;
	size_t length;
	bool free;
	/* The block that is mapped here. A used span without a block is not mapped. */
	struct block *block;
	TAILQ_ENTRY(span) order;
	LIST_ENTRY(span) bin;
};

/* Lengths are whole pages, and no span will end past @limit. */
struct span *space_take(size_t length, size_t alignment, size_t limit);
bool space_extend(struct span *span, size_t length, size_t limit);
/* Leaves the span unchanged if local memory is short. */
void space_shorten(struct span *span, size_t length);
void space_give(struct span *span);

size_t space_top(void);
/* The span after @span, or the first after NULL. */
struct span *space_next(struct span *span);

#endif

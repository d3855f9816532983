// SPDX-License-Identifier: GPL-2.0-only
#include <sys/resource.h>

#include "backing.h"
#include "block.h"

/* Each part costs up to three VMAs, and vm.max_map_count is 65,530 by default. */
#define MAX_PARTS	8192
#define MAX_BLOCK_PARTS	64
/* A freed span of this size or more is mapped again, which frees its page tables. */
#define REMAP_SIZE	(4 * MIB)
/* Arrays that lie a multiple of this apart compete for the same sets of caches and TLBs. */
#define ALIASING_SIZE	(64 * MIB)

static unsigned int all_parts;

size_t block_offset(const struct block *block, size_t at, size_t *end)
{
	size_t start = 0;

	for (unsigned int i = 0; i < block->nr_parts; i++) {
		const struct part *part = &block->parts[i];

		if (at < start + part->length) {
			*end = min_size(*end, start + part->length);
			return part->offset + at - start;
		}
		start += part->length;
	}
	return block->span->start + at;
}

int block_each_range(const struct block *block, size_t at, size_t end,
		     int (*act)(size_t offset, size_t length))
{
	int error = 0;

	while (!error && at < end) {
		size_t stop = end, offset = block_offset(block, at, &stop);

		error = act(offset, stop - at);
		at = stop;
	}
	return error;
}

static void give_span(struct span *span)
{
	space_give(span);
	arena_fit(space_top());
}

static struct span *take_span(size_t length, size_t alignment)
{
	struct span *span = space_take(length, alignment, arena.limit);

	if (!span || arena_fit(space_top()))
		return span;
	space_give(span);
	return NULL;
}

/* Maps @span at its own offsets again and frees it. If that fails, the span stays out of use. */
static void restore_span(struct span *span)
{
	span->block = NULL;
	if (arena_map(span->start, span->length, span->start))
		give_span(span);
}

static int reserve(struct block *block, size_t size)
{
	int error = block_each_range(block, block->size, size, backing_reserve);

	if (error)
		block_each_range(block, block->size, size, backing_release);
	else
		block->size = size;
	return error;
}

int block_create(struct block *block, size_t size, size_t alignment)
{
	size_t gap = size % ALIASING_SIZE ? 0 : FOLIO_SIZE;
	int error;

	*block = (struct block){ .span = take_span(size + gap, alignment) };
	if (!block->span)
		return EFBIG;
	block->span->block = block;
	error = reserve(block, size);
	if (error)
		give_span(block->span);
	return error;
}

void block_destroy(struct block *block)
{
	struct span *span = block->span;

	if (block_each_range(block, 0, block->size, backing_release)) {
		/* Its offsets may not read as zeros, so they stay out of use. */
		span->block = NULL;
	} else {
		for (unsigned int i = 0; i < block->nr_parts; i++)
			restore_span(block->parts[i].old_span);
		if (block->nr_parts || block->states || span->length >= REMAP_SIZE)
			restore_span(span);
		else
			give_span(span);
	}
	all_parts -= block->nr_parts;
	__libc_free(block->parts);
	__libc_free(block->states);
}

static bool extend(struct block *block, size_t size)
{
	size_t was = block->span->length;

	if (!space_extend(block->span, size, arena.limit))
		return false;
	if (arena_fit(space_top()))
		return true;
	space_shorten(block->span, was);
	return false;
}

/* Spare room costs only address space, and means fewer moves and so fewer parts. */
static struct span *take_roomy_span(size_t size)
{
	struct rlimit limit;
	bool scarce = getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur != RLIM_INFINITY;
	size_t roomy = scarce ? block_round(size + size / 4) : 4 * size;

	return take_span(roomy, block_unit(size)) ?: take_span(size, block_unit(size));
}

static bool map_at(const struct block *block, const struct span *span)
{
	for (size_t at = 0, end; at < block->span->length; at = end) {
		size_t offset;

		end = block->span->length;
		offset = block_offset(block, at, &end);
		if (!arena_map(span->start + at, end - at, offset))
			return false;
	}
	return true;
}

/* Changes nothing unless all of it succeeds, since a failed realloc() must not move. */
static int move(struct block *block, size_t size)
{
	struct span *old = block->span, *span;
	struct part *parts;
	size_t moved = 0;
	int error;

	if (block->states || block->nr_parts == MAX_BLOCK_PARTS || all_parts == MAX_PARTS)
		return EMLINK;
	parts = __libc_realloc(block->parts, (block->nr_parts + 1) * sizeof(*parts));
	if (!parts)
		return ENOMEM;
	block->parts = parts;
	span = take_roomy_span(size);
	if (!span)
		return EFBIG;
	if (!map_at(block, span)) {
		restore_span(span);
		return EMLINK;
	}

	for (unsigned int i = 0; i < block->nr_parts; i++)
		moved += parts[i].length;
	parts[block->nr_parts++] = (struct part){ old, old->start + moved, old->length - moved };
	block->span = span;
	error = reserve(block, size);
	if (error) {
		block->nr_parts--;
		block->span = old;
		restore_span(span);
		return error;
	}
	all_parts++;
	span->block = block;
	old->block = NULL;
	arena_unmap(old->start, old->length);
	return 0;
}

static void trim_span(struct block *block)
{
	if (block->nr_parts || block->states)
		return;
	space_shorten(block->span, block->size);
	arena_fit(space_top());
}

int block_resize(struct block *block, size_t size)
{
	int error;

	if (size <= block->size) {
		/* Do not shrink if the tail may be registered for RDMA, or cannot be released. */
		if (!block->states && !block_each_range(block, size, block->size, backing_release)) {
			block->size = size;
			trim_span(block);
		}
		return 0;
	}
	if (size > block->span->length && !extend(block, size))
		return move(block, size);
	error = reserve(block, size);
	if (error)
		trim_span(block);
	return error;
}

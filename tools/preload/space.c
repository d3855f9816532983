// SPDX-License-Identifier: GPL-2.0-only
#include "process.h"
#include "space.h"

/* Free spans are binned by length, in quarters of a power of two. */
#define BIN_BITS	2
#define BINS		(64U << BIN_BITS)
/* How many spans to try in each bin, since not all of them are long enough. */
#define TRIES		16

static TAILQ_HEAD(span_list, span) spans = TAILQ_HEAD_INITIALIZER(spans);
static LIST_HEAD(, span) bins[BINS];

static unsigned int bin_of(size_t length)
{
	unsigned int order = 63 - __builtin_clzll(length);

	return order << BIN_BITS | (length >> (order - BIN_BITS) & ((1U << BIN_BITS) - 1));
}

static size_t end_of(const struct span *span)
{
	return span->start + span->length;
}

size_t space_top(void)
{
	return TAILQ_EMPTY(&spans) ? 0 : end_of(TAILQ_LAST(&spans, span_list));
}

struct span *space_next(struct span *span)
{
	return span ? TAILQ_NEXT(span, order) : TAILQ_FIRST(&spans);
}

static void claim(struct span *span)
{
	LIST_REMOVE(span, bin);
	span->free = false;
}

static void destroy(struct span *span)
{
	TAILQ_REMOVE(&spans, span, order);
	__libc_free(span);
}

void space_give(struct span *span)
{
	struct span *before = TAILQ_PREV(span, span_list, order), *after = TAILQ_NEXT(span, order);

	if (before && before->free) {
		claim(before);
		span->start = before->start;
		span->length += before->length;
		destroy(before);
	}
	if (!after) {
		destroy(span);
		return;
	}
	if (after->free) {
		claim(after);
		span->length += after->length;
		destroy(after);
	}
	span->free = true;
	span->block = NULL;
	LIST_INSERT_HEAD(&bins[bin_of(span->length)], span, bin);
}

/* Shortens a used span to @length, and returns the rest as another used span. */
static struct span *split(struct span *span, size_t length)
{
	struct span *rest = __libc_malloc(sizeof(*rest));

	if (!rest)
		return NULL;
	*rest = (struct span){ .start = span->start + length, .length = span->length - length };
	span->length = length;
	TAILQ_INSERT_AFTER(&spans, span, rest, order);
	return rest;
}

void space_shorten(struct span *span, size_t length)
{
	struct span *rest = length < span->length ? split(span, length) : NULL;

	if (rest)
		space_give(rest);
}

static struct span *take_free(size_t length, size_t alignment)
{
	for (unsigned int i = bin_of(length); i < BINS; i++) {
		struct span *span = LIST_FIRST(&bins[i]);

		for (int tries = 0; span && tries < TRIES; tries++, span = LIST_NEXT(span, bin)) {
			if (round_up(span->start, alignment) + length <= end_of(span)) {
				claim(span);
				return span;
			}
		}
	}
	return NULL;
}

static struct span *take_top(size_t length, size_t alignment, size_t limit)
{
	size_t top = space_top(), end = round_up(top, alignment) + length;
	struct span *span = end <= limit ? __libc_malloc(sizeof(*span)) : NULL;

	if (!span)
		return NULL;
	*span = (struct span){ .start = top, .length = end - top };
	TAILQ_INSERT_TAIL(&spans, span, order);
	return span;
}

struct span *space_take(size_t length, size_t alignment, size_t limit)
{
	struct span *span = take_free(length, alignment) ?: take_top(length, alignment, limit);

	if (span && span->start % alignment) {
		struct span *gap = span;

		span = split(gap, alignment - gap->start % alignment);
		space_give(gap);
	}
	if (span)
		space_shorten(span, length);
	return span;
}

bool space_extend(struct span *span, size_t length, size_t limit)
{
	struct span *after = TAILQ_NEXT(span, order);

	if (!after) {
		if (span->start + length > limit)
			return false;
		span->length = length;
		return true;
	}
	if (!after->free || span->length + after->length < length)
		return false;
	claim(after);
	span->length += after->length;
	destroy(after);
	space_shorten(span, length);
	return true;
}

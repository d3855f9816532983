/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Data in which every word tells its place and its seed, so that a stale,
 * misplaced or zeroed one shows. Seed 0 stands for zeros. @base is where offset
 * 0 is, or would be; offsets and lengths are multiples of 8.
 */
#ifndef SELFTESTS_PATTERN_H
#define SELFTESTS_PATTERN_H

#include "util.h"

static inline uint64_t pattern_word(uint64_t offset, unsigned int seed)
{
	return seed ? ((uint64_t)seed << 40 ^ offset) | 1ULL << 63 : 0;
}

void pattern_fill(void *base, size_t offset, size_t length, unsigned int seed);
/* Prints the first wrong word. */
bool pattern_ok(const void *base, size_t offset, size_t length, unsigned int seed);

#endif

// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <stdio.h>

#include "pattern.h"

void pattern_fill(void *base, size_t offset, size_t length, unsigned int seed)
{
	uint64_t *words = base;

	for (size_t at = offset; at < offset + length; at += 8)
		words[at / 8] = pattern_word(at, seed);
}

bool pattern_ok(const void *base, size_t offset, size_t length, unsigned int seed)
{
	const volatile uint64_t *words = base;

	for (size_t at = offset; at < offset + length; at += 8) {
		uint64_t seen = words[at / 8];

		if (seen == pattern_word(at, seed))
			continue;
		fprintf(stderr, "# offset %#zx holds %#" PRIx64 ", not %#" PRIx64 "\n",
			at, seen, pattern_word(at, seed));
		return false;
	}
	return true;
}

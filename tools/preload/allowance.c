// SPDX-License-Identifier: GPL-2.0-only
#include "allowance.h"

struct table known_granules;
static size_t counted;

/* Returns the bytes that were not known yet. */
static size_t mark(size_t first, size_t end)
{
	size_t fresh = 0;

	for (; first < end; first++) {
		size_t *slot = table_slot(&known_granules, first);

		if (!slot || !EXCHANGE(*slot, 1))
			fresh += GRANULE;
	}
	return fresh;
}

bool allowance_has_room(size_t length)
{
	return length <= settings.allowance - min_size(READ_ONCE(counted), settings.allowance);
}

bool allowance_count(const void *address, size_t length)
{
	uintptr_t start = (uintptr_t)address;

	return ADD_FETCH(counted, mark(start / GRANULE, (start + length - 1) / GRANULE + 1)) <=
	       settings.allowance;
}

void allowance_exempt(const void *address, size_t length)
{
	uintptr_t start = (uintptr_t)address;

	mark(round_up(start, GRANULE) / GRANULE, (start + length) / GRANULE);
}

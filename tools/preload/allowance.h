/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A process's first memory stays local, up to settings.allowance. So a process that stays small
 * has no heap, and costs nothing to start or to fork.
 *
 * Memory is counted in granules of the address space, each once. What is freed and allocated
 * again at the same place therefore uses up no more.
 */
#ifndef PRELOAD_ALLOWANCE_H
#define PRELOAD_ALLOWANCE_H

#include "table.h"

#define GRANULE		(64 * KIB)
/* The start of the brk() heap is not counted, which spares most processes the table. */
#define UNCOUNTED	(512 * KIB)

extern struct table known_granules;

/* Whether the granule of @address has been counted, or is known to be in the heap. */
static inline bool allowance_knows(const void *address)
{
	return (uintptr_t)address - settings.first_break < UNCOUNTED ||
	       table_get(&known_granules, (uintptr_t)address / GRANULE);
}

bool allowance_has_room(size_t length);
/* Counts local memory. Returns whether all that was counted is within the allowance. */
bool allowance_count(const void *address, size_t length);
/* Notes the granules that lie wholly in a range which stays in the heap for good. */
void allowance_exempt(const void *address, size_t length);

#endif

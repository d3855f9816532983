// SPDX-License-Identifier: GPL-2.0-only
#include "control.h"
#include "place.h"

/* How many VMAs one search may step over. */
#define MAX_STEPS	8

/* Under the lock. They only guide the search, so a child may find them at any moment. */
static char *base;
static char *next_gap;
static char *top;	/* nothing was placed above it */

/*
 * The kernel puts new mappings near the program, its libraries and its stack. So the widest gap
 * between those stays free without being reserved.
 */
static char *find_base(void)
{
	uintptr_t marks[] = { settings.first_break, (uintptr_t)&base, (uintptr_t)program_invocation_name };
	uintptr_t start = 0, width = 0;

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		uintptr_t below = 0;

		for (size_t j = 0; j < ARRAY_SIZE(marks); j++)
			if (marks[j] < marks[i] && marks[j] > below)
				below = marks[j];
		if (marks[i] - below > width) {
			start = below;
			width = marks[i] - below;
		}
	}
	return (char *)round_up(start + width / 4, OCM_THIN_UNIT);
}

static char *align(char *address, size_t unit, size_t remainder)
{
	return address + (remainder - (uintptr_t)address) % unit;
}

/* The first fit, so that memory which was just freed passes its reservation on. */
static char *find_gap(size_t length, size_t unit, size_t remainder)
{
	for (int step = 0; step < MAX_STEPS; step++) {
		char *start = align(next_gap, unit, remainder);
		struct vma vma;

		if (!heap_find(start, (char *)UINTPTR_MAX, &vma) || (size_t)(vma.start - start) >= length) {
			next_gap = start + length;
			return start;
		}
		next_gap = vma.end;
	}
	return align(top, unit, remainder);
}

char *place_hint(size_t length, size_t unit, size_t remainder)
{
	char *start;

	if (!is_page_range(NULL, length) || !heap_attach())
		return NULL;
	length = round_up(length, settings.page);
	heap_lock();
	if (!base) {
		next_gap = top = find_base();
		base = top;
	}
	start = find_gap(length, unit, remainder);
	/* Something too large for the gap must not lead later searches out of it. */
	if (length > (uintptr_t)base || start > base + (uintptr_t)base) {
		next_gap = top = base;
		start = NULL;
	} else if (start + length > top) {
		top = start + length;
	}
	heap_unlock();
	return start;
}

char *place_take(size_t length, size_t unit, size_t remainder)
{
	size_t slack = unit - settings.page, head;
	char *start = place_hint(length, unit, remainder);

	if (start && raw_map(start, length, PROT_NONE, MAP_FIXED_NOREPLACE))
		return start;
	start = raw_map(NULL, length + slack, PROT_NONE, 0);
	if (!start)
		return NULL;
	head = align(start, unit, remainder) - start;
	if (head)
		RAW(munmap, start, head);
	if (head < slack)
		RAW(munmap, start + head + length, slack - head);
	return start + head;
}

void place_give(void *address, size_t length)
{
	char *start = address;

	if (!heap_is_used())
		return;
	heap_lock();
	if (start >= base && start < top) {
		if (start < next_gap)
			next_gap = start;
		if (length >= (size_t)(top - start))
			top = start;
	}
	heap_release(start, length);
	heap_unlock();
}

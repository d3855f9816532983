/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How a cgroup's headroom is divided (budget.h), in pages. This is plain C, which the host tests
 * build too. They define PAGE_SHIFT first.
 */
#ifndef OCM_REGION_WRITEBACK_BUDGET_SIZE_H
#define OCM_REGION_WRITEBACK_BUDGET_SIZE_H

#ifdef __KERNEL__
#include <linux/minmax.h>
#include <linux/mm.h>
#else
#include <stdbool.h>
#include <sys/param.h>

#define min			MIN
#define max			MAX
#define clamp(value, low, high)	MIN(MAX(value, low), high)
#endif

#define OCM_MIB_PAGES		(1L << (20 - PAGE_SHIFT))
#define OCM_MIN_WINDOW		(OCM_MIB_PAGES / 4)
#define OCM_MAX_WINDOW		(4 * OCM_MIB_PAGES)
#define OCM_MIN_RESERVE		OCM_MIB_PAGES
#define OCM_MAX_RESERVE		(16 * OCM_MIB_PAGES)
#define OCM_MAX_READING		(64 * OCM_MIB_PAGES)

/* Each CPU holds up to 64 charged pages in stock, whatever their size, so the headroom varies. */
#define OCM_SPARE_MARGIN	128

/* How many pages a wb may have in active writes. */
static inline long ocm_window_size(long headroom)
{
	return clamp(headroom / 32, OCM_MIN_WINDOW, OCM_MAX_WINDOW);
}

/* How many clean or free pages are left to reclaim, as long as it makes progress. */
static inline long ocm_reserve_size(long headroom)
{
	long reserve = clamp(headroom / 32, OCM_MIN_RESERVE, OCM_MAX_RESERVE);

	return min(reserve, headroom / 4);
}

/* The part of the @free pages that is not needed to keep writers below their limit. */
static inline long ocm_spare_size(long headroom, long reserve, long free)
{
	return free - reserve - ocm_window_size(headroom) - OCM_SPARE_MARGIN;
}

/* How many pages may be in flight for read-ahead. */
static inline long ocm_reading_size(long headroom)
{
	return min(headroom / 4, OCM_MAX_READING);
}

/*
 * How many pages one batch of each stream may have together. A stream has up to four batches in
 * memory, which a sweep cannot use for what it keeps. Batches that take @spare memory push nothing
 * out, and those @from_donors must also fit in flight.
 */
static inline long ocm_batch_size(long headroom, long spare, bool from_donors)
{
	long pages = max(headroom / 32, spare / 4);

	return from_donors ? min(pages, ocm_reading_size(headroom) / 3) : pages;
}

#endif

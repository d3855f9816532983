/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finds runs with a constant stride among one thread's faults, and plans what
 * to read ahead of them. Plain C, with no kernel in it. Positions are pages.
 *
 * A miss that continues no stream is remembered, and a few of those in
 * arithmetic progression start one, whatever came between them. Each batch that
 * a stream reads ahead carries a mark, and a fault on it asks for the next.
 */
#ifndef OCM_REGION_CACHE_STRIDE_H
#define OCM_REGION_CACHE_STRIDE_H

#ifdef __KERNEL__
#include <linux/stddef.h>
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#endif

#define OCM_STRIDE_STREAMS	8
#define OCM_STRIDE_HISTORY	24
#define OCM_STRIDE_MIN_BATCH	4

/**
 * struct ocm_stream - a run that is being followed
 * @stride: pages from one step to the next, or 0 if this slot is free
 * @pos: where it last faulted
 * @next: the first step that was not planned yet
 * @batch: steps in the last plan
 * @used: the detector's clock when it last faulted
 */
struct ocm_stream {
	long stride;
	long pos;
	long next;
	long batch;
	unsigned long used;
};

/**
 * struct ocm_stride_detector - a detector; all zeros to begin with
 * @clock: counts faults
 * @nr_strays: counts the misses that went into @strays
 * @strays: the latest misses that continued no stream, plus one; 0 is none
 * @streams: the runs
 */
struct ocm_stride_detector {
	unsigned long clock;
	unsigned int nr_strays;
	long strays[OCM_STRIDE_HISTORY];
	struct ocm_stream streams[OCM_STRIDE_STREAMS];
};

/**
 * struct ocm_stride_plan - what to read; it may run off either end of the region
 * @first: the first page
 * @stride: pages between steps
 * @count: steps
 * @mark: the first step that may carry the mark
 */
struct ocm_stride_plan {
	long first;
	long stride;
	long count;
	long mark;
};

/**
 * struct ocm_stride_limits - the shape of plans
 * @max_batch: steps in a plan, before it is aligned
 * @align: long sequential plans end on a multiple of it; a power of two
 */
struct ocm_stride_limits {
	long max_batch;
	long align;
};

/* @page was missing, or else it was marked. Returns whether there is a plan. */
bool ocm_stride_fault(struct ocm_stride_detector *detector, long page, bool miss,
		      const struct ocm_stride_limits *limits, struct ocm_stride_plan *plan);

#endif

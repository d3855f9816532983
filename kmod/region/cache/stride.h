/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finds runs with a constant stride in a sequence of faults, and plans what to read ahead of them.
 * Positions are page indexes. This is plain C, which the host tests build too.
 *
 * A stream is a run that is being followed, and a step is one page of it. A miss that continues no
 * stream goes into the history. Three neighbours there, or four misses with any other constant
 * stride, start a stream, whatever came between them. A stream reads ahead in batches. One page of
 * each batch is marked (PG_readahead), and a fault on that page plans the next batch.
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

struct ocm_stream {
	long stride;		/* pages from one step to the next, or 0 if this slot is free */
	long pos;		/* the page of its last fault */
	long next;		/* the first step that was not planned yet */
	long batch;		/* steps in the last plan */
	unsigned long used;	/* the detector's clock at its last fault */
};

/* All zeros to begin with. */
struct ocm_stride_detector {
	unsigned long clock;			/* counts faults */
	unsigned int history_next;		/* the slot to overwrite next */
	long history[OCM_STRIDE_HISTORY];	/* page + 1, or 0 for an empty slot */
	struct ocm_stream streams[OCM_STRIDE_STREAMS];
};

/* What to read. It may run off either end of the region. */
struct ocm_stride_plan {
	long first;	/* page */
	long stride;	/* pages between steps */
	long count;	/* steps */
	long mark;	/* the first step that may be marked */
};

struct ocm_stride_limits {
	long max_batch;	/* steps in a plan, before it is aligned */
	long align;	/* long sequential plans end on a multiple of it; a power of two */
};

/* Takes a fault on @page, which was a @miss or else marked. Returns whether it filled in @plan. */
bool ocm_stride_fault(struct ocm_stride_detector *detector, long page, bool miss,
		      const struct ocm_stride_limits *limits, struct ocm_stride_plan *plan);

#endif

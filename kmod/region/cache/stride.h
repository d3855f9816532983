/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finds runs with a constant stride in one thread's faults, and reads ahead of them. Positions
 * are page indexes. This is plain C, which the host tests build too.
 *
 * A stream is a run that is being followed, and a step is one page of it. A miss that continues no
 * stream goes into the history. Three neighbours there, or four misses with any other constant
 * stride, start a stream, whatever came between them. A stream reads ahead in batches. One page of
 * each batch is marked (PG_readahead), and a fault on that page starts the next batch.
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

/* The batch being read ahead, the one in use, and the one before, for loops that look back. */
#define OCM_STRIDE_RECENT	3

struct ocm_span {
	long first;	/* page */
	long nr;	/* pages; 0 if it is empty */
};

#define OCM_NO_SPAN	((struct ocm_span){})

struct ocm_stream {
	long stride;		/* pages from one step to the next, or 0 if this slot is free */
	long pos;		/* the page of its last fault */
	long next;		/* the first step that was not read ahead yet */
	short batch;		/* the most steps that a batch has now */
	short count;		/* steps in the last batch */
	short batches;		/* how many it has had, until it counts as long */
	bool ended;		/* it has run into cached pages, or out of the region */
	unsigned long used;	/* the detector's clock at its last fault */
	unsigned long fetched;	/* &ocm_reader.fetched as its last batch began */
	struct ocm_span recent[OCM_STRIDE_RECENT];	/* see ocm_stream_advance() */
};

/* All zeros to begin with. */
struct ocm_stride_detector {
	unsigned long clock;			/* counts faults */
	unsigned short history_next;		/* the slot to overwrite next */
	unsigned short scattered;		/* rises with scattered stores, falls with others */
	unsigned int lone_misses;		/* counts misses outside any stream */
	long history[OCM_STRIDE_HISTORY];	/* page + 1, or 0 for an empty slot */
	struct ocm_stream streams[OCM_STRIDE_STREAMS];
};

/* What &ocm_reader.fetch may return instead of a count. */
enum {
	OCM_FETCH_STOP = -1,	/* end the batch here; the stream's next miss resumes it */
	OCM_FETCH_SMALLER = -2,	/* not as a huge folio, but in blocks */
};

/**
 * struct ocm_reader - the cache that streams read into
 * @pages: its size
 * @block: pages in a large folio; a power of two
 * @huge: pages in a huge folio, and the most in a batch; a power of two
 * @fetched: pages that all of its streams have fetched so far
 * @budget: pages that one batch of each active stream may have together
 * @fetch: fetches @nr pages, which are an aligned @huge or else lie in one block, and returns
 *	   how many were not cached. With @mark, marks the first new folio.
 */
struct ocm_reader {
	long pages;
	long block;
	long huge;
	unsigned long fetched;
	long budget;
	long (*fetch)(struct ocm_reader *reader, long first, long nr, bool mark);
};

/* Takes a fault on @page, which was a @miss or else marked. Returns the stream to read, or NULL. */
struct ocm_stream *ocm_stride_fault(struct ocm_stride_detector *detector, long page, bool miss);

/*
 * Fetches the stream's next batch. If the run is long and sequential, returns the longest span of
 * the batch in which no page was cached before.
 */
struct ocm_span ocm_stream_read(struct ocm_stream *stream, bool miss, struct ocm_reader *reader);

/* Remembers a span, and returns the oldest remembered one, which the run has now left behind. */
struct ocm_span ocm_stream_advance(struct ocm_stream *stream, struct ocm_span span);

/* Takes a span that an ended run still remembers. Returns an empty one if none is left. */
struct ocm_span ocm_stride_leftover(struct ocm_stride_detector *detector);

/* Takes a miss outside any stream. Returns whether to split a huge folio, if memory is short. */
bool ocm_stride_lone_miss(struct ocm_stride_detector *detector);

/*
 * Takes the first store to a clean large folio. A run enters a folio at an @edge, its first or
 * last page. Returns whether the thread's stores are scattered.
 */
bool ocm_stride_store(struct ocm_stride_detector *detector, bool edge);

#endif

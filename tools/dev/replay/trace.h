/* SPDX-License-Identifier: GPL-2.0-only */
/* The pages that a program touched and freed, in order. */
#ifndef REPLAY_TRACE_H
#define REPLAY_TRACE_H

/* In pages of 4 KiB. Memory is allocated and freed in whole huge folios. */
#define BLOCK_PAGES	16L
#define HUGE_PAGES	512L
#define TRACE_MAX_PAGES	(1L << 22)

/* The recorder writes events to this pipe. */
#define TRACE_FD	100

struct trace_event {
	unsigned int page;
	unsigned int freed;	/* pages from @page on, or 0 if @page was touched */
};

/* All zeros to begin with. */
struct trace {
	struct trace_event *events;
	long nr;
	long pages;	/* the end of the highest huge folio */
};

/* Exits if there is no memory. */
void *zalloc(long nr, long size);

void trace_add(struct trace *trace, long page, long freed);
void trace_destroy(struct trace *trace);

/* The most pages that held data at one time. */
long trace_peak(const struct trace *trace);

/* The pages that Belady's optimum reads back, if @limit of them fit. */
long trace_optimum(const struct trace *trace, long limit);

#endif

// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "trace.h"

#define GROWTH	(1L << 18)

void *zalloc(long nr, long size)
{
	void *memory = calloc(nr + 1, size);

	if (!memory)
		err(1, "calloc");
	return memory;
}

void trace_add(struct trace *trace, long page, long freed)
{
	if (!(trace->nr % GROWTH)) {
		trace->events = reallocarray(trace->events, trace->nr + GROWTH,
					     sizeof(*trace->events));
		if (!trace->events)
			err(1, "realloc");
	}
	trace->events[trace->nr++] = (struct trace_event){ page, freed };
	while (trace->pages < page + (freed ?: 1))
		trace->pages += HUGE_PAGES;
}

void trace_destroy(struct trace *trace)
{
	free(trace->events);
	*trace = (struct trace){};
}

long trace_peak(const struct trace *trace)
{
	bool *live = zalloc(trace->pages, sizeof(*live));
	long nr = 0, peak = 0;

	for (long i = 0; i < trace->nr; i++) {
		struct trace_event event = trace->events[i];

		for (long page = event.page; page < event.page + (event.freed ?: 1); page++) {
			nr += !event.freed - live[page];
			live[page] = !event.freed;
		}
		if (nr > peak)
			peak = nr;
	}
	free(live);
	return peak;
}

/* For each touch, the event that next needs the page's data, or 0. */
static long *find_next_uses(const struct trace *trace)
{
	long *next = zalloc(trace->nr, sizeof(*next));
	long *use = zalloc(trace->pages, sizeof(*use));

	for (long i = trace->nr - 1; i >= 0; i--) {
		struct trace_event event = trace->events[i];

		if (event.freed) {
			memset(&use[event.page], 0, event.freed * sizeof(*use));
		} else {
			next[i] = use[event.page];
			use[event.page] = i;
		}
	}
	free(use);
	return next;
}

/* A max-heap, from heap[1] to heap[nr]. */
static void heap_push(long *heap, long *nr, long value)
{
	long at;

	for (at = ++*nr; at > 1 && heap[at / 2] < value; at /= 2)
		heap[at] = heap[at / 2];
	heap[at] = value;
}

static long heap_pop(long *heap, long *nr)
{
	long top = heap[1], value = heap[(*nr)--], at = 1;

	for (long child = 2; child <= *nr; at = child, child *= 2) {
		child += child < *nr && heap[child + 1] > heap[child];
		if (heap[child] <= value)
			break;
		heap[at] = heap[child];
	}
	heap[at] = value;
	return top;
}

/* A resident page is known by its next use. Past uses stay in the heap, below all of those. */
long trace_optimum(const struct trace *trace, long limit)
{
	long *next = find_next_uses(trace), *heap = zalloc(trace->nr, sizeof(*heap));
	bool *hit = zalloc(trace->nr, sizeof(*hit));
	long queued = 0, resident = 0, read = 0;

	for (long i = 0; i < trace->nr; i++) {
		if (trace->events[i].freed)
			continue;
		resident -= hit[i];
		if (resident == limit) {
			hit[heap_pop(heap, &queued)] = false;
			resident--;
			read++;
		}
		if (next[i]) {
			heap_push(heap, &queued, next[i]);
			hit[next[i]] = true;
			resident++;
		}
	}
	free(hit);
	free(heap);
	free(next);
	return read;
}

// SPDX-License-Identifier: GPL-2.0-only

#include "stride.h"

/* A stream may step over this many pages that were in memory already. */
#define SLACK		16

/* Each step of a strided run is a request of its own. */
#define MAX_STRIDED	64

static bool stride_is_sequential(long stride)
{
	return stride == 1 || stride == -1;
}

static long stride_abs(long stride)
{
	return stride < 0 ? -stride : stride;
}

static bool stream_is_live(const struct ocm_stride_detector *detector,
			   const struct ocm_stream *stream)
{
	unsigned long idle = detector->clock - stream->used;

	return stream->stride && idle < 4 * (unsigned long)stream->batch + 64;
}

/* Finds the stream that @page continues, and how many steps it has planned past it. */
static struct ocm_stream *stream_find(struct ocm_stride_detector *detector, long page, long *ahead)
{
	for (int i = 0; i < OCM_STRIDE_STREAMS; i++) {
		struct ocm_stream *stream = &detector->streams[i];
		long slack;

		if (!stream_is_live(detector, stream))
			continue;
		if (stream->stride > 0 ? page < stream->pos : page > stream->pos)
			continue;
		if ((stream->next - page) % stream->stride)
			continue;

		slack = stride_is_sequential(stream->stride) ? SLACK : 2;
		*ahead = (stream->next - page) / stream->stride;
		if (*ahead >= -slack)
			return stream;
	}
	return NULL;
}

static bool stride_history_has(const struct ocm_stride_detector *detector, long page)
{
	for (int i = 0; page >= 0 && i < OCM_STRIDE_HISTORY; i++)
		if (detector->history[i] == page + 1)
			return true;
	return false;
}

static void stride_history_forget(struct ocm_stride_detector *detector, long page)
{
	for (int i = 0; i < OCM_STRIDE_HISTORY; i++)
		if (detector->history[i] == page + 1)
			detector->history[i] = 0;
}

/* Three misses are often evenly spaced by chance, so unless they are neighbours it takes four. */
static bool stride_history_leads_to(const struct ocm_stride_detector *detector, long page,
				    long stride)
{
	return stride_history_has(detector, page - 2 * stride) &&
	       (stride_is_sequential(stride) || stride_history_has(detector, page - 3 * stride));
}

/*
 * Returns the stride of a run in the history that leads to @page, or 0. The shortest wins, since
 * arrays of one size that are walked in step also make a run across them.
 */
static long stride_history_find_run(const struct ocm_stride_detector *detector, long page)
{
	long best = 0;

	for (int i = 0; i < OCM_STRIDE_HISTORY; i++) {
		long stride = page - (detector->history[i] - 1);

		if (detector->history[i] && stride &&
		    (!best || stride_abs(stride) < stride_abs(best)) &&
		    stride_history_leads_to(detector, page, stride))
			best = stride;
	}
	return best;
}

static struct ocm_stream *stream_start(struct ocm_stride_detector *detector, long page)
{
	struct ocm_stream *stream = &detector->streams[0];
	long stride = stride_history_find_run(detector, page);

	/* Keep the misses of a strided run: they may yet start one with a shorter stride. */
	if (stride_is_sequential(stride)) {
		stride_history_forget(detector, page - stride);
		stride_history_forget(detector, page - 2 * stride);
	} else {
		detector->history[detector->history_next] = page + 1;
		detector->history_next = (detector->history_next + 1) % OCM_STRIDE_HISTORY;
	}
	if (!stride)
		return NULL;

	for (int i = 1; i < OCM_STRIDE_STREAMS && stream_is_live(detector, stream); i++) {
		struct ocm_stream *other = &detector->streams[i];

		if (!stream_is_live(detector, other) ||
		    detector->clock - other->used > detector->clock - stream->used)
			stream = other;
	}
	stream->stride = stride;
	stream->batch = OCM_STRIDE_MIN_BATCH;
	return stream;
}

static void stream_plan(struct ocm_stream *stream, const struct ocm_stride_limits *limits,
			struct ocm_stride_plan *plan)
{
	long most = limits->max_batch;

	if (!stride_is_sequential(stream->stride) && most > MAX_STRIDED)
		most = MAX_STRIDED;
	if (stream->batch > most)
		stream->batch = most;
	if (stream->batch < OCM_STRIDE_MIN_BATCH)
		stream->batch = OCM_STRIDE_MIN_BATCH;

	plan->first = stream->next;
	plan->stride = stream->stride;
	plan->count = stream->batch;
	if (stream->stride == 1 && stream->batch >= limits->align)
		plan->count += -(plan->first + plan->count) & (limits->align - 1);
	if (stream->stride == -1 && stream->batch >= limits->align)
		plan->count += (plan->first - plan->count + 1) & (limits->align - 1);
	stream->next += plan->count * stream->stride;
}

bool ocm_stride_fault(struct ocm_stride_detector *detector, long page, bool miss,
		      const struct ocm_stride_limits *limits, struct ocm_stride_plan *plan)
{
	long ahead = 0;
	struct ocm_stream *stream = stream_find(detector, page, &ahead);

	detector->clock++;
	if (stream && miss && ahead > 0) {
		/* A planned page is missing: the run is over, or memory is short. Start anew. */
		stream->stride = 0;
		stream = NULL;
	}

	if (!stream) {
		if (miss)
			stream = stream_start(detector, page);
		if (!stream)
			return false;
	} else if (!miss) {
		/* This mark is from an earlier batch, or from another stream. */
		if (ahead > stream->batch + limits->align)
			return false;
		stream->batch *= 2;
	} else if (!ahead) {
		stream->batch *= 2;
	}

	stream->pos = page;
	stream->used = detector->clock;
	if (miss)
		stream->next = page;
	else if (ahead <= 0)
		stream->next = page + stream->stride;

	stream_plan(stream, limits, plan);
	plan->mark = miss ? plan->count / 2 : 0;
	return true;
}

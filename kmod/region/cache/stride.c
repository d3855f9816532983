// SPDX-License-Identifier: GPL-2.0-only

#include "stride.h"

/* A stream may step over this many pages that were in memory already. */
#define SLACK		16

/* Each step of a strided run is a request of its own. */
#define MAX_STRIDED	64

/* A run is long once it has had this many batches, which is after about 60 pages. */
#define LONG_RUN	4

/* A batch that is all cached has no folio to mark, so try up to this many after it. */
#define MAX_SKIPPED	16

/* One huge folio may be split for this many misses outside any stream. */
#define MISSES_PER_SPLIT	256

/* Stores count as scattered from this many more such than others. */
#define SCATTERED	3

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
	stream->batch = 0;
	stream->batches = 0;
	return stream;
}

struct ocm_stream *ocm_stride_fault(struct ocm_stride_detector *detector, long page, bool miss)
{
	long ahead = 0;
	struct ocm_stream *stream = stream_find(detector, page, &ahead);

	detector->clock++;
	if (stream && miss && ahead > 0) {
		/* A fetched page is missing: the run is over, or memory is short. Start anew. */
		stream->stride = 0;
		stream = NULL;
	}
	if (!stream && miss)
		stream = stream_start(detector, page);
	/* A mark further back is from an earlier batch, or from another stream. */
	if (!stream || (!miss && ahead > stream->count))
		return NULL;

	stream->pos = page;
	stream->used = detector->clock;
	if (miss)
		stream->next = page;
	else if (ahead <= 0)
		stream->next = page + stream->stride;
	return stream;
}

/*
 * Between two batches of one stream, every other active stream fetches about one. So what was
 * fetched meanwhile tells how much they have together, however many they are.
 */
static void stream_size_batch(struct ocm_stream *stream, const struct ocm_reader *reader)
{
	long together = reader->fetched - stream->fetched, batch = stream->batch;
	long most = stride_is_sequential(stream->stride) ? reader->huge : MAX_STRIDED;

	if (!batch)
		batch = OCM_STRIDE_MIN_BATCH;
	else if (batch < reader->block || 2 * together <= reader->budget)
		batch *= 2;
	else if (batch > reader->block && 2 * together > 3 * reader->budget)
		batch /= 2;
	while (batch > OCM_STRIDE_MIN_BATCH && (batch > most || batch > reader->budget))
		batch /= 2;
	stream->batch = batch;
	stream->fetched = reader->fetched;
}

/* The steps from the next one that are contiguous, up to the end of an aligned @unit. */
static long stream_left_in(const struct ocm_stream *stream, long unit)
{
	long offset = stream->next & (unit - 1);

	if (!stride_is_sequential(stream->stride))
		return 1;
	return stream->stride > 0 ? unit - offset : offset + 1;
}

/* Fetches the next folio's worth of at most @left steps. Sets @span to what it asked for. */
static long stream_fetch(struct ocm_stream *stream, long left, bool mark,
			 struct ocm_reader *reader, struct ocm_span *span)
{
	long added = OCM_FETCH_SMALLER;

	for (long unit = reader->huge; added == OCM_FETCH_SMALLER; unit = reader->block) {
		span->nr = stream_left_in(stream, unit);
		if (span->nr > left)
			span->nr = left;
		span->first = stream->stride < 0 ? stream->next - span->nr + 1 : stream->next;
		if (span->first + span->nr > reader->pages)
			span->nr = reader->pages - span->first;
		if (span->nr == unit || unit == reader->block)
			added = reader->fetch(reader, span->first, span->nr, mark);
	}
	return added;
}

/* Returns whether it went to the end of the batch, and found all of it cached. */
static bool stream_read_batch(struct ocm_stream *stream, bool miss, struct ocm_reader *reader,
			      struct ocm_span *longest)
{
	bool small = stride_is_sequential(stream->stride) && stream->batch < reader->block;
	bool aligned = stride_is_sequential(stream->stride) && !small;
	long count = aligned ? stream_left_in(stream, stream->batch) : stream->batch;
	/* After a miss or a small batch, the run must get halfway to be worth another batch. */
	long mark_at = miss || small ? count / 2 : 0;
	bool marked = false, cached = true;
	struct ocm_span span, fresh = {};

	for (stream->count = 0; stream->count < count; stream->count += span.nr) {
		/* Only a fetch's first folio can be marked, so a small batch takes two. */
		long end = small && stream->count < mark_at ? mark_at : count, added;
		bool mark = !marked && end == count &&
			    stream->count + stream_left_in(stream, reader->block) > mark_at;

		if (stream->next < 0 || stream->next >= reader->pages)
			return false;
		added = stream_fetch(stream, end - stream->count, mark, reader, &span);
		if (added < 0)
			return false;
		stream->next += span.nr * stream->stride;
		marked |= mark && added;
		cached &= !added;

		if (!fresh.nr || stream->stride < 0)
			fresh.first = span.first;
		fresh.nr = added == span.nr ? fresh.nr + added : 0;
		if (fresh.nr > longest->nr)
			*longest = fresh;
	}
	return cached;
}

struct ocm_span ocm_stream_read(struct ocm_stream *stream, bool miss, struct ocm_reader *reader)
{
	struct ocm_span fresh = {};
	int skipped = 0;

	stream_size_batch(stream, reader);
	while (skipped < MAX_SKIPPED && stream_read_batch(stream, miss && !skipped, reader, &fresh))
		skipped++;
	stream->ended = skipped == MAX_SKIPPED ||
			(!fresh.nr && (stream->next < 0 || stream->next >= reader->pages));

	if (stream->batches < LONG_RUN)
		stream->batches++;
	else if (stride_is_sequential(stream->stride))
		return fresh;
	return OCM_NO_SPAN;
}

struct ocm_span ocm_stream_advance(struct ocm_stream *stream, struct ocm_span span)
{
	struct ocm_span oldest = stream->recent[0];

	for (int i = 1; i < OCM_STRIDE_RECENT; i++)
		stream->recent[i - 1] = stream->recent[i];
	stream->recent[OCM_STRIDE_RECENT - 1] = span;
	return oldest;
}

struct ocm_span ocm_stride_leftover(struct ocm_stride_detector *detector)
{
	struct ocm_span span = {};

	for (int i = 0; i < OCM_STRIDE_STREAMS; i++) {
		struct ocm_stream *stream = &detector->streams[i];

		if (!stream->ended && stream_is_live(detector, stream))
			continue;
		for (int j = 0; j < OCM_STRIDE_RECENT && !span.nr; j++)
			span = ocm_stream_advance(stream, OCM_NO_SPAN);
	}
	return span;
}

bool ocm_stride_lone_miss(struct ocm_stride_detector *detector)
{
	return !(++detector->lone_misses % MISSES_PER_SPLIT);
}

bool ocm_stride_store(struct ocm_stride_detector *detector, bool edge)
{
	if (edge)
		detector->scattered -= detector->scattered > 0;
	else
		detector->scattered += detector->scattered < 2 * SCATTERED;
	return !edge && detector->scattered >= SCATTERED;
}

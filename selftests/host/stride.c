// SPDX-License-Identifier: GPL-2.0-only
/* The stride detector: in the model of the cache, and with a reader that only takes notes. */
#include <err.h>
#include <kselftest_harness.h>

#include "../../kmod/region/cache/stride.h"
#include "../../tools/dev/replay/model.h"

#define PAGES	32768L
#define CACHED	8192L

/* With that much memory, a batch has at most this many pages. */
#define BATCH	256L

static struct model *cache;
static unsigned long long seed = 1;

/* The limits below are statistical, so the sequence is fixed. */
static long next_below(long bound)
{
	seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (long)(seed >> 33) % bound;
}

static void start(long pages, long limit, int threads)
{
	if (cache)
		model_destroy(cache);
	cache = model_create(pages, limit, threads, MODEL_LRU);
	model_fill_remote(cache);
}

static void touch(long page)
{
	if (!cache)
		start(PAGES, CACHED, 1);
	model_touch(cache, 0, page);
}

static long misses(void)
{
	return model_counts(cache).misses;
}

static long fetched(void)
{
	return model_counts(cache).read;
}

static long wasted(void)
{
	return model_counts(cache).unused;
}

static long huge_folios(void)
{
	return model_counts(cache).huge;
}

TEST(forward_run_misses_three_times)
{
	for (long page = 0; page < PAGES; page++)
		touch(page);
	EXPECT_EQ(3, misses());
	EXPECT_EQ(0, wasted());
}

TEST(backward_run_misses_three_times)
{
	for (long page = PAGES - 1; page >= 0; page--)
		touch(page);
	EXPECT_EQ(3, misses());
	EXPECT_EQ(0, wasted());
}

TEST(strided_runs_fetch_only_their_pages)
{
	for (long page = 0; page < PAGES; page += 16)
		touch(page);
	for (long page = PAGES - 1; page >= 0; page -= 48)
		touch(page);
	EXPECT_EQ(8, misses());
	EXPECT_EQ(0, wasted());
}

TEST(stride_need_not_be_whole_pages)
{
	for (long half_pages = 0; half_pages < 2 * PAGES; half_pages += 5)
		touch(half_pages / 2);
	EXPECT_EQ(8, misses());
	EXPECT_EQ(0, wasted());
}

TEST(interleaved_streams_are_told_apart)
{
	const long part = PAGES / 8;

	for (long i = 0; i < part / 2; i++) {
		touch(i);
		touch(2 * part - i);
		touch(3 * part + 77 + i);
		touch(4 * part + 5 + 3 * i);
		touch(7 * part + 300 + i);
	}
	EXPECT_LE(misses(), 20);
}

TEST(arrays_of_one_size_are_not_taken_for_one_run)
{
	for (long count = 2; count <= OCM_STRIDE_STREAMS; count++) {
		for (long stride = 1; stride <= 3; stride += 2) {
			const long part = PAGES / OCM_STRIDE_STREAMS;

			start(PAGES, CACHED, 1);
			for (long i = 0; i < part; i += stride)
				for (long array = 0; array < count; array++)
					touch(array * part + i);
			EXPECT_LE(misses(), 12 * count)
				TH_LOG("%ld arrays, stride %ld", count, stride);
			EXPECT_LE(wasted(), 2 * BATCH * count);
		}
	}
}

TEST(strays_do_not_break_a_run)
{
	long run_misses = 0;

	start(PAGES, CACHED, 1);
	for (long page = 0; page < PAGES / 2; page++) {
		long before = misses();

		touch(page);
		run_misses += misses() - before;
		touch(PAGES / 2 + next_below(PAGES / 2));
	}
	EXPECT_LE(run_misses, 10);
}

/* Finds nothing cached, and exits on a fetch that the interface does not allow. */
static long checked_fetch(struct ocm_reader *reader, long first, long nr,
			  __attribute__((unused)) bool mark)
{
	long unit = nr == reader->huge ? nr : reader->block;

	if (nr < 1 || first < 0 || first + nr > reader->pages || first % unit + nr > unit)
		errx(1, "a fetch of %ld pages at %ld", nr, first);
	reader->fetched += nr;
	return nr;
}

static struct ocm_reader checked_reader(long pages, long budget)
{
	return (struct ocm_reader){
		.pages = pages,
		.block = BLOCK_PAGES,
		.huge = HUGE_PAGES,
		.budget = budget,
		.fetch = checked_fetch,
	};
}

static struct ocm_stream *start_stream(struct ocm_stride_detector *detector, long page, long stride)
{
	struct ocm_stream *stream;

	while (!(stream = ocm_stride_fault(detector, page, true)))
		page += stride;
	return stream;
}

TEST(a_lone_miss_does_not_revive_a_run)
{
	struct ocm_reader reader = checked_reader(PAGES, HUGE_PAGES);
	struct ocm_stride_detector detector = {};

	ocm_stream_read(start_stream(&detector, 0, 1), true, &reader);
	EXPECT_EQ(NULL, ocm_stride_fault(&detector, 2, true));
}

TEST(huge_batches_are_aligned_and_stay_in_the_region)
{
	for (long stride = -1; stride <= 1; stride += 2) {
		struct ocm_reader reader = checked_reader(PAGES + 7, 4 * HUGE_PAGES);
		struct ocm_stride_detector detector = {};
		struct ocm_stream *stream = start_stream(&detector, PAGES / 2 + 1003, stride);
		long huge = 0;

		while (stream->next >= 0 && stream->next < reader.pages) {
			struct ocm_span span = ocm_stream_read(stream, false, &reader);

			if (span.nr == HUGE_PAGES) {
				EXPECT_EQ(0, span.first % HUGE_PAGES);
				huge++;
			}
		}
		EXPECT_GE(huge, PAGES / 2 / HUGE_PAGES - 4);
	}
}

TEST(batches_shrink_with_many_streams_and_grow_again)
{
	static struct ocm_stride_detector detectors[32];
	struct ocm_reader reader = checked_reader(32 * PAGES, 4 * HUGE_PAGES);
	struct ocm_stream *streams[32];
	long left[32] = {};

	for (int i = 0; i < 32; i++)
		streams[i] = start_stream(&detectors[i], i * PAGES, 1);
	for (int turn = 0; turn < 3; turn++) {
		int active = turn == 1 ? 32 : 1;

		/* Each stream goes on at the same pace, and reads when it enters its last batch. */
		for (long step = 0; step < 12 * HUGE_PAGES; step++) {
			for (int i = 0; i < active; i++) {
				if (--left[i] > 0)
					continue;
				ocm_stream_read(streams[i], false, &reader);
				left[i] = streams[i]->count;
			}
		}
		EXPECT_LE(streams[0]->batch, 2 * reader.budget / active);
		EXPECT_EQ(active == 1, streams[0]->batch == HUGE_PAGES);
	}
}

TEST(a_run_goes_on_over_cached_stretches)
{
	const long stretch = 4 * HUGE_PAGES;
	long before;

	start(PAGES, 2 * PAGES, 2);
	for (long first = stretch; first < PAGES; first += 4 * stretch)
		for (long page = first; page < first + stretch; page++)
			model_touch(cache, 1, page);

	before = misses();
	for (long page = 0; page < PAGES; page++)
		touch(page);
	EXPECT_EQ(3, misses() - before);
}

TEST(many_threads_on_three_arrays_seldom_miss)
{
	const long threads = 128, part = 1024, pages = 3 * threads * part;

	for (long limit = pages / 2; limit >= pages / 8; limit /= 4) {
		start(pages, limit, threads);
		for (long i = 0; i < part; i++)
			for (long array = 0; array < 3 * threads; array++)
				model_touch(cache, array % threads, array * part + i);
		EXPECT_LT(misses(), pages / 50);
		EXPECT_LT(fetched(), pages * 11 / 10);
	}
}

TEST(only_dense_runs_get_huge_folios)
{
	start(8 * PAGES, 4 * PAGES, 1);
	for (long stride = 2; stride <= 2 * HUGE_PAGES; stride += stride / 2)
		for (long page = 0; page < PAGES; page += stride)
			touch(page);
	for (long i = 0; i < 4 * PAGES; i++)
		touch(PAGES + next_below(6 * PAGES));
	EXPECT_EQ(0, huge_folios());

	for (long page = 7 * PAGES; page < 8 * PAGES; page++)
		touch(page);
	EXPECT_GE(huge_folios(), PAGES / HUGE_PAGES - 2);
}

TEST(stores_count_as_scattered_only_while_most_are)
{
	struct ocm_stride_detector detector = {};

	/* A run that starts in the middle of a folio now and then. */
	for (int i = 0; i < 100; i++)
		EXPECT_FALSE(ocm_stride_store(&detector, i % 2));

	for (int i = 0; i < 100; i++)
		EXPECT_EQ(i >= 2, ocm_stride_store(&detector, false));
	EXPECT_FALSE(ocm_stride_store(&detector, true));
	EXPECT_TRUE(ocm_stride_store(&detector, false));

	for (int i = 0; i < 6; i++)
		ocm_stride_store(&detector, true);
	EXPECT_FALSE(ocm_stride_store(&detector, false));
}

TEST(random_access_wastes_little_even_after_a_run)
{
	for (long page = 0; page < PAGES / 2; page++)
		touch(page);
	for (long i = 0; i < 100000; i++)
		touch(next_below(PAGES));
	EXPECT_LT(wasted(), fetched() / 100);
}

TEST(objects_of_a_few_pages_fetch_less_than_twice_as_many)
{
	for (long first = 0; first < PAGES; first += 64 + next_below(64))
		for (long page = first; page < first + 9 && page < PAGES; page++)
			touch(page);
	EXPECT_LT(wasted(), fetched() / 2);
}

TEST(skewed_access_wastes_little)
{
	/* Each power of two is as popular as the next. */
	for (long i = 0; i < 400000; i++) {
		long low = 1L << next_below(15);

		touch(low + next_below(low));
	}
	EXPECT_LT(wasted(), fetched() / 20);
}

TEST_HARNESS_MAIN

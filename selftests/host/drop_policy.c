// SPDX-License-Identifier: GPL-2.0-only
/* Dropping behind long runs, against LRU and Belady's optimum, in the model of the cache. */
#include <kselftest_harness.h>

#include "../../tools/dev/replay/model.h"

#define MiB	256L	/* in pages */

static struct trace trace;
static unsigned int seed = 1;

static void touch(long page)
{
	trace_add(&trace, page, 0);
}

/* Three arrays of @size, which lie one after another from @first. */
static void sweep(long first, long size, bool in_step)
{
	for (long i = 0; i < 3 * size; i++)
		touch(first + (in_step ? i % 3 * size + i / 3 : i));
}

static long read_back(long limit, enum model_eviction eviction)
{
	return model_replay(&trace, limit, eviction).read;
}

/* What drop-behind reads, as a percentage of @other. */
static long percent_of(long other, long limit)
{
	long percent = 100 * read_back(limit, MODEL_DROP_BEHIND) / other;

	printf("# limit %ld MiB: %ld%%\n", limit / MiB, percent);
	return percent;
}

static long percent_of_optimum(long limit)
{
	return percent_of(trace_optimum(&trace, limit), limit);
}

static long percent_of_lru(long limit)
{
	return percent_of(read_back(limit, MODEL_LRU), limit);
}

TEST(the_optimum_is_beladys)
{
	/* The textbook's example has 9 faults in 3 frames, of which 6 are first touches. */
	for (const char *page = "70120304230321201701"; *page; page++)
		touch(*page - '0');
	EXPECT_EQ(3, trace_optimum(&trace, 3));

	trace_add(&trace, 0, HUGE_PAGES);
	for (long page = 0; page < 10; page++)
		touch(page);
	EXPECT_EQ(3, trace_optimum(&trace, 3));
	EXPECT_EQ(10, trace_peak(&trace));
}

TEST(repeated_sweeps_read_little_more_than_the_optimum)
{
	static const long sizes[] = { 21 * MiB + 77, 50 * MiB, 86 * MiB + 3, 128 * MiB };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (int order = 0; order < 4; order++) {
			bool fill_in_step = order & 1, in_step = order & 2;

			printf("# %ld MiB, filled in %s, swept in %s\n", 3 * sizes[i] / MiB,
			       fill_in_step ? "step" : "turn", in_step ? "step" : "turn");
			sweep(0, sizes[i], fill_in_step);
			for (int pass = 0; pass < 8; pass++)
				sweep(0, sizes[i], in_step);
			/* LRU has 400. In a small room, batches and the reserve weigh more. */
			EXPECT_GE(3 * sizes[i] < 256 * MiB ? 225 : 150,
				  percent_of_optimum(3 * sizes[i] * 3 / 4));
			EXPECT_GE(150, percent_of_optimum(3 * sizes[i] / 2));
			trace_destroy(&trace);
		}
	}
}

TEST(a_new_working_set_that_fits_becomes_resident)
{
	const long size = 64 * MiB, limit = 3 * size / 2;

	for (long part = limit / 24; part < limit / 3; part += limit / 12) {
		long before, settled;

		sweep(3 * size, part, true);
		for (int pass = 0; pass < 4; pass++)
			sweep(0, size, true);
		before = read_back(limit, MODEL_DROP_BEHIND);
		for (int pass = 0; pass < 5; pass++)
			sweep(3 * size, part, true);
		settled = read_back(limit, MODEL_DROP_BEHIND);
		printf("# %ld MiB: %ld%%\n", 3 * part / MiB, 100 * (settled - before) / (3 * part));
		EXPECT_LE(settled - before, 4 * 3 * part);

		sweep(3 * size, part, true);
		EXPECT_EQ(settled, read_back(limit, MODEL_DROP_BEHIND));
		trace_destroy(&trace);
	}
}

static long hot_misses_beside_a_sweep(enum model_eviction eviction)
{
	const long hot = 32 * MiB, pages = 256 * MiB;
	struct model *model = model_create(pages, pages / 2, 1, eviction);
	long hot_misses = 0;

	for (int pass = 0; pass < 6; pass++) {
		for (long page = hot; page < pages; page++) {
			long before;

			model_touch(model, 0, page);
			before = model_counts(model).misses;
			model_touch(model, 0, rand_r(&seed) % hot);
			if (pass)
				hot_misses += model_counts(model).misses - before;
		}
	}
	model_destroy(model);
	return hot_misses;
}

/* Those that remain are of pages that the LRU took, when dropping needed more room. */
TEST(a_hot_set_misses_far_less_beside_a_sweep)
{
	EXPECT_LE(hot_misses_beside_a_sweep(MODEL_DROP_BEHIND),
		  hot_misses_beside_a_sweep(MODEL_LRU) / 8);
}

TEST(a_stencil_with_distant_planes_is_little_worse_than_lru)
{
	const long grid = 128 * MiB;

	for (long plane = MiB; plane <= 16 * MiB; plane *= 2) {
		for (long page = 0; page < 2 * grid; page++)
			touch(page);
		for (int pass = 0; pass < 4; pass++) {
			long from = pass % 2 * grid, to = grid - from;

			for (long page = plane; page < grid - plane; page++) {
				touch(from + page - plane);
				touch(from + page);
				touch(from + page + plane);
				touch(to + page);
			}
		}
		printf("# planes of %ld MiB\n", plane / MiB);
		EXPECT_GE(125, percent_of_lru(2 * grid * 3 / 4));
		EXPECT_GE(125, percent_of_lru(grid));
		trace_destroy(&trace);
	}
}

TEST(random_access_is_no_worse_than_lru)
{
	const long size = 32 * MiB;

	for (int pass = 0; pass < 3; pass++)
		sweep(0, size, false);
	for (long i = 0; i < 30 * size; i++)
		touch(rand_r(&seed) % (3 * size));
	EXPECT_GE(100, percent_of_lru(3 * size * 3 / 4));
	EXPECT_GE(100, percent_of_lru(3 * size / 2));
	trace_destroy(&trace);
}

TEST_HARNESS_MAIN

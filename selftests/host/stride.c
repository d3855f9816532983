// SPDX-License-Identifier: GPL-2.0-only
/* The stride detector, in front of a model of a cache that evicts its oldest page. */
#include <kselftest_harness.h>

#include "../../kmod/region/cache/stride.h"
#include "../lib/util.h"

#define PAGES	32768L
#define CACHED	8192L

static const struct ocm_stride_limits limits = { .max_batch = 128, .align = 16 };

static struct {
	struct ocm_stride_detector detector;
	struct {
		bool present, marked, used;
	} page[PAGES];
	long order[CACHED];
	long fetched, used, misses;
} cache;

static unsigned long long seed = 1;

/* The limits below are statistical, so the sequence is fixed. */
static long next_below(long bound)
{
	seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (long)(seed >> 33) % bound;
}

static bool fetch(long page)
{
	long *slot = &cache.order[cache.fetched % CACHED];

	if (page < 0 || page >= PAGES || cache.page[page].present)
		return false;
	if (cache.fetched++ >= CACHED)
		cache.page[*slot].present = false;
	*slot = page;
	cache.page[page].present = true;
	cache.page[page].marked = false;
	cache.page[page].used = false;
	return true;
}

static void fault(long page, bool miss)
{
	struct ocm_stride_plan plan;
	bool marked = false;

	if (!ocm_stride_fault(&cache.detector, page, miss, &limits, &plan))
		return;
	if (plan.count < 1 || plan.count >= limits.max_batch + limits.align)
		die("a plan of %ld steps", plan.count);

	for (long step = 0; step < plan.count; step++) {
		long at = plan.first + step * plan.stride;

		if (fetch(at) && step >= plan.mark && !marked)
			cache.page[at].marked = marked = true;
	}
}

static void touch(long page)
{
	if (!cache.page[page].present) {
		cache.misses++;
		fault(page, true);
		fetch(page);
	}
	if (cache.page[page].marked) {
		cache.page[page].marked = false;
		fault(page, false);
	}
	cache.used += !cache.page[page].used;
	cache.page[page].used = true;
}

static long wasted(void)
{
	return cache.fetched - cache.used;
}

TEST(forward_run_misses_three_times)
{
	for (long page = 0; page < PAGES; page++)
		touch(page);
	EXPECT_EQ(3, cache.misses);
	EXPECT_EQ(0, wasted());
}

TEST(backward_run_misses_three_times)
{
	for (long page = PAGES - 1; page >= 0; page--)
		touch(page);
	EXPECT_EQ(3, cache.misses);
	EXPECT_EQ(0, wasted());
}

TEST(strided_runs_fetch_only_their_pages)
{
	for (long page = 0; page < PAGES; page += 16)
		touch(page);
	for (long page = PAGES - 1; page >= 0; page -= 48)
		touch(page);
	EXPECT_EQ(8, cache.misses);
	EXPECT_EQ(0, wasted());
}

TEST(stride_need_not_be_whole_pages)
{
	for (long half_pages = 0; half_pages < 2 * PAGES; half_pages += 5)
		touch(half_pages / 2);
	EXPECT_EQ(8, cache.misses);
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
	EXPECT_LE(cache.misses, 20);
}

TEST(arrays_of_one_size_are_not_taken_for_one_run)
{
	for (long count = 2; count <= OCM_STRIDE_STREAMS; count++) {
		for (long stride = 1; stride <= 3; stride += 2) {
			const long part = PAGES / OCM_STRIDE_STREAMS;

			memset(&cache, 0, sizeof(cache));
			for (long i = 0; i < part; i += stride)
				for (long array = 0; array < count; array++)
					touch(array * part + i);
			EXPECT_LE(cache.misses, 12 * count)
				TH_LOG("%ld arrays, stride %ld", count, stride);
			EXPECT_LE(wasted(), 2 * limits.max_batch * count);
		}
	}
}

TEST(strays_do_not_break_a_run)
{
	long run_misses = 0;

	for (long page = 0; page < PAGES / 2; page++) {
		run_misses += !cache.page[page].present;
		touch(page);
		touch(PAGES / 2 + next_below(PAGES / 2));
	}
	EXPECT_LE(run_misses, 10);
}

TEST(a_lone_miss_does_not_revive_a_run)
{
	struct ocm_stride_detector detector = {};
	struct ocm_stride_plan plan;

	for (long page = 0; page < 3; page++)
		ASSERT_EQ(page == 2, ocm_stride_fault(&detector, page, true, &limits, &plan));
	EXPECT_FALSE(ocm_stride_fault(&detector, 2, true, &limits, &plan));
}

TEST(long_plans_end_on_blocks)
{
	for (long direction = -1; direction <= 1; direction += 2) {
		struct ocm_stride_detector detector = {};
		struct ocm_stride_plan plan;
		long page = 1003;

		while (!ocm_stride_fault(&detector, page, true, &limits, &plan))
			page += direction;
		while (plan.count < limits.align)
			ASSERT_TRUE(ocm_stride_fault(&detector, plan.first, false, &limits, &plan));
		EXPECT_EQ(0, (plan.first + plan.count * direction + (direction < 0)) % limits.align);
	}
}

TEST(random_access_wastes_little_even_after_a_run)
{
	for (long page = 0; page < PAGES / 2; page++)
		touch(page);
	for (long i = 0; i < 100000; i++)
		touch(next_below(PAGES));
	EXPECT_LT(wasted(), cache.fetched / 100);
}

TEST(skewed_access_wastes_little)
{
	/* Each power of two is as popular as the next. */
	for (long i = 0; i < 400000; i++) {
		long low = 1L << next_below(15);

		touch(low + next_below(low));
	}
	EXPECT_LT(wasted(), cache.fetched / 20);
}

TEST_HARNESS_MAIN

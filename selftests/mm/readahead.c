// SPDX-License-Identifier: GPL-2.0-only
/* Read-ahead fetches what is needed early, and little else. Judged by counters, not by time. */
#include <pthread.h>
#include <sys/resource.h>

#include "../lib/harness.h"

#define PAGES	scaled(2048, 1024)
#define LENGTH	(PAGES * PAGE)

static void touch(const struct region *r, size_t page)
{
	must(pattern_ok(r->p, page * PAGE, PAGE, 1));
}

FIXTURE(run) {
	struct region r;
};

FIXTURE_VARIANT(run) {
	int stride;	/* pages */
	int streams;	/* taking turns, each in its own part of the region */
	int stray;	/* a random page after every so many */
	bool stores;
};

FIXTURE_VARIANT_ADD(run, forward) { .stride = 1, .streams = 1 };
FIXTURE_VARIANT_ADD(run, forward_stores) { .stride = 1, .streams = 1, .stores = true };
FIXTURE_VARIANT_ADD(run, backward) { .stride = -1, .streams = 1 };
FIXTURE_VARIANT_ADD(run, every_16th) { .stride = 16, .streams = 1 };
FIXTURE_VARIANT_ADD(run, every_7th_backward) { .stride = -7, .streams = 1 };
FIXTURE_VARIANT_ADD(run, three_streams) { .stride = 1, .streams = 3 };
FIXTURE_VARIANT_ADD(run, every_5th_with_strays) { .stride = 5, .streams = 1, .stray = 10 };

FIXTURE_SETUP(run)
{
	self->r = region_new_remote(LENGTH, 1);
}

FIXTURE_TEARDOWN_PARENT(run)
{
	EXPECT_TRUE(node_settles());
}

TEST_F(run, is_read_ahead)
{
	const size_t part = PAGES / variant->streams, step = abs(variant->stride);
	size_t touched = 0, strays = 0;
	struct ocm_ioc_query info;
	uint64_t random = 1;

	for (size_t i = 0; i < part; i += step) {
		for (int stream = 0; stream < variant->streams; stream++) {
			size_t page = stream * part + (variant->stride > 0 ? i : part - 1 - i);

			if (variant->stores)
				pattern_fill(self->r.p, page * PAGE, 8, 1);
			touch(&self->r, page);
			touched++;
		}
		if (variant->stray && touched % variant->stray == 0) {
			touch(&self->r, random_below(&random, PAGES));
			strays++;
		}
	}
	info = region_query(self->r.fd);
	EXPECT_GE(info.out_read / PAGE, touched);
	EXPECT_LE(info.out_read / PAGE, touched * 5 / 4 + strays);
	EXPECT_LE((info.out_read - info.out_prefetched) / PAGE, touched / 6 + strays);
}

FIXTURE(traffic) {
	struct region r;
};

FIXTURE_SETUP(traffic)
{
	self->r = region_new(LENGTH);
}

FIXTURE_TEARDOWN_PARENT(traffic)
{
	EXPECT_TRUE(node_settles());
}

static void make_remote(const struct region *r)
{
	pattern_fill(r->p, 0, LENGTH, 1);
	region_evict(r);
}

static void *touch_a_quarter(void *arg)
{
	static unsigned int next;
	size_t first = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED) * PAGES / 4;

	for (size_t i = 0; i < PAGES / 4; i++)
		touch(arg, first + i);
	return NULL;
}

TEST_F(traffic, each_thread_has_its_own_run)
{
	struct ocm_ioc_query info;
	pthread_t threads[4];

	make_remote(&self->r);
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, touch_a_quarter, &self->r));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	info = region_query(self->r.fd);
	EXPECT_EQ(LENGTH, info.out_read);
	EXPECT_GE(info.out_prefetched, LENGTH * 5 / 6);
}

#define CROWD	128

static pthread_barrier_t crowd_start;
static long crowd_sleeps;

static void *miss_in_a_crowd(void *arg)
{
	static unsigned int next;
	size_t first = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
	struct rusage before, after;

	pthread_barrier_wait(&crowd_start);
	must(!getrusage(RUSAGE_THREAD, &before));
	for (size_t page = first; page < PAGES; page += CROWD)
		touch(arg, page);
	must(!getrusage(RUSAGE_THREAD, &after));
	__atomic_fetch_add(&crowd_sleeps, after.ru_nvcsw - before.ru_nvcsw, __ATOMIC_RELAXED);
	/* A thread that exits takes mmap_lock, and the others would sleep on that. */
	pthread_barrier_wait(&crowd_start);
	return NULL;
}

/* A thread that is woken for another's page has to sleep again. */
TEST_F(traffic, a_read_wakes_only_its_waiter)
{
	pthread_t threads[CROWD];

	make_remote(&self->r);
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, MADV_RANDOM));
	pthread_barrier_init(&crowd_start, NULL, CROWD);
	for (int i = 0; i < CROWD; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, miss_in_a_crowd, &self->r));
	for (int i = 0; i < CROWD; i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(LENGTH, region_query(self->r.fd).out_read);
	/* A slow miss sleeps twice: with the fault's lock, and without. */
	EXPECT_LE(crowd_sleeps, 3 * PAGES);
	TH_LOG("%.2f sleeps for each miss", (double)crowd_sleeps / PAGES);
}

TEST_F(traffic, random_access_fetches_single_pages)
{
	static const int advice[] = { MADV_NORMAL, MADV_HUGEPAGE };
	const size_t touches = PAGES / 16;
	uint64_t random = 1;

	/* Otherwise the fill is a run, which a random page may seem to resume. */
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, MADV_RANDOM));
	make_remote(&self->r);
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, MADV_NORMAL));
	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		uint64_t before = region_query(self->r.fd).out_read, pages;

		ASSERT_EQ(0, madvise(self->r.p, LENGTH, advice[i]));
		for (size_t n = 0; n < touches; n++)
			touch(&self->r, random_below(&random, PAGES));
		region_evict(&self->r);
		pages = (region_query(self->r.fd).out_read - before) / PAGE;
		EXPECT_GE(pages, touches * 3 / 4);
		EXPECT_LE(pages, touches * 9 / 8)
			TH_LOG("with advice %d", advice[i]);
	}
}

TEST_F(traffic, madv_random_stops_reading_ahead)
{
	uint64_t faults;

	make_remote(&self->r);
	faults = region_query(self->r.fd).out_faults;
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, MADV_RANDOM));
	for (size_t page = 0; page < 32; page++)
		touch(&self->r, page);
	EXPECT_EQ(32 * PAGE, region_query(self->r.fd).out_read);
	EXPECT_EQ(faults + 32, region_query(self->r.fd).out_faults);
}

TEST_F(traffic, new_memory_is_zero_without_the_network)
{
	struct ocm_ioc_query info;

	EXPECT_TRUE(pattern_ok(self->r.p, 0, LENGTH, 0));
	region_evict(&self->r);
	EXPECT_TRUE(pattern_ok(self->r.p, 0, LENGTH / 4, 0));
	info = region_query(self->r.fd);
	EXPECT_EQ(0, info.out_read);
	EXPECT_EQ(0, info.out_written);
}

TEST_F(traffic, memory_that_held_another_region_is_zero)
{
	make_remote(&self->r);
	region_free(&self->r);
	ASSERT_TRUE(node_settles());

	self->r = region_new(LENGTH);
	for (size_t at = 0; at < LENGTH; at += 16 * PAGE)
		pattern_fill(self->r.p, at, 8, 2);
	region_evict(&self->r);
	for (size_t at = 0; at < LENGTH; at += 16 * PAGE) {
		ASSERT_TRUE(pattern_ok(self->r.p, at, 8, 2));
		ASSERT_TRUE(pattern_ok(self->r.p, at + 8, 16 * PAGE - 8, 0));
	}
}

TEST_F(traffic, only_changed_folios_are_written)
{
	uint64_t dirty;

	make_remote(&self->r);
	EXPECT_EQ(0, region_query(self->r.fd).out_read);
	EXPECT_EQ(LENGTH, region_query(self->r.fd).out_written);

	/* A sequential read leaves large folios. */
	EXPECT_TRUE(pattern_ok(self->r.p, 0, LENGTH, 1));
	pattern_fill(self->r.p, 501 * PAGE, PAGE, 2);
	pattern_fill(self->r.p, 503 * PAGE, PAGE, 2);
	dirty = region_query(self->r.fd).out_dirty;
	EXPECT_GE(dirty, 2 * PAGE);
	EXPECT_LE(dirty, 64 * KiB);
	region_evict(&self->r);
	EXPECT_EQ(LENGTH + dirty, region_query(self->r.fd).out_written);
	for (size_t page = 490; page < 520; page++)
		EXPECT_TRUE(pattern_ok(self->r.p, page * PAGE, PAGE,
				       page == 501 || page == 503 ? 2 : 1));
}

TEST_F(traffic, scattered_stores_write_one_page_each)
{
	make_remote(&self->r);
	pattern_fill(self->r.p, 501 * PAGE, PAGE, 2);
	pattern_fill(self->r.p, 203 * PAGE, PAGE, 2);
	region_evict(&self->r);
	EXPECT_EQ(LENGTH + 2 * PAGE, region_query(self->r.fd).out_written);
}

TEST_MAIN(pool_default())

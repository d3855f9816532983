// SPDX-License-Identifier: GPL-2.0-only
/* A mapping behaves like shared memory. Each case starts with its data on the donors. */
#include <linux/futex.h>
#include <linux/mman.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "../lib/harness.h"

#define PAGES	64
#define LENGTH	(PAGES * PAGE)
#define HALF	(LENGTH / 2)
#define RW	(PROT_READ | PROT_WRITE)

FIXTURE(mapping) {
	struct region r;
};

FIXTURE_VARIANT(mapping) {
	uid_t uid;
};

FIXTURE_VARIANT_ADD(mapping, root) { 0 };
FIXTURE_VARIANT_ADD(mapping, user) { NOBODY };

FIXTURE_SETUP(mapping)
{
	int fd = device_open();

	become_user(variant->uid);
	ASSERT_EQ(0, region_create(fd, LENGTH, 0, -1));
	self->r = region_map(fd, LENGTH);
	pattern_fill(self->r.p, 0, LENGTH, 1);
	region_evict(&self->r);
	ASSERT_EQ(LENGTH, region_query(fd).out_written);
}

FIXTURE_TEARDOWN_PARENT(mapping)
{
	EXPECT_TRUE(node_settles());
}

static char *map(const struct region *r, size_t offset, size_t length, int prot, int flags)
{
	char *p = mmap(NULL, length, prot, flags, r->fd, offset);

	must(p != MAP_FAILED);
	return p;
}

static unsigned int pages_in_core(char *p, size_t length)
{
	unsigned char vec[PAGES];
	unsigned int count = 0;

	must(!mincore(p, length, vec));
	for (size_t i = 0; i < length / PAGE; i++)
		count += vec[i] & 1;
	return count;
}

/*
 * One call is not enough: the kernel passes over pages that wait in another CPU's
 * batch, and 6.1 only splits a large folio, which unmaps it.
 */
static bool pages_out(char *p, unsigned int seed)
{
	must(pattern_ok(p, 0, LENGTH, seed));
	must(!madvise(p, LENGTH, MADV_PAGEOUT));
	return pages_in_core(p, LENGTH) < PAGES / 2;
}

TEST_F(mapping, data_comes_back_from_the_donor)
{
	struct ocm_ioc_query info;

	EXPECT_TRUE(pattern_ok(self->r.p, 0, LENGTH, 1));
	info = region_query(self->r.fd);
	EXPECT_EQ(LENGTH, info.out_read);
	EXPECT_EQ(LENGTH, info.out_resident);
	EXPECT_EQ(0, info.out_dirty);
	EXPECT_GT(info.out_faults, 0);
	EXPECT_GT(info.out_stall_ns, 0);
}

TEST_F(mapping, a_store_keeps_the_rest_of_its_page)
{
	pattern_fill(self->r.p, PAGE + 64, 8, 2);
	EXPECT_TRUE(donors_hold(&self->r, 0, PAGE + 64, 1));
	EXPECT_TRUE(donors_hold(&self->r, PAGE + 64, 8, 2));
	EXPECT_TRUE(donors_hold(&self->r, PAGE + 72, LENGTH - PAGE - 72, 1));
}

#define THREADS	4
#define ROUNDS	scaled(8, 3)

struct counting {
	const struct region *r;
	pthread_barrier_t barrier;
};

static void *count_in_every_page(void *arg)
{
	struct counting *job = arg;

	for (size_t round = 0; round < ROUNDS; round++) {
		pthread_barrier_wait(&job->barrier);
		for (size_t at = 0; at < LENGTH; at += PAGE)
			__atomic_add_fetch((uint64_t *)(job->r->p + at), 1, __ATOMIC_RELAXED);
		must(!region_range(job->r->fd, OCM_IOC_EVICT, 0, LENGTH));
	}
	return NULL;
}

TEST_F(mapping, threads_lose_no_atomic_update_to_eviction)
{
	struct counting job = { .r = &self->r };
	pthread_t threads[THREADS];

	pthread_barrier_init(&job.barrier, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, count_in_every_page, &job));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	region_evict(&self->r);
	for (size_t at = 0; at < LENGTH; at += PAGE) {
		ASSERT_EQ(pattern_word(at, 1) + THREADS * ROUNDS, *(uint64_t *)(self->r.p + at));
		ASSERT_TRUE(pattern_ok(self->r.p, at + 8, PAGE - 8, 1));
	}
	EXPECT_GE(region_query(self->r.fd).out_written, ROUNDS * LENGTH);
}

TEST_F(mapping, fork_shares_it)
{
	char *p = self->r.p;

	pattern_fill(p, 0, HALF, 2);
	EXPECT_EQ(0, wait_child(spawn(must(pattern_ok(p, 0, HALF, 2));
				      must(pattern_ok(p, HALF, HALF, 1));
				      pattern_fill(p, 0, LENGTH, 3))));
	EXPECT_TRUE(pattern_ok(p, 0, LENGTH, 3));
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 3));
}

TEST_F(mapping, outlives_its_descriptor)
{
	char *p = self->r.p;

	ASSERT_EQ(0, close(self->r.fd));
	EXPECT_TRUE(pattern_ok(p, 0, LENGTH, 1));
	pattern_fill(p, 0, LENGTH, 2);
	ASSERT_EQ(0, msync(p, LENGTH, MS_SYNC));
	EXPECT_TRUE(eventually(pages_out(p, 2)));
	EXPECT_TRUE(pattern_ok(p, 0, LENGTH, 2));
}

TEST_F(mapping, data_outlives_its_mapping)
{
	pattern_fill(self->r.p, 0, LENGTH, 2);
	ASSERT_EQ(0, munmap(self->r.p, LENGTH));
	self->r = region_map(self->r.fd, LENGTH);
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 2));
}

TEST_F(mapping, two_views_show_the_same_bytes)
{
	char *upper = map(&self->r, HALF, HALF, RW, MAP_SHARED) - HALF;

	EXPECT_TRUE(pattern_ok(upper, HALF, HALF, 1));
	pattern_fill(self->r.p, 0, LENGTH, 2);
	EXPECT_TRUE(pattern_ok(upper, HALF, HALF, 2));
	pattern_fill(upper, HALF, HALF, 3);
	ASSERT_EQ(0, msync(self->r.p, LENGTH, MS_SYNC));
	pattern_fill(upper, HALF, HALF, 4);
	EXPECT_TRUE(donors_hold(&self->r, HALF, HALF, 4));
}

TEST_F(mapping, private_stores_stay_private)
{
	char *copy = map(&self->r, 0, LENGTH, RW, MAP_PRIVATE);

	pattern_fill(copy, 8, HALF - 8, 2);
	region_evict(&self->r);
	EXPECT_EQ(LENGTH, region_query(self->r.fd).out_written);
	EXPECT_TRUE(pattern_ok(copy, 0, 8, 1));
	EXPECT_TRUE(pattern_ok(copy, 8, HALF - 8, 2));
	EXPECT_TRUE(pattern_ok(copy, HALF, HALF, 1));
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 1));

	ASSERT_EQ(0, madvise(copy, LENGTH, MADV_DONTNEED));
	EXPECT_TRUE(pattern_ok(copy, 0, LENGTH, 1));
}

TEST_F(mapping, partial_munmap_keeps_all_data)
{
	const size_t start = 3 * PAGE, end = HALF + PAGE;
	char *p = self->r.p;

	pattern_fill(p, 0, LENGTH, 2);
	ASSERT_EQ(0, munmap(p + start, end - start));
	EXPECT_EQ(SIGSEGV, try_load(p + start, NULL));
	EXPECT_TRUE(donors_hold(&self->r, 0, start, 2));
	EXPECT_TRUE(donors_hold(&self->r, end, LENGTH - end, 2));
	EXPECT_TRUE(pattern_ok(map(&self->r, 0, LENGTH, PROT_READ, MAP_SHARED), 0, LENGTH, 2));
}

TEST_F(mapping, mremap_moves_and_grows)
{
	char *p = map(&self->r, 0, HALF, RW, MAP_SHARED);

	pattern_fill(p, 0, HALF, 2);
	p = mremap(p, HALF, LENGTH + PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		   shared_memory(LENGTH + PAGE));
	ASSERT_NE(MAP_FAILED, p);
	region_evict(&self->r);
	EXPECT_TRUE(pattern_ok(p, 0, HALF, 2));
	EXPECT_TRUE(pattern_ok(p, HALF, HALF, 1));
	EXPECT_EQ(SIGBUS, try_load(p + LENGTH, NULL));
	EXPECT_EQ(SIGBUS, try_store(p + LENGTH, 1));
}

TEST_F(mapping, mprotect_is_enforced)
{
	char *p = self->r.p;

	pattern_fill(p, 0, HALF, 2);
	ASSERT_EQ(0, mprotect(p, LENGTH, PROT_READ));
	EXPECT_EQ(SIGSEGV, try_store(p, 0));
	EXPECT_EQ(SIGSEGV, try_store(p + HALF, 0));
	ASSERT_EQ(0, mprotect(p, LENGTH, PROT_NONE));
	EXPECT_EQ(SIGSEGV, try_load(p, NULL));
	region_evict(&self->r);
	ASSERT_EQ(0, mprotect(p, LENGTH, PROT_READ));
	EXPECT_TRUE(pattern_ok(p, 0, HALF, 2));
	EXPECT_TRUE(pattern_ok(p, HALF, HALF, 1));
}

TEST_F(mapping, stores_after_mprotect_reach_the_donor)
{
	char *p = map(&self->r, 0, LENGTH, PROT_READ, MAP_SHARED);

	EXPECT_TRUE(pattern_ok(p, 0, LENGTH, 1));
	ASSERT_EQ(0, mprotect(p, LENGTH, RW));
	pattern_fill(p, 0, LENGTH, 2);
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 2));
}

/* On arm64, mprotect() folds the PTEs of an aligned 64 KiB folio, and with them their dirty bits. */
TEST_F(mapping, stores_to_the_rest_of_a_dirty_folio_reach_the_donor)
{
	const size_t folio = 64 * KiB;
	char *space = mmap(NULL, LENGTH + folio, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *p = space + -(uintptr_t)space % folio;

	ASSERT_EQ(p, mmap(p, LENGTH, RW, MAP_SHARED | MAP_FIXED, self->r.fd, 0));
	ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_PREFETCH, 0, LENGTH));
	ASSERT_TRUE(pattern_ok(p, 0, LENGTH, 1));
	for (size_t at = 0; at < LENGTH; at += folio)
		pattern_fill(p, at, 8, 2);
	ASSERT_EQ(0, mprotect(p, LENGTH, PROT_READ));
	ASSERT_EQ(0, mprotect(p, LENGTH, RW));
	/* What keeps them safe, also on machines that would not lose them today. */
	EXPECT_GT(region_query(self->r.fd).out_dirty, LENGTH / folio * PAGE);

	pattern_fill(p, 0, LENGTH, 2);
	ASSERT_EQ(0, munmap(p, LENGTH));
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 2));
}

TEST_F(mapping, mlock_keeps_pages_local)
{
	char *p = self->r.p;

	ASSERT_EQ(0, mlock(p, HALF));
	EXPECT_EQ(PAGES / 2, pages_in_core(p, HALF));
	EXPECT_TRUE(pattern_ok(p, 0, HALF, 1));
	pattern_fill(p, 0, LENGTH, 2);
	ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_EVICT, 0, LENGTH));
	EXPECT_EQ(PAGES / 2, pages_in_core(p, HALF));
	EXPECT_LT(pages_in_core(p + HALF, HALF), PAGES / 2);
	EXPECT_EQ(0, region_query(self->r.fd).out_dirty);

	pattern_fill(p, 0, LENGTH, 3);
	ASSERT_EQ(0, munlock(p, HALF));
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 3));
}

TEST_F(mapping, msync_writes_back_and_later_stores_count_again)
{
	for (unsigned int seed = 2; seed <= 3; seed++) {
		pattern_fill(self->r.p, 0, LENGTH, seed);
		EXPECT_EQ(LENGTH, region_query(self->r.fd).out_dirty);
		EXPECT_EQ(0, msync(self->r.p, LENGTH, MS_ASYNC));
		EXPECT_EQ(0, msync(self->r.p, LENGTH, MS_SYNC));
		EXPECT_EQ(0, region_query(self->r.fd).out_dirty);
		EXPECT_EQ(seed * LENGTH, region_query(self->r.fd).out_written);
	}
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 3));
}

TEST_F(mapping, madv_dontneed_loses_nothing)
{
	pattern_fill(self->r.p, 0, LENGTH, 2);
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, MADV_DONTNEED));
	EXPECT_TRUE(pattern_ok(self->r.p, 0, LENGTH, 2));
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 2));
}

TEST_F(mapping, madv_pageout_loses_nothing_and_frees_clean_pages)
{
	char *p = self->r.p;

	pattern_fill(p, 0, LENGTH, 2);
	ASSERT_EQ(0, madvise(p, LENGTH, MADV_COLD));
	ASSERT_EQ(0, madvise(p, LENGTH, MADV_PAGEOUT));
	EXPECT_TRUE(pattern_ok(p, 0, LENGTH, 2));
	ASSERT_EQ(0, msync(p, LENGTH, MS_SYNC));
	EXPECT_TRUE(eventually(pages_out(p, 2)));
	EXPECT_TRUE(pattern_ok(p, 0, LENGTH, 2));
}

TEST_F(mapping, madv_willneed_fetches_the_range)
{
	const uint64_t faults = region_query(self->r.fd).out_faults;

	ASSERT_EQ(0, madvise(self->r.p + HALF, HALF, MADV_WILLNEED));
	EXPECT_TRUE(eventually(pages_in_core(self->r.p + HALF, HALF) == PAGES / 2));
	EXPECT_EQ(0, pages_in_core(self->r.p, HALF));
	EXPECT_TRUE(pattern_ok(self->r.p, HALF, HALF, 1));
	EXPECT_EQ(faults, region_query(self->r.fd).out_faults);
}

TEST_F(mapping, madv_remove_zeroes_the_range)
{
	pattern_fill(self->r.p, 0, PAGE, 2);
	ASSERT_EQ(0, madvise(self->r.p, HALF, MADV_REMOVE));
	EXPECT_TRUE(pattern_ok(self->r.p, 0, HALF, 0));
	EXPECT_TRUE(donors_hold(&self->r, HALF, HALF, 1));
}

TEST_F(mapping, populate_fetches_and_stores_still_count)
{
	char *p = map(&self->r, 0, LENGTH, RW, MAP_SHARED | MAP_POPULATE);

	EXPECT_EQ(PAGES, pages_in_core(p, LENGTH));
	EXPECT_EQ(0, region_query(self->r.fd).out_dirty);
	ASSERT_EQ(0, madvise(p, HALF, MADV_POPULATE_WRITE));
	EXPECT_TRUE(pattern_ok(p, 0, LENGTH, 1));
	pattern_fill(p, 0, LENGTH, 2);
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 2));
}

TEST_F(mapping, mincore_tells_what_is_local)
{
	char *p = self->r.p;

	ASSERT_EQ(0, madvise(p, LENGTH, MADV_RANDOM));
	EXPECT_EQ(0, pages_in_core(p, LENGTH));
	EXPECT_TRUE(pattern_ok(p, 37 * PAGE, PAGE, 1));
	EXPECT_EQ(1, pages_in_core(p + 37 * PAGE, PAGE));
	EXPECT_EQ(1, pages_in_core(p, LENGTH));
}

static long futex(void *word, int op, uint32_t value)
{
	return syscall(SYS_futex, word, op, value, NULL, NULL, 0);
}

TEST_F(mapping, a_futex_survives_the_eviction_of_its_page)
{
	char *other_view = map(&self->r, PAGE, PAGE, RW, MAP_SHARED);
	char *word = self->r.p + PAGE;
	const uint32_t value = *(uint32_t *)word;
	pid_t waiter;

	region_evict(&self->r);
	EXPECT_EQ(EAGAIN, errno_of(futex(word, FUTEX_WAIT, value + 1)));
	region_evict(&self->r);
	waiter = spawn(must(!futex(other_view, FUTEX_WAIT, value)));
	/* Requeueing onto the same word counts the waiters and wakes none. */
	ASSERT_TRUE(eventually(syscall(SYS_futex, word, FUTEX_REQUEUE, 0, 1, word, 0) == 1));
	region_evict(&self->r);
	ASSERT_EQ(1, futex(word, FUTEX_WAKE, 1));
	EXPECT_EQ(0, wait_child(waiter));
}

/* Dirty pages are tracked by blocks, which a huge page would cross. */
TEST(the_kernel_makes_no_huge_page_of_a_region)
{
	struct region r = region_new_remote(4 * MiB, 1);

	ASSERT_TRUE(pattern_ok(r.p, 0, r.length, 1));
	madvise(r.p, r.length, MADV_HUGEPAGE);
	EXPECT_EQ(-1, madvise(r.p, r.length, MADV_COLLAPSE));
	pattern_fill(r.p, 0, r.length, 2);
	EXPECT_TRUE(donors_hold(&r, 0, r.length, 2));
}

TEST_MAIN(pool_default())

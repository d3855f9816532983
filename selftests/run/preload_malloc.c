// SPDX-License-Identifier: GPL-2.0-only
/* The malloc family under "ocmctl run" behaves as the C library's. */
#include <pthread.h>
#include <sys/resource.h>

#include "preload.h"

/* C++'s new[], aligned new, and their deletes. */
void *_Znam(size_t size);
void _ZdaPv(void *block);
void *_ZnwmSt11align_val_t(size_t size, size_t alignment);
void _ZdlPvSt11align_val_t(void *block, size_t alignment);
void *__libc_malloc(size_t size);

static volatile size_t largest = SIZE_MAX;

static bool placed_becomes(uint64_t bytes)
{
	return eventually(own_counter(OCM_A_REMOTE) == bytes);
}

TEST(the_threshold_divides_local_from_remote)
{
	void *none = malloc(0); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
	void *small = malloc(THRESHOLD - 1), *large = malloc(THRESHOLD);

	EXPECT_NE(NULL, none);
	EXPECT_FALSE(is_remote(small));
	EXPECT_TRUE(is_remote(large));
	EXPECT_EQ(0, malloc_usable_size(NULL));
	errno = EXDEV;
	free(large);
	free(small);
	free(none);
	free(NULL);
	EXPECT_EQ(EXDEV, errno);
}

TEST(the_whole_family_is_served_and_aligned)
{
	const size_t size = THRESHOLD + 8;
	struct {
		void *block;
		size_t alignment;
	} all[] = {
		{ NULL, 64 * MiB },
		{ malloc(size), 16 },
		{ calloc(size / 8, 8), 16 },
		{ realloc(NULL, size), 16 },
		{ reallocarray(NULL, size / 8, 8), 16 },
		{ memalign(2 * MiB, size), 2 * MiB },
		{ aligned_alloc(64, size), 64 },
		{ valloc(size), PAGE },
		{ pvalloc(size), PAGE },
	};
	void *array = _Znam(size), *object = _ZnwmSt11align_val_t(size, MiB);

	ASSERT_EQ(0, posix_memalign(&all[0].block, all[0].alignment, size));
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		ASSERT_TRUE(is_remote(all[i].block));
		EXPECT_EQ(0, (uintptr_t)all[i].block % all[i].alignment);
		EXPECT_GE(malloc_usable_size(all[i].block), size);
		pattern_fill(all[i].block, 0, malloc_usable_size(all[i].block), i + 1);
	}
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		EXPECT_TRUE(pattern_ok(all[i].block, 0, malloc_usable_size(all[i].block), i + 1));
		free(all[i].block);
	}
	EXPECT_TRUE(is_remote(array) && is_remote(object));
	EXPECT_EQ(0, (uintptr_t)object % MiB);
	_ZdaPv(array);
	_ZdlPvSt11align_val_t(object, MiB);
	EXPECT_TRUE(placed_becomes(0));
}

#define refused(call)	(errno = 0, !(call) && errno == ENOMEM)

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it takes calls that must fail to succeed */
TEST(impossible_requests_fail_and_harm_nothing)
{
	char *block = filled(MiB, 1), *after = filled(MiB, 2), *small = filled(KiB, 3);
	void *unchanged = block;

	EXPECT_TRUE(refused(malloc(largest)));
	EXPECT_TRUE(refused(pvalloc(largest - 1)));
	EXPECT_TRUE(refused(calloc(largest / 2, 4)));
	EXPECT_TRUE(refused(realloc(block, largest)));
	EXPECT_TRUE(refused(realloc(small, largest)));
	EXPECT_EQ(EINVAL, posix_memalign(&unchanged, 24, MiB));
	EXPECT_EQ(EINVAL, posix_memalign(&unchanged, 4, MiB));
	EXPECT_EQ(ENOMEM, posix_memalign(&unchanged, 64, largest));
	EXPECT_EQ(block, unchanged);

	EXPECT_TRUE(refused(malloc(TOO_MUCH)));
	EXPECT_TRUE(refused(realloc(block, TOO_MUCH)));
	EXPECT_TRUE(refused(realloc(after, TOO_MUCH)));
	EXPECT_TRUE(eventually(own_counter(OCM_A_REMOTE) <= 2 * (uint64_t)OCM_THIN_UNIT));
	EXPECT_TRUE(pattern_ok(block, 0, MiB, 1) && pattern_ok(after, 0, MiB, 2));
	EXPECT_TRUE(pattern_ok(small, 0, KiB, 3));
	EXPECT_TRUE(is_remote(filled(MiB, 4)));
}

TEST(a_second_free_is_fatal)
{
	char *block = malloc(MiB), *after = malloc(MiB);

	/* As with the C library, whose header went with the mapping. */
	EXPECT_GT(wait_child(spawn(free(block); free(block))), 128);
	EXPECT_EQ(128 + SIGABRT, wait_child(spawn(free(after + PAGE))));
}

TEST(memory_is_reserved_and_goes_back)
{
	char *first = malloc(16 * MiB), *second = malloc(16 * MiB);

	EXPECT_EQ(32 * MiB, own_counter(OCM_A_REMOTE));
	free(first);
	EXPECT_TRUE(placed_becomes(16 * MiB));
	EXPECT_EQ(second, realloc(second, 4 * MiB));
	EXPECT_TRUE(placed_becomes(4 * MiB));
	EXPECT_EQ(NULL, realloc(second, 0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
	EXPECT_TRUE(placed_becomes(0));
}

/* A reservation that had gone back would have to be made again, by the donor. */
TEST(a_large_block_that_is_freed_leaves_its_reservation_for_the_next)
{
	char *first = malloc(48 * MiB);
	int kept = 0;

	for (int i = 0; i < 10; i++) {
		first[0] = 1;
		free(first);
		kept += own_counter(OCM_A_REMOTE) == 48 * MiB;
		ASSERT_EQ(first, calloc(1, 48 * MiB));
		EXPECT_EQ(0, first[0]);
		EXPECT_EQ(48 * MiB, own_counter(OCM_A_REMOTE));
	}
	EXPECT_GE(kept, 5);
}

TEST(realloc_by_words_leaves_the_c_library)
{
	char *array = NULL;

	for (size_t size = 8; size <= 4 * THRESHOLD; size += 8) {
		array = realloc(array, size);
		pattern_fill(array, size - 8, 8, 1);
	}
	EXPECT_TRUE(is_remote(array) && pattern_ok(array, 0, 4 * THRESHOLD, 1));
}

TEST(a_recurring_block_is_kept_until_a_trim_and_calloc_zeroes_it)
{
	for (int i = 0; i < 4; i++) {
		char *block = calloc(1, MiB);

		ASSERT_TRUE(pattern_ok(block, 0, MiB, 0));
		pattern_fill(block, 0, MiB, 1);
		free(block);
	}
	EXPECT_GE(own_counter(OCM_A_REMOTE), MiB);
	EXPECT_EQ(1, malloc_trim(0));
	EXPECT_TRUE(placed_becomes(0));
}

TEST(realloc_crosses_the_threshold_both_ways)
{
	char *block = realloc(filled(KiB, 1), MiB);
	/* As one from before start-up. */
	char *early = __libc_malloc(MiB);

	EXPECT_TRUE(is_remote(block) && pattern_ok(block, 0, KiB, 1));
	block = realloc(block, 512);
	EXPECT_TRUE(!is_remote(block) && pattern_ok(block, 0, 512, 1));
	free(block);

	pattern_fill(early, 0, MiB, 2);
	EXPECT_GE(malloc_usable_size(early), MiB);
	early = realloc(early, 2 * MiB);
	EXPECT_TRUE(is_remote(early) && pattern_ok(early, 0, MiB, 2));
	free(early);
	free(__libc_malloc(MiB));
}

TEST(growth_touches_no_page)
{
	char *block = filled(MiB, 1);
	struct rusage start, end;
	uint64_t read;
	int moves = 0;

	push_out(block, MiB);
	read = own_counter(OCM_A_READ);
	getrusage(RUSAGE_SELF, &start);
	for (size_t size = 2 * MiB; size <= 32 * MiB; size += MiB) {
		char *old = block;

		/* It bars the way, unless it fits in a gap. */
		ASSERT_NE(NULL, malloc(MiB));
		block = realloc(block, size);
		ASSERT_NE(NULL, block);
		moves += block != old;
	}
	getrusage(RUSAGE_SELF, &end);
	EXPECT_GE(moves, 1);
	EXPECT_LE(moves, 6);
	EXPECT_LT(end.ru_minflt - start.ru_minflt, 64);
	EXPECT_EQ(read, own_counter(OCM_A_READ));
	EXPECT_TRUE(pattern_ok(block, 0, MiB, 1));
}

TEST(a_limit_on_address_space_counts_only_what_is_used)
{
	struct rlimit limit;
	char *block;

	free(malloc(MiB));
	limit.rlim_cur = read_number("/proc/self/status", "VmSize") * KiB + 48 * MiB;
	limit.rlim_max = limit.rlim_cur;
	ASSERT_LT(limit.rlim_cur, 1024 * MiB);
	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &limit));
	EXPECT_TRUE(refused(malloc(64 * MiB)));
	block = malloc(32 * MiB);
	EXPECT_TRUE(is_remote(block));
	free(block);
	EXPECT_NE(MAP_FAILED, mmap(NULL, 32 * MiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

TEST(advice_and_protection_mean_what_they_do_for_anonymous_memory)
{
	char *block = filled(4 * THRESHOLD, 1), *after = filled(THRESHOLD, 2);
	size_t entries = map_entries();

	EXPECT_EQ(0, madvise(block, 2 * PAGE, MADV_HUGEPAGE));
	EXPECT_EQ(entries, map_entries());
	EXPECT_EQ(EINVAL, errno_of(madvise(block + 1, PAGE, MADV_DONTNEED)));
	EXPECT_EQ(0, madvise(block + PAGE, PAGE, MADV_DONTNEED));
	EXPECT_TRUE(pattern_ok(block, 0, PAGE, 1) && pattern_ok(block, PAGE, PAGE, 0) &&
		    pattern_ok(block, 2 * PAGE, PAGE, 1));

	EXPECT_EQ(0, mprotect(block, PAGE, PROT_READ));
	EXPECT_EQ(SIGSEGV, try_store(block, 1));
	free(block);
	EXPECT_EQ(block, filled(4 * THRESHOLD, 3));
	EXPECT_EQ(entries, map_entries());
	EXPECT_TRUE(pattern_ok(after, 0, THRESHOLD, 2));
}

static char *freed_at_exit;

static void free_at_exit(void)
{
	must(pattern_ok(freed_at_exit, 0, MiB, 1));
	free(freed_at_exit);
	free(filled(MiB, 2));
}

TEST(blocks_last_through_exit)
{
	freed_at_exit = filled(MiB, 1);
	fflush(NULL);
	EXPECT_EQ(7, wait_child(spawn(atexit(free_at_exit); exit(7))));
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

/* One word in each 16 KiB, so that many operations take little time. */
static void mark(char *block, size_t from, size_t size, unsigned int seed)
{
	for (size_t at = (from + 16 * KiB - 1) & ~(16 * KiB - 1); at < size; at += 16 * KiB)
		pattern_fill(block, at, 8, seed);
}

static void check(const char *block, size_t size, unsigned int seed)
{
	for (size_t at = 0; at < size; at += 16 * KiB)
		must(pattern_ok(block, at, 8, seed));
}

struct slot {
	char *block;
	size_t size;
	unsigned int seed;
};

static void churn_once(struct slot *slot, uint64_t *random)
{
	size_t size = 8 + 8 * random_below(random, (16 * KiB) << random_below(random, 4));
	struct ocm_ioc_pin pin = { .addr = (uintptr_t)slot->block + slot->size / 2, .length = 8 };

	check(slot->block, slot->size, slot->seed);
	switch (slot->block ? random_below(random, 8) : 0) {
	case 0:
	case 1:
		free(slot->block);
		*slot = (struct slot){ calloc(1, size), size, 1 + random_below(random, 1000) };
		check(slot->block, size, 0);
		mark(slot->block, 0, size, slot->seed);
		break;
	case 2:
		free(slot->block);
		*slot = (struct slot){ memalign(8 << random_below(random, 18), size), size, 1001 };
		mark(slot->block, 0, size, slot->seed);
		break;
	case 3:
		/* It fails, but only once the page has moved to local memory. */
		must(errno_of(ioctl(-1, OCM_IOC_PIN, &pin)) == EBADF);
		break;
	default:
		slot->block = realloc(slot->block, size);
		mark(slot->block, slot->size, size, slot->seed);
		slot->size = size;
	}
}

static void *churn(void *seed)
{
	uint64_t random = (uintptr_t)seed;
	struct slot slots[12] = {};
	const size_t steps = scaled(200, 60);

	for (size_t step = 1; step <= steps; step++) {
		churn_once(&slots[random_below(&random, ARRAY_SIZE(slots))], &random);
		if (step % 100)
			continue;
		must(!wait_child(spawn(
			for (size_t i = 0; i < 2 * ARRAY_SIZE(slots); i++)
				churn_once(&slots[i % ARRAY_SIZE(slots)], &random))));
	}
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		check(slots[i].block, slots[i].size, slots[i].seed);
		free(slots[i].block);
	}
	return NULL;
}

TEST(threads_allocate_resize_and_fork_at_random)
{
	uint64_t seed = test_seed();
	pthread_t threads[3];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, churn, (void *)(seed + i)));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	malloc_trim(0);
	EXPECT_TRUE(placed_becomes(0));
}

TEST_MAIN(preload(argv, THRESHOLD_OPTION, NULL))

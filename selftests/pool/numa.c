// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which pages a donor lends. This machine lends to itself. It needs two NUMA nodes, a movable
 * zone, and its CPUs and RDMA device on the first node.
 */
#include <linux/mempolicy.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../lib/harness.h"
#include "../lib/thin.h"

#define TRACING		"/sys/kernel/debug/tracing/instances/oncilla-numa"
#define PAGE_ALLOC	TRACING "/events/kmem/mm_page_alloc/"
#define RUN		(2 * MiB)

/* The bytes of @node, outside its movable zone, that /proc/zoneinfo lists under @keys. */
static uint64_t zone_bytes(int node, const char *keys)
{
	const char *sum = node_output(0,
		"awk '/^Node/ { on = $2 + 0 == %d && $4 != \"Movable\" }"
		" on && $1 ~ /^(%s)$/ { sum += $2 } END { print sum + 0 }' /proc/zoneinfo", node, keys);

	return strtoull(sum, NULL, 10) * PAGE;
}

static uint64_t total(int node)
{
	return zone_bytes(node, "managed");
}

/* "count:" is the free pages that a CPU has set aside. */
static uint64_t available(int node)
{
	return zone_bytes(node, "nr_free_pages|count:|nr_zone_(in)?active_file");
}

static int borrow(uint64_t bytes)
{
	int fd = device_open();

	must(!region_create(fd, bytes / RUN * RUN, 1, 0));
	return fd;
}

FIXTURE(donor) {
};

FIXTURE_SETUP(donor)
{
}

FIXTURE_TEARDOWN_PARENT(donor)
{
	rmdir(TRACING);
	EXPECT_TRUE(pool_settles());
}

TEST_F(donor, lends_near_the_device_first_and_then_spreads)
{
	uint64_t near = available(0), far = available(1);

	ASSERT_GT(near, total(0) / 2 + 16 * MiB);
	borrow(16 * MiB);
	EXPECT_LT(available(0), near - 12 * MiB);
	EXPECT_GT(available(1), far - 4 * MiB);

	/* As much as the near node could give alone. */
	borrow(near / 2);
	for (int node = 0; node < 2; node++)
		EXPECT_GT(available(node), total(node) * 45 / 100);
}

static void use_memory_of(int node, size_t length)
{
	unsigned long mask = 1UL << node;

	must(!syscall(SYS_set_mempolicy, MPOL_BIND, &mask, 8 * sizeof(mask)));
	must(mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		  -1, 0) != MAP_FAILED);
}

TEST_F(donor, offers_what_it_can_give_and_each_node_keeps_a_reserve)
{
	uint64_t offer = status_number(OCM_A_FREE);

	ASSERT_LT(offer, available(0) + available(1));
	ASSERT_GT(offer, (total(0) + total(1)) / 3);
	borrow(offer - 8 * MiB);
	for (int node = 0; node < 2; node++) {
		EXPECT_GT(available(node), 48 * MiB);
		EXPECT_EQ(0, wait_child(spawn(use_memory_of(node, 40 * MiB))));
	}
}

TEST_F(donor, finds_whole_runs_in_a_full_page_cache)
{
	/* The smallest region whose extents are whole runs. */
	const size_t length = 64 * RUN;
	struct region cache = region_thin(2 * (total(0) + total(1)), 1);
	uint64_t runs;

	ASSERT_EQ(0, madvise(cache.p, cache.length, MADV_SEQUENTIAL));
	for (size_t at = 0; read_number("/proc/meminfo", "MemFree:") * KiB > length / 2; at += 4 * MiB)
		ASSERT_EQ(0, madvise(cache.p + at, 4 * MiB, MADV_POPULATE_READ));
	ASSERT_EQ(0, madvise(cache.p, cache.length, MADV_DONTNEED));

	ASSERT_EQ(0, mkdir(TRACING, 0700));
	ASSERT_EQ(0, write_file(PAGE_ALLOC "filter", "order == %d && migratetype == 0 && pfn < %llu",
				__builtin_ctzl(RUN / PAGE), 1ULL << 48));
	ASSERT_EQ(0, write_file(PAGE_ALLOC "enable", "1"));
	borrow(length);
	runs = strtoull(node_output(0, "grep -c mm_page_alloc " TRACING "/trace"), NULL, 10);
	TH_LOG("%ju runs of %zu are whole", (uintmax_t)runs, length / RUN);
	EXPECT_GE(runs, length / RUN * 7 / 8);
}

static void prepare(void)
{
	require_disturb();
	if (access("/sys/devices/system/node/node1", F_OK))
		ksft_exit_skip("this machine has one NUMA node\n");
	pool_up("--lend 100%%");
}

TEST_MAIN(prepare())

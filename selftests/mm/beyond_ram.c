// SPDX-License-Identifier: GPL-2.0-only
/* With no cgroup, the machine's memory is the limit. Meant for a small machine. */
#include "../lib/harness.h"

static size_t ram;

TEST(a_region_twice_the_size_of_memory)
{
	uint64_t kills = read_number("/proc/vmstat", "oom_kill");
	struct region r = region_new(2 * ram);
	pid_t jobs[4];
	const size_t part = r.length / ARRAY_SIZE(jobs);

	EXPECT_GE(pool_lent() - status_number(OCM_A_LENT), r.length);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = spawn(pattern_fill(r.p, i * part, part, 1));
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		ASSERT_EQ(0, wait_child(jobs[i]));
	EXPECT_TRUE(pattern_ok(r.p, 0, r.length, 1));
	EXPECT_GE(region_query(r.fd).out_read, ram);
	EXPECT_EQ(kills, read_number("/proc/vmstat", "oom_kill"));

	region_free(&r);
	EXPECT_TRUE(pool_settles());
}

static void prepare(void)
{
	require_disturb();
	require_nodes(2);
	ram = (read_number("/proc/meminfo", "MemTotal") / KiB + 1) * MiB;
	if (ram > 1024 * MiB)
		ksft_exit_skip("this machine has over 1 GiB of memory\n");
	for (int node = 0; node < node_count(); node++)
		node_up(node, "--no-probe --lend %zu", node ? 2 * ram + 64 * MiB : 0);
}

TEST_MAIN(prepare())

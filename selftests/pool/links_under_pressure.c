// SPDX-License-Identifier: GPL-2.0-only
/* Links stay up when small machines lend half of their memory and fill the rest with a region. */
#include "../lib/agent.h"
#include "../lib/harness.h"

#define NODES	3

static int64_t sweep_then_grow(const struct agent_args *args)
{
	size_t ram = read_number("/proc/meminfo", "MemTotal") * KiB;
	size_t heap_length = ram / 8;
	struct region r = region_new(ram * 2 / 5 / MiB * MiB);
	char *heap = mmap(NULL, heap_length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	must(heap != MAP_FAILED);
	pattern_fill(r.p, 0, r.length, args->a);
	memset(heap, 1, heap_length);
	must(pattern_ok(r.p, 0, r.length, args->a));
	munmap(heap, heap_length);
	region_free(&r);
	return 0;
}

TEST(links_stay_up)
{
	struct agent agents[NODES];

	for (int node = 0; node < NODES; node++) {
		ASSERT_EQ(0, node_run(node, "dmesg --clear"));
		agents[node] = agent_start(node);
	}
	for (int node = 0; node < NODES; node++)
		agent_begin(&agents[node], sweep_then_grow, .a = node + 1);
	for (int node = 0; node < NODES; node++)
		EXPECT_EQ(0, agent_result(&agents[node]));
	for (int node = 0; node < NODES; node++) {
		EXPECT_EQ(0, agent_stop(&agents[node]));
		EXPECT_EQ(1, node_run(node, "dmesg | grep -E 'allocation failure|link to .* failed'"));
	}
}

static void prepare(void)
{
	require_disturb();
	require_nodes(NODES);
	if (read_number("/proc/meminfo", "MemTotal") * KiB > 1024 * MiB)
		ksft_exit_skip("this machine has over 1 GiB of memory\n");
	pool_up("--lend 50%%");
}

TEST_MAIN(agent_main(); prepare())

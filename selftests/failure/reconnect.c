// SPDX-License-Identifier: GPL-2.0-only
/* Links and devices go away and come back, and leave nothing behind. */
#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/load.h"

#define WARM_UP		10
/* Slabs are held by the page and by the CPU, so their total is never exactly the same. */
#define SLACK_KIB	512

static void delete_under_load(int node)
{
	struct load *load;
	struct region r;

	donors_up("--lend 8M");
	r = region_filled(scaled(2 * MiB, MiB), 1, 1, 1);
	load = load_start(&r, 1, 1);

	for (size_t i = 0; i < 2; i++) {
		uint64_t start;

		load_advance(load);
		start = now_ms();
		rdma_link(node, false);
		/* Far less than the timeout, which is what waiting for the load would take. */
		must(now_ms() - start < scaled(10000, 25000));
		must(eventually(node_number(1, OCM_A_STATE) != OCM_NODE_UP));
		must(create_error(PAGE, 1, 1) == (node ? EHOSTUNREACH : ENODEV));
		rdma_link(node, true);
	}
	load_advance(load);
	load_stop(load);
	must(!create_error(PAGE, 1, 1));
}

TEST(the_borrowers_device_is_deleted_under_load)
{
	delete_under_load(0);
}

TEST(the_donors_device_is_deleted_under_load)
{
	delete_under_load(1);
}

/* An UP request that lists the first @count nodes. */
static void make_list(struct genl_msg *msg, int count)
{
	genl_start(msg, OCM_CMD_UP, 0);
	genl_put_u32(msg, OCM_A_RANK, 0);
	for (int node = 0; node < count; node++)
		put_node(msg, node, node_name(node), OCM_DEFAULT_PORT);
}

/* Each round makes a link to both donors, uses it, and drops it by unlisting them. */
static void cycle(struct genl_msg *all, struct genl_msg *alone, size_t rounds)
{
	for (size_t i = 0; i < rounds; i++) {
		struct region r;

		must(!genl_call(all)->error);
		r = region_filled(PAGE, 2, -1, i + 1);
		must(pattern_ok(r.p, 0, PAGE, i + 1));
		must(node_number(1, OCM_A_CONNECTS) == 1 && node_number(2, OCM_A_CONNECTS) == 1);
		region_free(&r);
		must(eventually(!status_number(OCM_A_BORROWED)));
		must(!genl_call(alone)->error);
	}
}

static uint64_t kernel_kib(int node)
{
	return strtoull(node_output(node, "awk '/^(SUnreclaim|VmallocUsed):/ { n += $2 } "
				    "END { print n }' /proc/meminfo"), NULL, 10);
}

static bool resources_are(int node, const char *wanted)
{
	return !strcmp(node_output(node, "exec rdma resource"), wanted);
}

TEST(reconnects_leave_nothing_behind)
{
	size_t rounds = scaled(soaking() ? 500 : 200, 10) / 2;
	struct genl_msg all, alone;
	char resources[3][512];
	uint64_t kib[3];

	donors_up("--lend 8M");
	make_list(&all, 3);
	make_list(&alone, 1);
	/* Each lists only itself: with no links but ours, the counts stand still. */
	for (int node = 0; node <= 2; node++) {
		setenv("POOL_LINES", node_name(node), 1);
		donor_restart(node, "--no-probe");
	}
	ASSERT_TRUE(eventually(!genl_ask(OCM_CMD_BORROWER_GET, NLM_F_DUMP)->count));
	for (int node = 0; node <= 2; node++)
		snprintf(resources[node], sizeof(resources[node]), "%.500s",
			 node_output(node, "exec rdma resource"));
	cycle(&all, &alone, scaled(WARM_UP, 1));
	for (int node = 0; node <= 2; node++)
		kib[node] = kernel_kib(node);

	cycle(&all, &alone, rounds);
	for (int node = 0; node <= 2; node++) {
		EXPECT_TRUE(eventually(resources_are(node, resources[node])))
			TH_LOG("%s had %s and has %s", node_name(node), resources[node],
			       node_output(node, "exec rdma resource"));
		/* KASAN holds freed memory back; on that kernel, kmemleak does this job. */
		if (scaled(true, false))
			EXPECT_TRUE(eventually(kernel_kib(node) <= kib[node] + SLACK_KIB));
		TH_LOG("%s: %ju KiB of kernel memory before, %ju after", node_name(node), kib[node],
		       kernel_kib(node));
	}
}

TEST_MAIN(require_donors(2))

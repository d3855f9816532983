// SPDX-License-Identifier: GPL-2.0-only
/* Where a region's memory comes from, and how much a donor gives. */
#include <sys/resource.h>

#include "../lib/donors.h"
#include "../lib/harness.h"

#define MOST	2000
#define REGIONS	(soaking() ? MOST : MOST / 5)
#define SAMPLE	13	/* one region in so many gets data */

TEST(shares_follow_free_capacity)
{
	struct region r;

	donors_up("--lend 8M");
	donor_lend(2, 16 * MiB);
	donor_lend(3, 40 * MiB);
	r = region_with(16 * MiB, 1, -1);

	ASSERT_EQ(r.length, borrowed(1) + borrowed(2) + borrowed(3));
	for (int node = 1; node <= 3; node++) {
		uint64_t share = (uint64_t[]){ 0, 2, 4, 10 }[node] * MiB;

		EXPECT_GE(borrowed(node), share - STRIPE);
		EXPECT_LE(borrowed(node), share + STRIPE);
		EXPECT_EQ(borrowed(node), node_counter(node, "lent"));
	}
}

TEST(a_region_can_take_all_of_every_donor)
{
	struct region r;

	donors_up("--lend 4M");
	ASSERT_EQ(ENOMEM, create_error(12 * MiB + PAGE, 1, -1));
	r = region_filled(12 * MiB, 1, -1, 1);
	ASSERT_EQ(ENOMEM, create_error(PAGE, 1, -1));

	/* Even the start of a sequential read draws on all of them. */
	ASSERT_TRUE(pattern_ok(r.p, 0, 4 * STRIPE, 1));
	for (int node = 1; node <= 3; node++)
		EXPECT_GE(node_number(node, OCM_A_READ), STRIPE);
	ASSERT_TRUE(region_holds(&r, 1));

	region_free(&r);
	ASSERT_TRUE(eventually(!node_counter(1, "lent") && !node_counter(2, "lent") &&
			       !node_counter(3, "lent")));
}

TEST(a_named_node_holds_the_first_copy)
{
	struct region r;

	donors_up("--lend 8M");
	r = region_filled(4 * MiB, 1, 2, 1);
	ASSERT_EQ(4 * MiB, borrowed(2));
	ASSERT_EQ(4 * MiB, status_number(OCM_A_BORROWED));
	ASSERT_TRUE(region_holds(&r, 1));

	/* Room elsewhere does not help. */
	ASSERT_EQ(ENOMEM, create_error(5 * MiB, 1, 2));
	ASSERT_EQ(ENXIO, region_create(device_open(), PAGE, 1, 4));

	region_with(3 * MiB, 2, 2);
	ASSERT_EQ(7 * MiB, borrowed(2));
	ASSERT_EQ(3 * MiB, borrowed(1) + borrowed(3));
}

TEST(a_new_offer_counts_at_once)
{
	uint64_t total;

	donors_up("--lend 0");
	ASSERT_EQ(ENOMEM, create_error(PAGE, 1, -1));
	donor_lend(1, 2 * MiB);
	ASSERT_EQ(0, create_error(2 * MiB, 1, -1));
	donor_lend(1, MiB);
	ASSERT_EQ(ENOMEM, create_error(2 * MiB, 1, -1));
	ASSERT_EQ(0, create_error(MiB, 1, -1));

	total = strtoull(node_output(1, "sed -n s/MemTotal://p /proc/meminfo"), NULL, 10) * KiB;
	ASSERT_EQ(0, node_run(1, "ocmctl lend 10%% >/dev/null"));
	ASSERT_LE(llabs((long long)(node_counter(1, "lend") - total / 10)), MiB);
	ASSERT_EQ(0, create_error(4 * MiB, 1, -1));
}

static uint64_t oom_kills(int node)
{
	return strtoull(node_output(node, "sed -n 's/^oom_kill //p' /proc/vmstat"), NULL, 10);
}

TEST(a_donor_keeps_enough_for_itself)
{
	uint64_t kills = oom_kills(1), offer, size;
	struct region r;

	donors_up("--lend 100%%");
	r = region_filled(MiB, 1, 1, 1);
	offer = node_counter(1, "lend");

	/* Down to the last stripe that it will part with. */
	for (size = offer / 8 / STRIPE * STRIPE; size >= STRIPE;) {
		int err = region_create(device_open(), size, 1, 1);

		if (!err)
			continue;
		ASSERT_EQ(ENOMEM, err);
		size = size / 4 / STRIPE * STRIPE;
	}
	TH_LOG("it lends %ju of %ju MiB", node_counter(1, "lent") / MiB, offer / MiB);
	ASSERT_GT(status_number(OCM_A_BORROWED), offer / 8);
	ASSERT_EQ(kills, oom_kills(1));
	ASSERT_TRUE(region_holds(&r, 1));
}

TEST(a_donor_under_pressure_takes_memory_back)
{
	uint64_t kills = oom_kills(1);
	struct region r;

	donors_up("--lend 0");
	donor_lend(1, 16 * MiB);
	r = region_filled(16 * MiB, 1, -1, 1);
	donor_lend(2, 16 * MiB);

	ASSERT_EQ(0, node_run(1, "exec %s/squeeze %zu", helper_dir(), 4 * MiB));
	ASSERT_EQ(kills, oom_kills(1));
	ASSERT_GE(borrowed(2), 4 * MiB);
	ASSERT_TRUE(region_holds(&r, 1));
}

TEST(many_regions_live_at_once)
{
	static struct region r[MOST];
	struct rlimit files = { 2 * MOST, 2 * MOST };

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &files));
	donors_up("--lend 32M");
	for (int i = 0; i < REGIONS; i++)
		r[i] = region_with(PAGE, 1, -1);
	for (int i = 0; i < REGIONS; i += SAMPLE) {
		pattern_fill(r[i].p, 0, PAGE, i + 1);
		region_evict(&r[i]);
	}
	ASSERT_EQ(REGIONS, status_number(OCM_A_REGIONS));
	ASSERT_EQ(REGIONS, genl_ask(OCM_CMD_REGION_GET, NLM_F_DUMP)->count);
	ASSERT_EQ(REGIONS * PAGE, borrowed(1) + borrowed(2) + borrowed(3));

	for (int i = 0; i < REGIONS; i++) {
		ASSERT_TRUE(i % SAMPLE || pattern_ok(r[i].p, 0, PAGE, i + 1));
		region_free(&r[i]);
	}
	ASSERT_TRUE(eventually(!status_number(OCM_A_REGIONS) && !status_number(OCM_A_BORROWED)));
	for (int node = 1; node <= 3; node++)
		ASSERT_TRUE(eventually(!node_counter(node, "lent")));
}

TEST_MAIN(require_donors(3))

// SPDX-License-Identifier: GPL-2.0-only
/* What an outage costs a region with one copy, by its length against the timeout and the lease. */
#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/load.h"

#define LEASE 6

TEST(an_outage_shorter_than_the_timeout_only_stalls)
{
	struct load *load;
	struct region r;

	donors_up("--lend 8M --suspicion 1");
	r = region_filled(MiB, 1, 1, 1);
	load = load_start(&r, 1, 1);

	for (enum direction way = TO_DONOR; way <= BOTH_WAYS; way++) {
		uint64_t connects = node_number(1, OCM_A_CONNECTS);

		path_cut(1, way);
		ASSERT_TRUE(eventually(node_number(1, OCM_A_STATE) != OCM_NODE_UP));
		ASSERT_TRUE(eventually(region_health(&r) == OCM_DEGRADED));
		path_restore(1);
		load_advance(load);
		ASSERT_GT(node_number(1, OCM_A_CONNECTS), connects);
		ASSERT_TRUE(eventually(region_health(&r) == OCM_HEALTHY));
	}
	load_stop(load);
}

TEST(an_outage_shorter_than_the_lease_loses_nothing)
{
	struct region r;

	donors_up("--lend 8M --suspicion 1");
	r = region_filled(MiB, 1, 1, 1);
	pattern_fill(r.p, 0, PAGE, 2);

	path_cut(1, BOTH_WAYS);
	set_timeout(2000);
	ASSERT_EQ(SIGBUS, try_load(r.p + STRIPE, NULL));
	ASSERT_EQ(EIO, errno_of(msync(r.p, PAGE, MS_SYNC)));
	ASSERT_EQ(PAGE, region_query(r.fd).out_dirty);
	ASSERT_EQ(0, region_query(r.fd).out_lost);

	set_timeout(30000);
	path_restore(1);
	ASSERT_TRUE(eventually(region_health(&r) == OCM_HEALTHY));
	region_evict(&r);
	ASSERT_TRUE(pattern_ok(r.p, 0, PAGE, 2));
	ASSERT_TRUE(pattern_ok(r.p, PAGE, r.length - PAGE, 1));
}

/* Here node 0 is the donor, so that it can be watched closely. */
TEST(the_lease_of_a_dead_or_rebooted_borrower_runs_out)
{
	uint64_t last_heard;

	donors_up("--lend 8M --lease %d", LEASE);
	donor_lend(0, 8 * MiB);
	for (int node = 1; node <= 3; node++)
		ASSERT_EQ(0, node_run(node, "exec %s/borrow %zu 0 hold", helper_dir(), MiB << node >> 2));
	ASSERT_EQ(7 * STRIPE, status_number(OCM_A_LENT));

	last_heard = now_ms();
	donor_kill(1);
	ASSERT_TRUE(eventually(status_number(OCM_A_LENT) == 6 * STRIPE));
	ASSERT_GE(now_ms() - last_heard, LEASE * 1000 / 2);

	/* Being heard from again does not renew what it held before. */
	donor_boot(2);
	ASSERT_EQ(0, node_run(2, "exec %s/borrow %zu 0 hold", helper_dir(), PAGE));
	ASSERT_TRUE(eventually(status_number(OCM_A_LENT) == 4 * STRIPE + PAGE));

	/* Node 3 has been alive, and idle, for more than a lease. */
	ASSERT_EQ(0, node_run(3, "ocmctl regions -no health | grep -q healthy"));
	ASSERT_EQ(2, genl_ask(OCM_CMD_BORROWER_GET, NLM_F_DUMP)->count);
	for (int node = 2; node <= 3; node++)
		ASSERT_EQ(0, node_run(node, "kill $(ocmctl regions -nbo pid)"));
	ASSERT_TRUE(eventually(!status_number(OCM_A_LENT)));
}

TEST_MAIN(require_power(); require_donors(3); require_shaping())

// SPDX-License-Identifier: GPL-2.0-only
/* Where copies go, and which of them is read. */
#include "../lib/donors.h"
#include "../lib/harness.h"

#define SIZE		scaled(2 * MiB, MiB)
#define SUSPICION	scaled(1, 4)

TEST(copies_are_on_distinct_nodes)
{
	struct region r;

	/* Node 1 could hold everything, and has the most room by far. */
	donors_up("--lend %zu --copies 3", SIZE);
	donor_lend(1, 16 * SIZE);
	r = region_filled(SIZE, 0, -1, 1);
	ASSERT_EQ(3, region_query(r.fd).out_copies);
	for (int node = 1; node <= 3; node++) {
		ASSERT_EQ(SIZE, borrowed(node));
		ASSERT_EQ(SIZE, node_number(node, OCM_A_WRITTEN));
	}
	ASSERT_EQ(ENOMEM, create_error(PAGE, 2, -1));
	ASSERT_EQ(0, create_error(PAGE, 1, -1));

	/* Any one of the three is enough. */
	donor_restart(1, "--lend 0");
	donor_restart(3, "--lend 0");
	ASSERT_TRUE(region_holds(&r, 1));
	ASSERT_TRUE(eventually(region_health(&r) == OCM_DEGRADED));
}

TEST(copies_are_in_distinct_domains)
{
	struct region r;
	char lines[1024];

	snprintf(lines, sizeof(lines), "%s domain=a\n%s domain=a\n%s domain=a\n%s domain=b",
		 node_name(0), node_name(1), node_name(2), node_name(3));
	setenv("POOL_LINES", lines, 1);
	donors_up("--lend 16M");
	donor_lend(3, SIZE);
	ASSERT_EQ(ENOSPC, create_error(PAGE, 3, -1));
	ASSERT_EQ(ENOMEM, create_error(SIZE + PAGE, 2, -1));
	r = region_filled(SIZE, 2, -1, 1);
	ASSERT_EQ(SIZE, borrowed(3));

	donor_restart(1, "--lend 0");
	donor_restart(2, "--lend 0");
	ASSERT_TRUE(region_holds(&r, 1));
}

/* A request sent before the news arrives would count as borrowed until the lease ends. */
static void take_down(int node)
{
	must(!node_run(node, "exec ocmctl down >/dev/null"));
	must(eventually(node_number(node, OCM_A_STATE) != OCM_NODE_UP));
}

TEST(too_few_donors_is_an_error)
{
	donors_up("--lend 8M");
	take_down(3);
	ASSERT_EQ(ENOSPC, create_error(PAGE, 3, -1));
	ASSERT_EQ(0, create_error(PAGE, 2, -1));
	take_down(2);
	ASSERT_EQ(ENOSPC, create_error(PAGE, 2, -1));
	ASSERT_EQ(0, create_error(PAGE, 1, -1));
	take_down(1);
	ASSERT_EQ(EHOSTUNREACH, create_error(PAGE, 1, -1));
}

TEST(reads_spread_and_fail_over)
{
	struct region r;

	donors_up("--lend 8M --suspicion %zu", SUSPICION);
	donor_lend(3, 0);
	r = region_filled(2 * MiB, 2, -1, 1);
	ASSERT_TRUE(region_holds(&r, 1));
	ASSERT_GE(node_number(1, OCM_A_READ), r.length / 4);
	ASSERT_GE(node_number(2, OCM_A_READ), r.length / 4);

	for (int node = 1; node <= 2; node++) {
		path_cut(node, FROM_DONOR);
		ASSERT_TRUE(region_holds(&r, 1));
		ASSERT_TRUE(eventually(region_health(&r) == OCM_DEGRADED));
		path_restore(node);
		ASSERT_TRUE(eventually(region_health(&r) == OCM_HEALTHY));
	}
}

TEST(a_copy_that_missed_a_write_is_not_read)
{
	struct region r;

	donors_up("--lend 8M --suspicion %zu", SUSPICION);
	donor_lend(3, 0);
	r = region_filled(2 * STRIPE, 2, -1, 1);
	path_cut(1, TO_DONOR);
	pattern_fill(r.p, 0, r.length, 2);
	region_evict(&r);

	/* Only the old bytes can be reached now. */
	path_cut(2, FROM_DONOR);
	path_restore(1);
	ASSERT_TRUE(eventually(!node_probe(1)));
	set_timeout(3 * SUSPICION * 1000);
	ASSERT_EQ(SIGBUS, try_load(r.p, NULL));
	ASSERT_EQ(0, region_query(r.fd).out_lost);

	set_timeout(30000);
	path_restore(2);
	ASSERT_TRUE(eventually(node_number(2, OCM_A_STATE) == OCM_NODE_UP));
	ASSERT_TRUE(region_holds(&r, 2));

	/* Once repaired, it serves alone. */
	ASSERT_TRUE(eventually(region_health(&r) == OCM_HEALTHY));
	donor_restart(2, "--lend 0");
	ASSERT_TRUE(region_holds(&r, 2));
}

TEST_MAIN(require_donors(3); require_shaping())

// SPDX-License-Identifier: GPL-2.0-only
/*
 * 4,096 nodes listed and 3 alive cost no more than 3 listed, counted in packets.
 * The absent ones are unused addresses of the test cluster's private IPv6 network,
 * so this runs nowhere else.
 */
#include "../lib/donors.h"
#include "../lib/harness.h"

#define NETWORK		"fd77::"
#define ABSENT		4093
#define CREATES		20
#define IDLE_MS		3000

struct cost {
	uint64_t creating, idle, searches;
};

static uint64_t packets(void)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/net/%s/statistics/tx_packets",
		 getenv("OCM_TEST_IFACE"));
	return read_number(path, "");
}

/* Every attempt to reach an absent node starts with one of these. */
static uint64_t searches(void)
{
	return read_number("/proc/net/snmp6", "Icmp6OutNeighborSolicits");
}

/* The live donors are in the middle and at the end. */
static void list_nodes(int node, int absent)
{
	must(!node_run(node, "ocmctl down --force >/dev/null && "
		       "{ echo %s-v6; seq -f " NETWORK "1:%%g %d; echo %s-v6; "
		       "seq -f " NETWORK "2:%%g %d; echo %s-v6; } | "
		       "ocmctl up - --key " POOL_KEY " --no-probe --lend %s >/dev/null",
		       node_name(0), absent / 2, node_name(1), absent - absent / 2, node_name(2),
		       node ? "8M" : "0"));
}

static bool searching(void)
{
	uint64_t before = searches();

	sleep_ms(1500);
	return searches() != before;
}

static struct cost measure(int absent)
{
	uint64_t start = now_ms();
	struct region r;
	struct cost cost;

	for (int node = 0; node <= 2; node++)
		list_nodes(node, absent);
	must(status_number(OCM_A_NODES) == 3U + absent);

	/* It takes both donors. */
	r = region_filled(MiB, 2, -1, 1);
	printf("# %d absent: up and the first region took %ju ms\n", absent, now_ms() - start);
	must(eventually(!searching()));

	cost.searches = searches();
	cost.creating = packets();
	for (int i = 0; i < CREATES; i++)
		must(!create_error(MiB, 1 + i % 2, -1));
	cost.creating = packets() - cost.creating;

	cost.idle = packets();
	sleep_ms(IDLE_MS);
	cost.idle = packets() - cost.idle;
	cost.searches = searches() - cost.searches;

	must(region_holds(&r, 1));
	region_free(&r);
	printf("# packets: %ju to create, %ju idle, %ju searches\n", cost.creating, cost.idle,
	       cost.searches);
	fflush(stdout);
	return cost;
}

TEST(absent_nodes_cost_nothing_after_the_first_attempt)
{
	struct cost few, many;

	donors_up("--lend 8M");
	few = measure(0);
	many = measure(ABSENT);

	/* The slack is for heartbeats and neighbour checks on either side of a reading. */
	EXPECT_LE(many.searches, few.searches + 4);
	EXPECT_LE(many.creating, few.creating + few.creating / 4);
	EXPECT_LE(many.idle, few.idle + few.idle / 4 + 8);
}

static void require_test_network(void)
{
	if (node_run(0, "getent hosts %s-v6 | grep -q ^" NETWORK, node_name(0)))
		ksft_exit_skip("this needs the test cluster's private network\n");
}

TEST_MAIN(require_donors(2); require_test_network())

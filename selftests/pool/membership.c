// SPDX-License-Identifier: GPL-2.0-only
/* Nodes come and go, and the nodefile and the key change, under running programs. */
#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/load.h"

#define NEW_KEY "/run/oncilla-test.new-key"

static int borrow(int borrower, int rank)
{
	return node_run(borrower, "exec %s/borrow %zu %d", helper_dir(), 64 * KiB, rank);
}

/* Runs "ocmctl up" again on @node, with the nodefile @lines. */
static void relist(int node, const char *lines, const char *options)
{
	must(!node_run(node, "printf '%%s\\n' %s | ocmctl up - --lend %s %s >/dev/null", lines,
		       node ? "8M" : "0", options));
}

static const char *names(const char *nodes)
{
	static char text[2048];
	size_t len = 0;

	for (; *nodes; nodes++)
		len += snprintf(text + len, sizeof(text) - len, "%s ", node_name(*nodes - '0'));
	return text;
}

TEST(nodes_join_in_any_order_and_each_lends_and_borrows)
{
	static const int order[] = { 3, 1, 0, 2 };

	donors_up("--lend 8M");
	for (int node = 0; node <= 3; node++)
		ASSERT_EQ(0, node_run(node, "exec ocmctl down >/dev/null"));

	for (int i = 0; i < 4; i++) {
		node_up(order[i], "--lend 8M");
		/* Having failed to reach a node must not keep it out later. */
		if (i < 3)
			ASSERT_EQ(EHOSTUNREACH, borrow(order[i], order[i + 1]));
		for (int j = 0; j < i; j++) {
			ASSERT_EQ(0, borrow(order[i], order[j]));
			ASSERT_EQ(0, borrow(order[j], order[i]));
		}
	}
	ASSERT_EQ(0, borrow(0, 0));
}

TEST(rank_zero_is_like_any_other)
{
	struct load *load;
	struct region r;
	char lines[1024];

	snprintf(lines, sizeof(lines), "%s\n%s\n%s\n%s", node_name(1), node_name(2), node_name(3),
		 node_name(0));
	setenv("POOL_LINES", lines, 1);
	donors_up("--lend 8M --suspicion 1");
	ASSERT_EQ(0, node_number(1, OCM_A_RANK));
	r = region_filled(2 * MiB, 2, -1, 1);
	ASSERT_NE(0, node_number(1, OCM_A_BORROWED));
	load = load_start(&r, 1, 1);

	path_cut(1, BOTH_WAYS);
	ASSERT_TRUE(eventually(node_number(1, OCM_A_STATE) != OCM_NODE_UP));
	ASSERT_TRUE(eventually(region_health(&r) == OCM_HEALTHY));
	ASSERT_EQ(0, create_error(MiB, 2, -1));
	ASSERT_EQ(0, borrow(2, 2));
	load_stop(load);
}

TEST(a_changed_nodefile_leaves_regions_alone)
{
	struct load *load;
	struct region r;
	uint64_t connects;

	donors_up("--lend 8M");
	relist(0, names("012"), "--key " POOL_KEY);
	r = region_filled(2 * MiB, 1, -1, 1);
	ASSERT_EQ(MiB, node_number(1, OCM_A_BORROWED));
	connects = node_number(2, OCM_A_CONNECTS);
	load = load_start(&r, 1, 1);

	/* One is added, and every rank changes. */
	relist(0, names("3201"), "--key " POOL_KEY);
	relist(2, names("3201"), "--key " POOL_KEY);
	ASSERT_EQ(2, status_number(OCM_A_RANK));
	ASSERT_EQ(0, borrow(0, 0));
	ASSERT_EQ(OCM_NODE_UP, node_number(3, OCM_A_STATE));
	load_verify(load);

	/* One that holds our memory is removed: it gets nothing new, and gives up the rest. */
	relist(0, names("023"), "--key " POOL_KEY);
	ASSERT_EQ(3, status_number(OCM_A_NODES));
	ASSERT_EQ(ENOMEM, create_error(16 * MiB, 1, -1));
	ASSERT_TRUE(eventually(!node_counter(1, "lent")));
	ASSERT_TRUE(eventually(genl_ask(OCM_CMD_NODE_GET, NLM_F_DUMP)->count == 3));
	load_stop(load);
	ASSERT_EQ(connects, node_number(2, OCM_A_CONNECTS));
}

TEST(down_refuses_to_lose_data_unless_forced)
{
	struct region r;

	donors_up("--lend 8M");
	r = region_filled(MiB, 1, 1, 1);
	ASSERT_EQ(EBUSY, genl_ask(OCM_CMD_DOWN, 0)->error);
	ASSERT_EQ(1, node_run(1, "ocmctl down 2>/dev/null"));
	ASSERT_EQ(0, node_run(2, "ocmctl down >/dev/null"));
	ASSERT_TRUE(region_holds(&r, 1));

	region_evict(&r);
	ASSERT_EQ(0, node_run(0, "ocmctl down --force >/dev/null"));
	ASSERT_EQ(SIGBUS, try_load(r.p, NULL));
	/* The donor need not wait for the lease. */
	ASSERT_TRUE(eventually(!node_counter(1, "lent")));
	ASSERT_EQ(0, node_run(1, "ocmctl down >/dev/null"));
}

static void rotate(int node, int grace)
{
	char options[128];

	snprintf(options, sizeof(options), "--key " NEW_KEY " --key-grace %d", grace);
	relist(node, names("0123"), options);
}

/* An open link never looks at the key again, so make new ones. */
static void reconnect(struct load *load)
{
	uint64_t before[] = { node_number(1, OCM_A_CONNECTS), node_number(2, OCM_A_CONNECTS) };

	rdma_link(0, false);
	rdma_link(0, true);
	must(eventually(node_number(1, OCM_A_CONNECTS) > before[0] &&
			node_number(2, OCM_A_CONNECTS) > before[1]));
	load_advance(load);
}

TEST(the_key_rotates_under_load)
{
	struct load *load;
	struct region r;

	donors_up("--lend 8M");
	donor_lend(3, 0);
	ASSERT_EQ(0, node_run(0, "rm -f " NEW_KEY " && ocmctl keygen " NEW_KEY " >/dev/null"));
	for (int node = 1; node <= 2; node++)
		ASSERT_EQ(0, node_run(0, "${OCM_TEST_RSH:-ssh} %s 'umask 77 && cat >%s' <%s",
				      node_name(node), NEW_KEY, NEW_KEY));
	r = region_filled(2 * MiB, 1, -1, 1);
	load = load_start(&r, 1, 1);

	/* A donor is ahead of the borrower; then the borrower is ahead of a donor. */
	rotate(1, 600);
	reconnect(load);
	rotate(0, 600);
	reconnect(load);
	ASSERT_EQ(0, borrow(3, 1));

	/* The old key runs out everywhere but on node 3, which has no other. */
	rotate(2, 1);
	rotate(1, 0);
	rotate(0, 0);
	reconnect(load);
	load_stop(load);
	ASSERT_EQ(EKEYREJECTED, create_error(PAGE, 1, 3));
	ASSERT_TRUE(eventually(!node_run(2, "! ocmctl status -nbo key_grace_ms | grep -q [1-9]")));
	ASSERT_EQ(EKEYREJECTED, borrow(3, 2));
}

TEST_MAIN(require_donors(3); require_shaping())

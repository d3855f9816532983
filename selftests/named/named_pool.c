// SPDX-License-Identifier: GPL-2.0-only
/* Named regions in a healthy pool: races, copies and accounting. The cases share one pool. */
#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/sharing.h"
#include "../lib/thin.h"

#define NODES	3
#define SIZE	MiB
#define ROUNDS	scaled(4, 2)
#define ADDS	scaled(150, 40)

static struct agent agents[NODES];

#define for_each_agent() for (struct agent *agent = agents; agent < agents + NODES; agent++)

static uint64_t lent(void)
{
	return node_counter(1, "lent") + node_counter(2, "lent");
}

static bool nothing_lent(void)
{
	return eventually(!lent());
}

TEST(one_of_racing_creators_wins)
{
	for (size_t round = 0; round < ROUNDS; round++) {
		struct agent *winner = NULL;

		for_each_agent()
			agent_begin(agent, do_open, .text = "race", .a = NAMED_NEW, .b = SIZE);
		for_each_agent() {
			int64_t result = agent_result(agent);

			ASSERT_TRUE(result == -EEXIST || (result > 0 && !winner))
				TH_LOG("got %jd", (intmax_t)result);
			winner = result > 0 ? agent : winner;
		}
		ASSERT_NE(NULL, winner);
		ASSERT_EQ(0, named_unlink("race"));
		agent_call(winner, do_close);
	}
	ASSERT_TRUE(nothing_lent());
}

static int64_t count_up(const struct agent_args *args)
{
	int fd = agent_region.fd;

	for (uint64_t i = 0; i < args->a; i++) {
		uint64_t seen = word_add(fd, 0, 1), old;

		/* The last word is on another donor. */
		if (i % 8)
			continue;
		while ((old = word_cas(fd, SIZE - 8, seen, seen + 8)) != seen)
			seen = old;
	}
	return 0;
}

TEST(racing_openers_share_one_region_and_count_exactly)
{
	uint32_t members[NODES];
	struct region r;

	for_each_agent()
		agent_begin(agent, do_open, .text = "count", .b = SIZE,
			    .a = OCM_OPEN_CREATE | OCM_OPEN_WRITE);
	for (int i = 0; i < NODES; i++) {
		int64_t result = agent_result(&agents[i]);

		ASSERT_GT(result, 0);
		members[i] = result;
		for (int j = 0; j < i; j++)
			ASSERT_NE(members[i], members[j]);
	}
	for_each_agent()
		agent_begin(agent, count_up, .a = ADDS);
	for_each_agent()
		agent_result(agent);

	r = named_open("count", 0, 0);
	ASSERT_EQ(NODES * ADDS, word_load(r.fd, 0));
	ASSERT_EQ(NODES * ((ADDS + 7) / 8 * 8), word_load(r.fd, SIZE - 8));
	for (int i = 0; i < NODES; i++) {
		ASSERT_TRUE(member_alive(r.fd, members[i]));
		agent_call(&agents[i], do_close);
		ASSERT_TRUE(eventually(!member_alive(r.fd, members[i])));
	}

	/* It goes with its last member. */
	ASSERT_EQ(SIZE, lent());
	region_free(&r);
	ASSERT_TRUE(nothing_lent());
	ASSERT_EQ(ENOENT, named_error("count", 0, 0));
}

TEST(an_unlinked_region_lasts_for_its_members)
{
	struct region old = shared_create("twice", KEPT, SIZE, 1, -1, 1), new;

	ASSERT_GT(agent_call(&agents[1], do_open, .text = "twice"), 0);
	region_free(&old);
	ASSERT_EQ(0, agent_call(&agents[2], do_unlink, .text = "twice"));
	ASSERT_EQ(ENOENT, named_error("twice", 0, 0));
	ASSERT_FALSE(named_find("twice", NULL));

	new = shared_create("twice", NAMED_NEW, SIZE, 1, -1, 2);
	ASSERT_TRUE(agent_call(&agents[1], do_holds, .a = 1));
	ASSERT_TRUE(agent_call(&agents[2], do_name_holds, .text = "twice", .a = 2));
	agent_call(&agents[1], do_close);
	region_free(&new);
	ASSERT_TRUE(nothing_lent());
}

TEST(one_node_at_a_time_writes_several_copies)
{
	struct region r = shared_create("copies", NAMED_NEW, SIZE, 2, -1, 1);
	struct region reader = named_open("copies", 0, 0);

	ASSERT_EQ(-EBUSY, agent_call(&agents[1], do_open, .text = "copies", .a = OCM_OPEN_WRITE));
	ASSERT_EQ(0, named_error("copies", OCM_OPEN_WRITE, 0));
	ASSERT_EQ(pattern_word(8, 1), word_add(r.fd, 8, 5));
	ASSERT_EQ(pattern_word(8, 1) + 5, word_cas(r.fd, 8, 0, 0));
	ASSERT_EQ(pattern_word(8, 1) + 5, word_cas(r.fd, 8, pattern_word(8, 1) + 5, pattern_word(8, 1)));
	ASSERT_TRUE(agent_call(&agents[2], do_name_holds, .text = "copies", .a = 1));

	region_free(&r);
	ASSERT_TRUE(eventually(agent_call(&agents[1], do_open, .text = "copies",
					  .a = OCM_OPEN_WRITE) > 0));
	agent_call(&agents[1], do_put, .a = 2);
	ASSERT_TRUE(shared_holds(&reader, 2));
	agent_call(&agents[1], do_close);
	region_free(&reader);
	ASSERT_TRUE(nothing_lent());
}

TEST(reads_spread_over_the_copies)
{
	struct region r = shared_create("spread", NAMED_NEW, STRIPE, 2, -1, 1);
	uint64_t before[NODES];

	for (int node = 1; node < NODES; node++)
		before[node] = node_number(node, OCM_A_READ);
	ASSERT_TRUE(shared_holds(&r, 1));
	for (int node = 1; node < NODES; node++)
		ASSERT_EQ(STRIPE / 2, node_number(node, OCM_A_READ) - before[node]);
	region_free(&r);
	ASSERT_TRUE(nothing_lent());
}

static void leave_persistent(const char *name, unsigned int seed)
{
	struct region r = shared_create(name, KEPT, SIZE, 1, 1, seed);

	region_free(&r);
	must(eventually(!status_number(OCM_A_REGIONS)));
}

TEST(a_region_that_nobody_has_open_still_counts)
{
	leave_persistent("kept", 1);
	ASSERT_NE(NULL, strstr(node_output(1, "! ocmctl down 2>&1"), "still"));

	ASSERT_EQ(0, node_run(0, "exec ocmctl cap --runtime --user 0 %zu >/dev/null", SIZE));
	EXPECT_EQ(EDQUOT, named_error("more", NAMED_NEW, PAGE));
	EXPECT_EQ(EDQUOT, create_error(PAGE, 1, -1));
	EXPECT_EQ(0, agent_call(&agents[2], do_unlink, .text = "kept"));
	EXPECT_EQ(0, named_error("more", NAMED_NEW, SIZE));
	ASSERT_EQ(0, node_run(0, "exec ocmctl cap --runtime --user 0 none >/dev/null"));
	ASSERT_TRUE(nothing_lent());

	leave_persistent("kept", 1);
	ASSERT_EQ(0, node_run(1, "exec ocmctl cap --peer %s %zu >/dev/null", node_name(0), SIZE));
	EXPECT_EQ(EDQUOT, create_error(PAGE, 1, 1));
	ASSERT_EQ(0, node_run(1, "exec ocmctl cap --peer %s none >/dev/null", node_name(0)));
	ASSERT_EQ(0, named_unlink("kept"));
	ASSERT_TRUE(nothing_lent());
}

static bool is_refused_a_unit(int fd)
{
	int err = region_range(fd, OCM_IOC_RESERVE, 0, OCM_THIN_UNIT);

	must(!region_range(fd, OCM_IOC_UNRESERVE, 0, OCM_THIN_UNIT));
	return err == EDQUOT;
}

/* The region is older than the cap, and this node creates nothing later. */
TEST(a_thin_region_learns_of_other_nodes_data_sets)
{
	struct region r = region_thin(OCM_THIN_UNIT, 1);

	ASSERT_EQ(0, node_run(0, "exec ocmctl cap --runtime --user 0 %u >/dev/null", OCM_THIN_UNIT));
	EXPECT_FALSE(is_refused_a_unit(r.fd));
	EXPECT_LT(0, agent_call(&agents[2], do_open, .text = "theirs", .a = KEPT, .b = SIZE));
	agent_call(&agents[2], do_close);
	EXPECT_TRUE(eventually(is_refused_a_unit(r.fd)));
	ASSERT_EQ(0, node_run(0, "exec ocmctl cap --runtime --user 0 none >/dev/null"));
	ASSERT_EQ(0, named_unlink("theirs"));
	region_free(&r);
	ASSERT_TRUE(nothing_lent());
}

TEST(names_outlast_a_change_of_the_nodefile)
{
	leave_persistent("moved", 3);
	for (int node = 0; node < NODES; node++)
		ASSERT_EQ(0, node_run(node, "tac %1$s >%1$s.new && exec ocmctl up %1$s.new --key %2$s"
				      " --no-probe >/dev/null", POOL_NODEFILE, POOL_KEY));
	ASSERT_EQ(NODES - 1, node_number(0, OCM_A_RANK));
	ASSERT_TRUE(agent_call(&agents[2], do_name_holds, .text = "moved", .a = 3));
	ASSERT_EQ(EEXIST, named_error("moved", NAMED_NEW, PAGE));
	ASSERT_EQ(0, named_unlink("moved"));
	ASSERT_TRUE(nothing_lent());
}

static void start(void)
{
	agent_main();
	require_donors(NODES - 1);
	donors_up("--lend 16M --suspicion %zu", scaled(3, 8));
	for (int node = 0; node < NODES; node++)
		agents[node] = agent_start(node);
}

TEST_MAIN(start())

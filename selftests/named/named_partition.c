// SPDX-License-Identifier: GPL-2.0-only
/* Named regions while nodes are silent or dead. */
#include <oncillamem.h>

#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/sharing.h"

#define SIZE		MiB
#define SUSPICION	scaled(1, 4)
#define LEASE		scaled(8, 24)

static void start(size_t lease)
{
	donors_up("--lend 16M --suspicion %zu --lease %zu", SUSPICION, lease);
}

/* From all other nodes, since it is the node's own output that is lost. */
static void isolate(int node)
{
	path_cut(node, FROM_DONOR);
}

static void leave_persistent(const char *name, int node, unsigned int seed)
{
	struct region r = shared_create(name, KEPT, SIZE, 1, node, seed);

	region_free(&r);
}

TEST(silence_is_an_error_only_where_the_answer_depends_on_it)
{
	start(600);
	leave_persistent("near", 1, 1);
	leave_persistent("far", 3, 2);
	isolate(3);

	ASSERT_TRUE(name_holds("near", 1));
	ASSERT_EQ(EEXIST, named_error("near", NAMED_NEW, PAGE));
	ASSERT_EQ(0, named_unlink("near"));
	ASSERT_EQ(EHOSTUNREACH, named_error("far", 0, 0));
	ASSERT_EQ(EHOSTUNREACH, named_error("far", OCM_OPEN_CREATE | OCM_OPEN_WRITE, PAGE));

	path_restore(3);
	ASSERT_TRUE(eventually(!named_error("far", 0, 0)));
	ASSERT_TRUE(name_holds("far", 2));
}

TEST(a_copy_that_missed_writes_is_never_read)
{
	struct agent reader;
	struct region r;

	start(600);
	donor_lend(3, 0);
	r = shared_create("two", KEPT, SIZE, 2, -1, 1);
	reader = agent_start(1);
	ASSERT_TRUE(agent_call(&reader, do_name_holds, .text = "two", .a = 1));

	/* Node 1 has a whole copy within reach, and must not trust it. */
	isolate(1);
	shared_put(&r, 2);
	ASSERT_EQ(EHOSTUNREACH, agent_call(&reader, do_error, .text = "two"));
	region_free(&r);

	/* Nor when it is back and the good copy is gone: the others remember. */
	donor_restart(2, "--lend 0");
	path_restore(1);
	ASSERT_TRUE(eventually(({
		int err = agent_call(&reader, do_error, .text = "two");

		ASSERT_NE(0, err);
		err == EIO;
	})));
	ASSERT_TRUE(eventually(!pool_lent()));
	ASSERT_EQ(0, agent_stop(&reader));
}

static int64_t try_add(const struct agent_args *args)
{
	return word_try(agent_region.fd, OCM_ATOMIC_ADD, 0, args->a, 0, NULL);
}

TEST(an_atomic_whose_answer_is_lost_is_not_repeated)
{
	struct region r;
	int err;

	donors_up("--lend 16M --suspicion %zu --timeout %zu", 3 * SUSPICION, 8 * SUSPICION);
	r = shared_create("once", NAMED_NEW, SIZE, 1, 1, 0);
	ASSERT_EQ(0, word_add(r.fd, 0, 1));
	isolate(1);
	err = word_try(r.fd, OCM_ATOMIC_ADD, 0, 1, 0, NULL);
	path_restore(1);

	/* On a slow machine the link can fail first, and then it never left. */
	ASSERT_TRUE(err == ECONNRESET || err == ETIMEDOUT);
	ASSERT_TRUE(eventually(!word_try(r.fd, OCM_ATOMIC_LOAD, 0, 0, 0, NULL)));
	ASSERT_EQ(err == ECONNRESET ? 2 : 1, word_load(r.fd, 0));
}

TEST(a_drain_does_not_wait_for_a_silent_member_or_end_it)
{
	struct agent cut_off;
	int64_t member;
	struct region r;

	start(600);
	r = shared_create("moving", NAMED_NEW, SIZE, 1, 1, 4);
	cut_off = agent_start(3);
	member = agent_call(&cut_off, do_open, .text = "moving", .a = OCM_OPEN_WRITE);
	ASSERT_TRUE(agent_call(&cut_off, do_holds, .a = 4));
	region_free(&r);

	isolate(3);
	ASSERT_EQ(0, node_run(1, "ocmctl drain >/dev/null && exec ocmctl down >/dev/null"));
	path_restore(3);

	ASSERT_TRUE(agent_call(&cut_off, do_holds, .a = 4));
	agent_call(&cut_off, do_put, .a = 5);
	r = named_open("moving", 0, 0);
	ASSERT_TRUE(shared_holds(&r, 5));
	ASSERT_TRUE(member_alive(r.fd, member));
	ASSERT_EQ(0, agent_stop(&cut_off));
}

TEST(a_member_dies_with_its_lease_and_stays_dead)
{
	struct agent cut_off;
	struct region r;
	int64_t member;

	start(LEASE);
	r = shared_create("lease", NAMED_NEW, SIZE, 1, 1, 0);
	cut_off = agent_start(3);
	member = agent_call(&cut_off, do_open, .text = "lease", .a = OCM_OPEN_WRITE);
	ASSERT_EQ(0, agent_call(&cut_off, try_add, .a = 1));
	ASSERT_TRUE(member_alive(r.fd, member));

	isolate(3);
	ASSERT_TRUE(eventually((sleep_ms(200), !member_alive(r.fd, member))));

	/* By now the many may do without the one, but never the one without the many. */
	ASSERT_TRUE(eventually(!named_error("new", NAMED_NEW, PAGE)));
	ASSERT_EQ(EHOSTUNREACH, agent_call(&cut_off, do_error, .text = "new", .a = NAMED_NEW));

	path_restore(3);
	ASSERT_EQ(EIO, agent_call(&cut_off, try_add, .a = 1));
	ASSERT_TRUE(eventually(!agent_call(&cut_off, do_error, .text = "lease")));
	ASSERT_FALSE(member_alive(r.fd, member));
	ASSERT_EQ(1, word_load(r.fd, 0));
	ASSERT_EQ(0, agent_stop(&cut_off));
}

TEST(creating_a_name_can_wait_until_a_silent_node_is_ignored)
{
	struct ocm_attr attr = { .size = sizeof(attr), .flags = OCM_ATTR_WAIT };
	struct ocm_silent_node silent;

	start(2 * LEASE);
	ASSERT_EQ(0, ocm_silent_nodes(&silent, 1));
	isolate(3);
	ASSERT_EQ(1, ocm_silent_nodes(&silent, 1));
	EXPECT_STREQ(node_name(3), silent.name);
	EXPECT_TRUE(silent.wait_ms > 0 && silent.wait_ms < 2000 * (int64_t)LEASE);

	EXPECT_LE(0, ocm_open("patient", O_RDWR | O_CREAT, 0600, PAGE, &attr));
	ASSERT_EQ(1, ocm_silent_nodes(&silent, 1));
	EXPECT_EQ(0, silent.wait_ms);
}

static int64_t create_two(const struct agent_args *args)
{
	shared_create("kept", KEPT, SIZE, 1, -1, args->a);
	shared_create("fleeting", NAMED_NEW, SIZE, 1, -1, args->a);
	return 0;
}

TEST(only_a_persistent_region_outlives_its_creators_node)
{
	struct agent creator;
	struct region r;

	start(LEASE);
	creator = agent_start(3);
	agent_call(&creator, create_two, .a = 5);
	donor_kill(3);

	r = named_open("kept", 0, 0);
	ASSERT_TRUE(pattern_ok(r.p, 0, SIZE, 5));
	region_free(&r);
	ASSERT_TRUE(eventually(node_counter(1, "lent") + node_counter(2, "lent") == SIZE));
	ASSERT_TRUE(name_holds("kept", 5));
	ASSERT_EQ(0, named_unlink("kept"));
	ASSERT_TRUE(eventually(!node_counter(1, "lent") && !node_counter(2, "lent")));
}

TEST_MAIN(agent_main(); require_donors(3); require_power(); require_shaping())

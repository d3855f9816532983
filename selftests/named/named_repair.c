// SPDX-License-Identifier: GPL-2.0-only
/* Drain and repair of named regions, open and not. */
#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/sharing.h"

#define SIZE	(2 * MiB)
#define SLICE	(64 * KiB)
#define SLICES	(SIZE / SLICE)
/* The first slice has the words that the workers count in and stop by. */
#define COUNTER	0
#define STOP	8

static void start(void)
{
	donors_up("--lend 16M --suspicion %zu", scaled(2, 8));
}

static void drain(int node)
{
	must(!node_run(node, "ocmctl drain >/dev/null && exec ocmctl down >/dev/null"));
}

static void move_slice(uint32_t op, char *data, size_t slice)
{
	must(!named_transfer(agent_region.fd, op, slice * SLICE, data + slice * SLICE, SLICE));
}

static void check_slice(char *data, size_t slice, unsigned int seed)
{
	move_slice(OCM_XFER_GET, data, slice);
	must(pattern_ok(data, slice * SLICE, SLICE, seed));
}

/* Keeps checking and rewriting every .b'th slice from .a. Returns how often it counted. */
static int64_t work(const struct agent_args *args)
{
	unsigned int seeds[SLICES] = {};
	char *data = malloc(SIZE);
	size_t slice = args->a;
	int64_t count = 0;

	must(data);
	while (!word_load(agent_region.fd, STOP)) {
		check_slice(data, slice, seeds[slice]);
		seeds[slice] = ++count;
		pattern_fill(data, slice * SLICE, SLICE, seeds[slice]);
		move_slice(OCM_XFER_PUT, data, slice);
		word_add(agent_region.fd, COUNTER, 1);
		slice = slice + args->b < SLICES ? slice + args->b : args->a;
		sleep_ms(10);
	}
	for (slice = args->a; slice < SLICES; slice += args->b)
		check_slice(data, slice, seeds[slice]);
	free(data);
	return count;
}

static bool advances(const struct region *r, unsigned int rounds)
{
	uint64_t goal = word_load(r->fd, COUNTER) + rounds;

	return eventually((sleep_ms(50), word_load(r->fd, COUNTER) >= goal));
}

TEST(drain_under_two_writing_nodes)
{
	struct agent workers[2];
	uint32_t members[2];
	uint64_t total = 0;
	struct region r;

	start();
	r = shared_create("busy", NAMED_NEW, SIZE, 1, 1, 0);
	for (int i = 0; i < 2; i++) {
		workers[i] = agent_start(3 * i);
		members[i] = agent_call(&workers[i], do_open, .text = "busy", .a = OCM_OPEN_WRITE);
		agent_begin(&workers[i], work, .a = 1 + i, .b = 2);
	}
	ASSERT_TRUE(advances(&r, SLICES));
	drain(1);
	ASSERT_TRUE(advances(&r, 4));
	drain(2);
	ASSERT_TRUE(advances(&r, 4));
	ASSERT_EQ(SIZE, node_counter(3, "lent"));

	word_add(r.fd, STOP, 1);
	for (int i = 0; i < 2; i++) {
		total += agent_result(&workers[i]);
		ASSERT_TRUE(member_alive(r.fd, members[i]));
		ASSERT_EQ(0, agent_stop(&workers[i]));
		ASSERT_TRUE(eventually(!member_alive(r.fd, members[i])));
	}
	ASSERT_EQ(total, word_load(r.fd, COUNTER));
	region_free(&r);
	ASSERT_TRUE(eventually(!node_counter(3, "lent")));
}

TEST(repair_under_a_writer)
{
	struct agent worker;
	struct region r;

	start();
	donor_lend(3, 0);
	r = shared_create("busy", NAMED_NEW, SIZE, 2, -1, 0);
	worker = agent_start(0);
	ASSERT_GT(agent_call(&worker, do_open, .text = "busy", .a = OCM_OPEN_WRITE), 0);
	agent_begin(&worker, work, .a = 1, .b = 1);
	ASSERT_TRUE(advances(&r, SLICES));

	/* Writes go on with one copy, until there is room for another. */
	donor_restart(1, "--lend 0");
	ASSERT_TRUE(advances(&r, 4));
	ASSERT_TRUE(eventually(region_health(&r) == OCM_DEGRADED));
	donor_lend(3, SIZE);
	ASSERT_TRUE(eventually(region_health(&r) == OCM_HEALTHY));

	donor_restart(2, "--lend 0");
	ASSERT_TRUE(advances(&r, 4));
	word_add(r.fd, STOP, 1);
	ASSERT_EQ(agent_result(&worker), word_load(r.fd, COUNTER));
	ASSERT_EQ(0, agent_stop(&worker));
}

TEST(drain_and_repair_of_a_region_that_nobody_has_open)
{
	struct region r;

	start();
	donor_lend(3, 0);
	r = shared_create("idle", KEPT, SIZE, 2, -1, 7);
	region_free(&r);
	ASSERT_EQ(0, node_run(0, "exec ocmctl down --force >/dev/null"));

	/* Node 2 has room, but it holds the other copy. */
	ASSERT_NE(NULL, strstr(node_output(1, "! ocmctl drain 2>&1"), "room"));
	donor_lend(3, SIZE);
	drain(1);

	/* Node 3 repairs onto node 1, which is then all that is left. */
	donor_restart(1, "");
	donor_restart(2, "--lend 0");
	ASSERT_TRUE(eventually(node_counter(1, "lent") == SIZE));
	donor_restart(0, "--lend 0");
	ASSERT_TRUE(eventually(!named_error("idle", 0, 0)));
	donor_restart(3, "--lend 0");
	ASSERT_TRUE(name_holds("idle", 7));

	ASSERT_EQ(0, named_unlink("idle"));
	ASSERT_TRUE(eventually(!pool_lent()));
}

TEST_MAIN(agent_main(); require_donors(3))

// SPDX-License-Identifier: GPL-2.0-only
/* Copies are rebuilt and moved while a program goes on writing. */
#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/load.h"
#include "../lib/thin.h"

#define SIZE	(2 * MiB)

/* With the copies on the first donors, and the others offering nothing yet. */
static struct region start(size_t size, unsigned int copies)
{
	donors_up("--lend 0");
	for (unsigned int node = 1; node <= copies; node++)
		donor_lend(node, size);
	return region_filled(size, copies, -1, 1);
}

static bool partly_repaired(const struct region *r)
{
	uint64_t degraded = region_query(r->fd).out_degraded;

	return degraded && degraded < r->length;
}

TEST(a_lost_copy_is_rebuilt_under_writes)
{
	struct region r = start(SIZE, 2);
	struct load *load = load_start(&r, 1, test_seed());

	ASSERT_EQ(OCM_HEALTHY, region_health(&r));
	donor_restart(1, "");
	ASSERT_TRUE(eventually(region_query(r.fd).out_degraded == SIZE));
	ASSERT_EQ(0, node_run(0, "ocmctl regions | grep -q degraded"));
	load_advance(load);

	path_shape(3, TO_DONOR, SLOWLY);
	donor_lend(3, SIZE / 2);
	ASSERT_TRUE(eventually(region_query(r.fd).out_degraded == SIZE / 2));
	ASSERT_EQ(0, node_run(0, "ocmctl regions | grep -q 'degraded *50%%'"));
	donor_lend(3, SIZE);
	ASSERT_TRUE(eventually(region_health(&r) == OCM_HEALTHY));
	path_restore(3);
	ASSERT_EQ(0, region_query(r.fd).out_degraded);
	ASSERT_EQ(0, node_run(0, "ocmctl regions | grep -q healthy"));
	ASSERT_EQ(SIZE, borrowed(3));

	/* The new copy has every write. */
	donor_restart(2, "");
	load_stop(load);
}

TEST(a_half_built_copy_is_never_read)
{
	/* Enough that the source is gone long before the repair could end. */
	struct region r = start(4 * SIZE, 2);
	size_t lost = 0;

	donor_restart(1, "");
	path_shape(2, FROM_DONOR, "rate 4mbit");
	donor_lend(3, r.length);
	ASSERT_TRUE(eventually(borrowed(3) && partly_repaired(&r)));
	donor_restart(2, "");
	path_restore(2);
	ASSERT_TRUE(eventually(region_health(&r) == OCM_LOST));

	for (size_t at = 0; at < r.length; at += PAGE) {
		bool gone = try_load(r.p + at, NULL);

		ASSERT_TRUE(gone || pattern_ok(r.p, at, PAGE, 1));
		lost += gone ? PAGE : 0;
	}
	ASSERT_NE(0, lost);
	ASSERT_EQ(lost, region_query(r.fd).out_lost);
}

TEST(drain_empties_a_donor_under_writes)
{
	struct region r = start(SIZE, 1);
	struct load *load = load_start(&r, 1, test_seed());

	donor_lend(2, SIZE / 2);
	donor_lend(3, SIZE / 2);
	path_shape(1, FROM_DONOR, SLOWLY);
	ASSERT_EQ(0, node_run(1, "ocmctl drain >/dev/null && ocmctl down >/dev/null"));
	ASSERT_TRUE(eventually(!borrowed(1)));
	ASSERT_EQ(SIZE, borrowed(2) + borrowed(3));
	ASSERT_EQ(OCM_HEALTHY, region_health(&r));
	load_stop(load);
}

/* Whether the reads have moved on by part of a window. The counts are of what was submitted. */
static bool window_slid(uint64_t window)
{
	uint64_t read = node_number(1, OCM_A_READ), written = node_number(2, OCM_A_WRITTEN);

	must(read <= written + window);
	return read > window && read < 2 * window;
}

/* A thin region has extents of two windows. */
TEST(the_window_slides_over_an_extent_under_writes)
{
	const size_t window = 2 * MiB;
	struct load *load;
	struct region r;

	donors_up("--lend 0");
	donor_lend(1, OCM_THIN_UNIT);
	r = region_thin(OCM_THIN_UNIT, 1);
	pattern_fill(r.p, 0, r.length, 1);
	region_evict(&r);
	donor_lend(2, r.length);
	path_shape(2, TO_DONOR, SLOWLY);
	donor_lend(1, 0);
	ASSERT_TRUE(eventually(window_slid(window)));

	load = load_start(&r, 1, test_seed());
	ASSERT_TRUE(eventually(!borrowed(1)));
	path_restore(2);
	load_stop(load);
}

/* Never too much, since it reads the counts in this order. */
static int64_t still_to_write(int node)
{
	int64_t taken = borrowed(node);

	return taken - node_number(node, OCM_A_WRITTEN);
}

TEST(several_extents_move_at_once)
{
	struct region r = start(2 * SIZE, 1);

	donor_lend(2, r.length);
	path_shape(2, TO_DONOR, SLOWLY);
	donor_lend(1, 0);
	ASSERT_TRUE(eventually(still_to_write(2) > (int64_t)(2 * STRIPE)));
	path_restore(2);
	ASSERT_TRUE(eventually(!borrowed(1)));
	ASSERT_TRUE(region_holds(&r, 1));
}

TEST(sharers_write_discard_come_and_go_during_a_drain)
{
	struct region r = start(SIZE, 1), kept = region_snapshot(&r), passing[3];
	struct load *load;
	pid_t drain;

	for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
		passing[i] = region_snapshot(&r);
	donor_lend(2, 8 * SIZE);
	path_shape(1, FROM_DONOR, SLOWLY);
	drain = spawn(region_free(&r);
		      region_free(&kept);
		      for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
			      region_free(&passing[i]);
		      _exit(node_run(1, "exec ocmctl drain >/dev/null")));
	ASSERT_TRUE(eventually(borrowed(2)));
	load = load_start(&r, 1, test_seed());

	for (size_t i = 0; i < 2 * ARRAY_SIZE(passing); i++) {
		struct region *next = &passing[i % ARRAY_SIZE(passing)];

		region_free(next);
		*next = region_snapshot(&kept);
		ASSERT_EQ(0, region_range(next->fd, OCM_IOC_DISCARD, 0, SIZE - STRIPE));
		ASSERT_TRUE(pattern_ok(next->p, SIZE - 4 * PAGE, 4 * PAGE, 1));
	}
	ASSERT_EQ(0, wait_child(drain));
	load_stop(load);
	ASSERT_TRUE(region_holds(&kept, 1));
	for (size_t i = 0; i < ARRAY_SIZE(passing); i++) {
		ASSERT_TRUE(pattern_ok(passing[i].p, 0, SIZE - STRIPE, 0));
		ASSERT_TRUE(donors_hold(&passing[i], SIZE - STRIPE, STRIPE, 1));
	}
	region_free(&r);
	ASSERT_TRUE(eventually(borrowed(2) == SIZE));
}

TEST(a_stale_copy_is_replaced_once_for_all_snapshots)
{
	struct region r[3] = { start(STRIPE, 2) };

	path_cut(1, BOTH_WAYS);
	pattern_fill(r[0].p, 0, STRIPE, 2);
	region_evict(&r[0]);
	r[1] = region_snapshot(&r[0]);
	r[2] = region_snapshot(&r[0]);
	ASSERT_EQ(OCM_DEGRADED, region_health(&r[2]));

	donor_lend(3, SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(r); i++)
		ASSERT_TRUE(eventually(region_health(&r[i]) == OCM_HEALTHY));
	ASSERT_EQ(STRIPE, borrowed(3));
	path_restore(1);
	donor_restart(2, "");
	for (size_t i = 0; i < ARRAY_SIZE(r); i++)
		ASSERT_TRUE(region_holds(&r[i], 2));
}

/* A full donor cannot clone, so each store sends an extent through a buffer of 2 MiB here. */
TEST(stores_to_many_snapshots_take_few_buffers)
{
	uint64_t before, least;
	pid_t pids[32];
	struct region r;
	int gate[2];

	donors_up("--lend 0");
	donor_lend(1, 2 * MiB);
	r = region_thin(2 * MiB, 1);
	pattern_fill(r.p, 0, 64 * KiB, 1);
	donor_lend(2, ARRAY_SIZE(pids) * r.length);
	ASSERT_EQ(0, node_probe(2));
	ASSERT_EQ(0, pipe(gate));
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		struct region mine = region_snapshot(&r);

		pids[i] = spawn(close(gate[1]);
				must(!read(gate[0], &(char){ 0 }, 1));
				pattern_fill(mine.p, PAGE, PAGE, 2);
				must(pattern_ok(mine.p, 0, PAGE, 1)));
		region_free(&mine);
	}

	path_shape(1, FROM_DONOR, "rate 4mbit");
	before = read_number("/proc/meminfo", "MemFree:") * KiB;
	least = before;
	close(gate[1]);
	for (size_t i = 0; i < ARRAY_SIZE(pids); sleep_ms(10)) {
		uint64_t now = read_number("/proc/meminfo", "MemFree:") * KiB;
		siginfo_t ended = {};

		least = now < least ? now : least;
		must(!waitid(P_PID, pids[i], &ended, WEXITED | WNOHANG | WNOWAIT));
		if (ended.si_pid)
			ASSERT_EQ(0, wait_child(pids[i++]));
	}
	ASSERT_GT(least + 40 * MiB, before);
}

TEST(drain_without_room_says_so_and_loses_nothing)
{
	struct region r = start(SIZE, 2);

	/* Node 2 has room, but it holds the other copy. */
	donor_lend(2, 2 * SIZE);
	donor_lend(3, SIZE / 2);
	ASSERT_NE(NULL, strstr(node_output(1, "! ocmctl drain 2>&1"), "room"));
	ASSERT_TRUE(eventually(node_counter(1, "lent") == SIZE / 2));
	ASSERT_EQ(OCM_HEALTHY, region_health(&r));
	ASSERT_TRUE(region_holds(&r, 1));

	donor_lend(3, SIZE);
	ASSERT_EQ(0, node_run(1, "exec ocmctl drain >/dev/null"));
	donor_restart(2, "");
	ASSERT_TRUE(region_holds(&r, 1));
}

TEST(a_smaller_offer_moves_only_the_excess)
{
	struct region r = start(SIZE, 1);
	struct load *load = load_start(&r, 1, test_seed());

	donor_lend(2, SIZE);
	donor_lend(1, SIZE - 2 * STRIPE);
	ASSERT_TRUE(eventually(node_counter(1, "lent") <= SIZE - 2 * STRIPE));
	load_stop(load);
	ASSERT_TRUE(eventually(borrowed(1) == SIZE - 2 * STRIPE));
	ASSERT_EQ(2 * STRIPE, borrowed(2));
	ASSERT_EQ(0, node_counter(1, "excess"));
}

TEST_MAIN(require_donors(3); require_shaping())

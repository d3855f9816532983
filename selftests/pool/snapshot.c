// SPDX-License-Identifier: GPL-2.0-only
/* Snapshots, which donors copy on write. */
#include "../lib/donors.h"
#include "../lib/thin.h"
#include "../lib/transfer.h"

#define SIZE	(4 * STRIPE)

static uint64_t traffic(void)
{
	uint64_t bytes = 0;

	for (int node = 1; node <= 2; node++)
		bytes += node_number(node, OCM_A_READ) + node_number(node, OCM_A_WRITTEN);
	return bytes;
}

TEST(neither_sees_the_other_and_the_data_stays_on_the_donors)
{
	struct region a, b;
	uint64_t before;

	donors_up("--lend 16M");
	a = region_filled(SIZE, 1, -1, 1);
	pattern_fill(a.p, 0, PAGE, 2);
	before = traffic();
	b = region_snapshot(&a);
	ASSERT_EQ(PAGE, traffic() - before);
	ASSERT_EQ(SIZE, two_donors_lend());

	/* This page was writable before the snapshot. */
	pattern_fill(a.p, 0, PAGE, 3);
	ASSERT_EQ(0, transfer(b.fd, PUT(STRIPE, a.p, PAGE)));
	ASSERT_EQ(0, region_range(a.fd, OCM_IOC_DISCARD, 2 * STRIPE, STRIPE));
	ASSERT_EQ(0, region_range(a.fd, OCM_IOC_FLUSH, 0, SIZE));
	ASSERT_EQ(3 * PAGE, traffic() - before);
	ASSERT_EQ(SIZE + 2 * STRIPE, two_donors_lend());

	ASSERT_TRUE(donors_hold(&a, 0, PAGE, 3));
	ASSERT_TRUE(pattern_ok(a.p, PAGE, 2 * STRIPE - PAGE, 1));
	ASSERT_TRUE(pattern_ok(a.p, 2 * STRIPE, STRIPE, 0));
	ASSERT_TRUE(holds(b.fd, STRIPE, a.p, PAGE));
	region_free(&a);
	ASSERT_TRUE(eventually(two_donors_lend() == SIZE));

	ASSERT_TRUE(pattern_ok(b.p, 0, PAGE, 2));
	ASSERT_TRUE(pattern_ok(b.p, PAGE, STRIPE - PAGE, 1));
	ASSERT_TRUE(pattern_ok(b.p, STRIPE + PAGE, 3 * STRIPE - PAGE, 1));
	region_free(&b);
	ASSERT_TRUE(eventually(!two_donors_lend()));
}

TEST(a_full_donor_sends_the_copy_elsewhere_and_a_full_pool_fails_the_store)
{
	struct region a, b;

	donors_up("--lend 2M");
	donor_lend(2, STRIPE);
	a = region_filled(SIZE, 1, 1, 1);
	b = region_snapshot(&a);
	pattern_fill(b.p, 0, PAGE, 2);
	ASSERT_EQ(STRIPE, node_number(2, OCM_A_BORROWED));

	ASSERT_EQ(SIGBUS, try_store(a.p + STRIPE, 0));
	ASSERT_EQ(SIGBUS, try_store(b.p + STRIPE, 0));
	ASSERT_EQ(ENOMEM, region_range(a.fd, OCM_IOC_RESERVE, 0, SIZE));
	ASSERT_TRUE(region_holds(&a, 1));
	ASSERT_TRUE(donors_hold(&b, 0, PAGE, 2));
	ASSERT_TRUE(pattern_ok(b.p, PAGE, SIZE - PAGE, 1));

	/* With nobody to share with, a store needs no more memory. */
	region_free(&b);
	pattern_fill(a.p, 0, SIZE, 3);
	ASSERT_TRUE(region_holds(&a, 3));
}

TEST(a_drain_moves_what_is_shared_once)
{
	const size_t half = STRIPE / 2;
	struct region r[6];

	donors_up("--lend 16M");
	r[0] = region_filled(SIZE, 1, 1, 1);
	for (size_t i = 1; i < ARRAY_SIZE(r); i++)
		r[i] = region_snapshot(&r[i / 2]);
	/* Whichever of them moves an extent has discarded what others still read. */
	for (size_t i = 0; i < ARRAY_SIZE(r); i++)
		for (size_t at = i % 2 * half; at < SIZE; at += STRIPE)
			ASSERT_EQ(0, region_range(r[i].fd, OCM_IOC_DISCARD, at, half));

	ASSERT_EQ(0, node_run(1, "timeout 60 ocmctl drain >/dev/null 2>&1"));
	ASSERT_EQ(SIZE, two_donors_lend());
	ASSERT_EQ(SIZE, node_number(2, OCM_A_WRITTEN));
	for (size_t i = 0; i < ARRAY_SIZE(r); i++)
		for (size_t at = 0; at < SIZE; at += half)
			ASSERT_TRUE(pattern_ok(r[i].p, at, half, at / half % 2 != i % 2));

	/* The cap has counted it once, and a store still gets a copy of its own. */
	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --user 0 %zu >/dev/null", SIZE + STRIPE));
	EXPECT_EQ(0, try_store(r[0].p + half, 0));
	EXPECT_EQ(SIGBUS, try_store(r[1].p, 0));
	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --user 0 none >/dev/null"));
	region_evict(&r[0]);
	ASSERT_TRUE(donors_hold(&r[2], half, half, 1));
	ASSERT_EQ(SIZE + STRIPE, two_donors_lend());
}

TEST(a_lost_copy_of_what_is_shared_is_rebuilt_once)
{
	struct region a, b;

	donors_up("--lend 16M");
	a = region_filled(SIZE, 2, -1, 1);
	b = region_snapshot(&a);
	pattern_fill(a.p, 0, SIZE / 2, 2);
	region_evict(&a);
	donor_restart(2, "");
	ASSERT_TRUE(region_holds(&b, 1));
	ASSERT_TRUE(pattern_ok(a.p, 0, SIZE / 2, 2));
	ASSERT_TRUE(pattern_ok(a.p, SIZE / 2, SIZE / 2, 1));
	ASSERT_TRUE(eventually(node_counter(2, "lent") >= SIZE + SIZE / 2));
	ASSERT_TRUE(eventually(region_health(&a) == OCM_HEALTHY && region_health(&b) == OCM_HEALTHY));
	ASSERT_EQ(SIZE + SIZE / 2, node_counter(2, "lent"));

	donor_restart(1, "");
	ASSERT_TRUE(region_holds(&b, 1));
	ASSERT_TRUE(donors_hold(&a, SIZE / 2, SIZE / 2, 1));
}

TEST(a_store_beside_a_lost_page_is_in_the_snapshot)
{
	struct region a, b;
	uint64_t word;

	donors_up("--lend 16M");
	donor_lend(2, 0);
	a = region_thin(SIZE, 1);
	pattern_fill(a.p, 0, PAGE, 1);
	donor_restart(1, "");
	ASSERT_TRUE(eventually(try_load(a.p, &word) == SIGBUS));
	pattern_fill(a.p, PAGE, PAGE, 2);

	b = region_snapshot(&a);
	ASSERT_EQ(SIGBUS, try_load(b.p, &word));
	ASSERT_TRUE(pattern_ok(b.p, PAGE, PAGE, 2));
}

/* Each generation reads what it inherited while its parent and its child overwrite theirs. */
/* NOLINTNEXTLINE(misc-no-recursion): each level is a process of its own */
static void live(struct region r, unsigned int seed, unsigned int last)
{
	const size_t part = 256 * KiB, step = OCM_THIN_UNIT;
	pid_t child = 0;

	if (seed < last) {
		struct region next = region_snapshot(&r);

		child = spawn(region_free(&r);
			      must(pattern_ok(next.p, 0, part, seed));
			      pattern_fill(next.p, step, part, seed + 1);
			      pattern_fill(next.p, 0, part, seed + 1);
			      live(next, seed + 1, last));
		region_free(&next);
	}
	must(!region_range(r.fd, OCM_IOC_UNRESERVE, 0, part));
	must(pattern_ok(r.p, step, part, seed));
	pattern_fill(r.p, step, part, 100 + seed);
	must(donors_hold(&r, step, part, 100 + seed));
	must(pattern_ok(r.p, 0, part, 0));
	region_free(&r);
	must(!child || !wait_child(child));
}

TEST(generations_of_a_thin_region)
{
	struct region r;

	donors_up("--lend 64M");
	r = region_thin((size_t)1 << 40, 1);
	pattern_fill(r.p, 0, 256 * KiB, 1);
	pattern_fill(r.p, OCM_THIN_UNIT, 256 * KiB, 1);
	live(r, 1, scaled(10, 5));
	ASSERT_TRUE(eventually(!two_donors_lend()));
}

TEST(a_snapshot_taken_under_a_writer_never_changes)
{
	char *first = buffer(SIZE);
	struct region a;
	pid_t writer;

	donors_up("--lend 32M");
	a = region_filled(SIZE, 1, -1, 1);
	writer = spawn(for (unsigned int seed = 2;; seed++) {
		char *data = buffer(STRIPE);

		pattern_fill(data, 0, STRIPE, seed);
		submit_all(a.fd, &PUT(0, data, STRIPE), 1);
		pattern_fill(a.p, STRIPE, STRIPE / 4, seed);
		must(reap(a.fd, &(struct ocm_ioc_completion){}, 1, 1, -1) == 1);
		munmap(data, STRIPE);
	});
	for (size_t i = 0; i < scaled(6, 3); i++) {
		struct region b = region_snapshot(&a);
		uint64_t written = region_query(a.fd).out_written;

		ASSERT_EQ(0, transfer(b.fd, GET(0, first, 2 * STRIPE)));
		ASSERT_TRUE(eventually(region_query(a.fd).out_written > written + 2 * STRIPE));
		ASSERT_EQ(0, region_range(a.fd, OCM_IOC_FLUSH, 0, SIZE));
		ASSERT_TRUE(holds(b.fd, 0, first, 2 * STRIPE));
		region_free(&b);
	}
	kill(writer, SIGKILL);
	ASSERT_EQ(128 + SIGKILL, wait_child(writer));
}

TEST_MAIN(require_donors(2))

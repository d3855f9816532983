// SPDX-License-Identifier: GPL-2.0-only
/* Regions that take memory from donors as they go. */
#include "../lib/donors.h"
#include "../lib/thin.h"
#include "../lib/transfer.h"

#define UNIT	((size_t)OCM_THIN_UNIT)
#define TiB	((size_t)1 << 40)

static uint64_t placed(const struct region *r)
{
	return region_query(r->fd).out_placed;
}

static bool borrows(uint64_t bytes)
{
	return eventually(status_number(OCM_A_BORROWED) == bytes);
}

TEST(a_huge_one_costs_only_what_is_stored_to)
{
	const size_t far[] = { 0, UNIT - PAGE, 12345 * UNIT + PAGE, TiB - PAGE };
	struct region r;

	donors_up("--lend 16M");
	r = region_thin(TiB, 1);
	ASSERT_TRUE(pattern_ok(r.p, TiB / 2, MiB, 0));
	ASSERT_TRUE(holds(r.fd, TiB / 3, buffer(MiB), MiB));
	ASSERT_EQ(0, placed(&r));

	for (size_t i = 0; i < ARRAY_SIZE(far); i++)
		pattern_fill(r.p, far[i], PAGE, 1);
	ASSERT_EQ(3 * UNIT, placed(&r));
	for (size_t i = 0; i < ARRAY_SIZE(far); i++)
		ASSERT_TRUE(donors_hold(&r, far[i], PAGE, 1));
	ASSERT_EQ(3 * UNIT, two_donors_lend());

	/* A piece stays while any of it is in use, and a discard keeps it. */
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_UNRESERVE, 0, PAGE));
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_DISCARD, TiB - UNIT, UNIT));
	ASSERT_EQ(3 * UNIT, placed(&r));
	ASSERT_TRUE(pattern_ok(r.p, 0, PAGE, 0));
	ASSERT_TRUE(pattern_ok(r.p, UNIT - PAGE, PAGE, 1));

	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_UNRESERVE, 0, TiB));
	ASSERT_TRUE(borrows(0));
	for (size_t i = 0; i < ARRAY_SIZE(far); i++)
		ASSERT_TRUE(pattern_ok(r.p, far[i], PAGE, 0));
}

TEST(a_piece_given_back_page_by_page_stays_given_back)
{
	struct region r;

	donors_up("--lend 16M");
	r = region_thin(UNIT, 1);
	/* Long enough for read-ahead to make large folios. */
	pattern_fill(r.p, 0, MiB, 1);
	for (size_t at = 0; at < MiB; at += 4 * PAGE)
		ASSERT_EQ(0, region_range(r.fd, OCM_IOC_UNRESERVE, at, 4 * PAGE));
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_FLUSH, 0, UNIT));
	ASSERT_EQ(0, placed(&r));
	ASSERT_TRUE(pattern_ok(r.p, 0, MiB, 0));
	pattern_fill(r.p, MiB - PAGE, PAGE, 2);
	ASSERT_TRUE(donors_hold(&r, MiB - PAGE, PAGE, 2));
}

TEST(the_rest_of_a_folio_takes_no_memory)
{
	const size_t filled = MiB + 3 * PAGE;
	struct region r;

	donors_up("--lend 8M");
	r = region_thin(4 * MiB, 1);
	for (int flush = 0; flush < 2; flush++) {
		ASSERT_EQ(0, region_range(r.fd, OCM_IOC_PREFETCH, 0, r.length));
		pattern_fill(r.p, 0, filled, 1);
		ASSERT_EQ(0, region_range(r.fd, OCM_IOC_FLUSH, 0, flush ? r.length : 0));
		ASSERT_EQ(0, region_range(r.fd, OCM_IOC_UNRESERVE, 0, filled));
		region_evict(&r);
		EXPECT_EQ(0, region_query(r.fd).out_placed);
	}
}

TEST(a_full_pool_fails_the_store_and_harms_nothing)
{
	struct region r;
	uint64_t word;

	donors_up("--lend 4M");
	r = region_thin(16 * UNIT, 1);
	ASSERT_EQ(ENOMEM, region_range(r.fd, OCM_IOC_RESERVE, 0, 3 * UNIT));
	ASSERT_EQ(0, placed(&r));
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_RESERVE, UNIT, 1));
	pattern_fill(r.p, 0, MiB, 1);

	ASSERT_EQ(SIGBUS, try_store(r.p + 2 * UNIT, 1));
	ASSERT_EQ(0, try_load(r.p + 2 * UNIT, &word));
	ASSERT_EQ(0, word);
	/* Also once the page is mapped. */
	ASSERT_EQ(SIGBUS, try_store(r.p + 2 * UNIT, 1));
	ASSERT_EQ(ENOSPC, transfer(r.fd, PUT(3 * UNIT, noise(PAGE), PAGE)));
	pattern_fill(r.p, UNIT, MiB, 2);
	ASSERT_TRUE(donors_hold(&r, 0, MiB, 1));
	ASSERT_TRUE(donors_hold(&r, UNIT, MiB, 2));

	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_UNRESERVE, 0, UNIT));
	pattern_fill(r.p, 2 * UNIT, MiB, 3);
	ASSERT_TRUE(donors_hold(&r, 2 * UNIT, MiB, 3));
}

#ifdef __x86_64__
/* Each time that it is tried, it takes a read fault before its write fault. */
TEST(an_instruction_that_loads_from_a_new_page_can_store_to_it)
{
	char *from, *to;
	struct region r;

	donors_up("--lend 16M");
	r = region_thin(UNIT, 1);
	from = r.p;
	to = r.p + 8;
	__asm__ volatile("movsq" : "+S"(from), "+D"(to) : : "memory");
	EXPECT_EQ(UNIT, placed(&r));
}
#endif

TEST(puts_take_memory_too)
{
	char *data = noise(MiB);
	struct region r;

	donors_up("--lend 16M");
	r = region_thin(4 * UNIT + 100, 2);
	ASSERT_EQ(0, transfer(r.fd, PUT(UNIT - 5001, data, MiB)));
	ASSERT_EQ(0, transfer_async(r.fd, PUT(4 * UNIT, data, 100)));
	ASSERT_EQ(2 * (2 * UNIT + PAGE), two_donors_lend());
	ASSERT_TRUE(same(r.p + UNIT - 5001, data, MiB));
	ASSERT_TRUE(holds(r.fd, 4 * UNIT, data, 100));
	ASSERT_TRUE(holds(r.fd, UNIT - 2 * PAGE, buffer(PAGE), 2 * PAGE - 5001));
}

TEST(a_cap_counts_what_is_taken)
{
	struct region r;

	donors_up("--lend 16M");
	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --user 0 4M >/dev/null"));
	r = region_thin(TiB, 1);
	EXPECT_EQ(0, region_range(r.fd, OCM_IOC_RESERVE, 0, UNIT));
	EXPECT_EQ(EDQUOT, region_range(r.fd, OCM_IOC_RESERVE, UNIT, 1));
	EXPECT_EQ(SIGBUS, try_store(r.p + UNIT, 1));
	EXPECT_EQ(0, region_range(r.fd, OCM_IOC_UNRESERVE, 0, UNIT));
	EXPECT_EQ(0, try_store(r.p + UNIT, 1));
	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --user 0 none >/dev/null"));
}

/* What a cgroup pays for a region whose owner has asked for @count pieces, @step apart. */
static uint64_t cost_of_asking(size_t count, size_t step)
{
	struct ocm_ioc_create args = {
		.size = sizeof(args),
		.flags = OCM_CREATE_THIN,
		.length = count * step,
	};
	struct cgroup job = cgroup_new(NULL, 0);
	int fd = device_open();
	uint64_t cost;

	must(!wait_child(spawn(cgroup_enter(&job);
			       must(!ioctl(fd, OCM_IOC_CREATE, &args));
			       for (size_t at = 0; at < args.length; at += step)
				       must(region_range(fd, OCM_IOC_RESERVE, at, 1) == EDQUOT))));
	cost = cgroup_get(&job, "memory.current", "");
	close(fd);
	cgroup_remove(&job);
	return cost;
}

/* Pieces that lie far apart need a node of the index each, of more than 512 bytes. */
TEST(the_index_of_pieces_is_charged_to_the_cgroup)
{
	const size_t count = 8192;
	uint64_t dense, sparse;

	donors_up("--lend 16M");
	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --user 0 1M >/dev/null"));
	dense = cost_of_asking(count, UNIT);
	sparse = cost_of_asking(count, 64 * UNIT);
	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --user 0 none >/dev/null"));
	ASSERT_GT(dense, count * 128);
	ASSERT_GT(sparse, dense + count * 256);
}

TEST(only_what_was_taken_is_lost)
{
	struct region r;
	uint64_t word;

	donors_up("--lend 16M");
	donor_lend(2, 0);
	r = region_thin(TiB, 1);
	pattern_fill(r.p, UNIT, MiB, 1);
	donor_restart(1, "");
	ASSERT_TRUE(eventually(region_query(r.fd).out_lost == MiB));
	ASSERT_TRUE(eventually(try_load(r.p + UNIT, &word) == SIGBUS));

	pattern_fill(r.p, UNIT + 2 * MiB, MiB, 2);
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_EVICT, UNIT + 2 * MiB, MiB));
	ASSERT_TRUE(pattern_ok(r.p, UNIT + 2 * MiB, MiB, 2));
	ASSERT_EQ(SIGBUS, try_load(r.p + UNIT + MiB - PAGE, &word));

	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_UNRESERVE, UNIT, MiB));
	ASSERT_EQ(0, region_query(r.fd).out_lost);
	ASSERT_TRUE(pattern_ok(r.p, UNIT, MiB, 0));
}

/* After mprotect(), or on a new kernel, the rest of a dirty folio takes stores without a fault. */
TEST(stores_that_did_not_fault_are_lost_and_not_zeroed)
{
	struct region r;
	uint64_t word;

	donors_up("--lend 16M");
	donor_lend(2, 0);
	r = region_thin(UNIT, 1);
	/* Reading in order makes large folios. */
	ASSERT_TRUE(pattern_ok(r.p, 0, 2 * MiB, 0));
	for (size_t at = 0; at < 2 * MiB; at += 64 * KiB)
		r.p[at] = 1;
	ASSERT_EQ(0, mprotect(r.p, UNIT, PROT_READ));
	ASSERT_EQ(0, mprotect(r.p, UNIT, PROT_READ | PROT_WRITE));
	pattern_fill(r.p, 0, 2 * MiB, 1);

	donor_restart(1, "");
	ASSERT_TRUE(eventually(region_query(r.fd).out_lost == 2 * MiB));
	for (size_t at = 0; at < 2 * MiB; at += 15 * PAGE)
		ASSERT_TRUE(eventually(try_load(r.p + at, &word) == SIGBUS));
}

/* Neighbours in one piece, which comes and goes beneath them. */
TEST(pieces_change_hands_under_load)
{
	const size_t share = 256 * KiB;
	pid_t pids[3];
	struct region r;

	donors_up("--lend 32M");
	r = region_thin(UNIT, 1);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		pids[i] = spawn(for (unsigned int seed = 1; seed < scaled(25, 8); seed++) {
			must(pattern_ok(r.p, i * share, share, 0));
			pattern_fill(r.p, i * share, share, seed);
			must(!region_range(r.fd, OCM_IOC_EVICT, i * share, share));
			must(pattern_ok(r.p, i * share, share, seed));
			must(!region_range(r.fd, OCM_IOC_UNRESERVE, i * share, share));
		});
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		ASSERT_EQ(0, wait_child(pids[i]));
	ASSERT_TRUE(borrows(0));
}

TEST_MAIN(require_donors(2))

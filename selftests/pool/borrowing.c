// SPDX-License-Identifier: GPL-2.0-only
/* Memory is borrowed from all donors at once, and ahead of a thin region's writer. */
#include "../lib/disk.h"
#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/thin.h"

#define UNIT		((size_t)OCM_THIN_UNIT)
#define DONORS		3
#define OFFER		(24 * UNIT)
#define POOL		(DONORS * OFFER)
#define MAX_SPARES	16
#define NO_CAP		UINT64_MAX

static uint64_t all_borrowed(void)
{
	return status_number(OCM_A_BORROWED);
}

static void set_cap(uint64_t bytes)
{
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_CAP_SET, 0);
	genl_put_u32(&msg, OCM_A_UID, 0);
	if (bytes != NO_CAP)
		genl_put_u64(&msg, OCM_A_LIMIT, bytes);
	must(!genl_call(&msg)->error);
}

FIXTURE(pool) {
};

FIXTURE_SETUP(pool)
{
}

FIXTURE_TEARDOWN_PARENT(pool)
{
	donor_freeze(1, false);
	set_cap(NO_CAP);
	disks_remove();
	EXPECT_TRUE(node_settles());
}

static bool each_donor_was_asked_for(uint64_t bytes)
{
	for (int node = 1; node <= DONORS; node++)
		if (borrowed(node) < bytes)
			return false;
	return true;
}

/* One request at a time would stop at the first that goes to the frozen donor. */
TEST_F(pool, a_slow_donor_holds_up_neither_the_others_nor_a_kill)
{
	pid_t pid;

	donor_freeze(1, true);
	pid = spawn(region_create(device_open(), 12 * MiB, 1, -1));
	ASSERT_TRUE(eventually(each_donor_was_asked_for(2 * STRIPE)));
	ASSERT_LE(borrowed(1), 3 * STRIPE);
	kill(pid, SIGKILL);
	ASSERT_EQ(128 + SIGKILL, wait_child(pid));
	ASSERT_EQ(OCM_NODE_UP, node_number(1, OCM_A_STATE));

	donor_freeze(1, false);
	ASSERT_TRUE(pool_settles());
}

TEST_F(pool, a_reservation_asks_all_donors_at_once)
{
	struct region r = region_thin(16 * UNIT, 1);
	pid_t pid;

	donor_freeze(1, true);
	pid = spawn(_exit(region_range(r.fd, OCM_IOC_RESERVE, PAGE, 12 * UNIT)));
	ASSERT_TRUE(eventually(each_donor_was_asked_for(2 * UNIT)));
	donor_freeze(1, false);
	/* A store races with the reservation of its piece. */
	pattern_fill(r.p, 3 * UNIT, PAGE, 1);
	ASSERT_EQ(0, wait_child(pid));
	ASSERT_EQ(13 * UNIT, region_query(r.fd).out_placed);
	ASSERT_TRUE(eventually(all_borrowed() == 13 * UNIT));
	ASSERT_TRUE(donors_hold(&r, 3 * UNIT, PAGE, 1));

	/* Every page of the range is reserved, and keeps its piece. */
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_UNRESERVE, 0, 6 * UNIT - PAGE));
	ASSERT_EQ(8 * UNIT, region_query(r.fd).out_placed);
}

TEST_F(pool, refused_copies_go_to_other_donors)
{
	const size_t length = 12 * MiB;
	int fd = device_open();
	uint64_t held;
	pid_t pid;

	donor_freeze(1, true);
	pid = spawn(_exit(region_create(fd, length, 2, -1)));
	ASSERT_TRUE(eventually(each_donor_was_asked_for(2 * STRIPE)));
	/* The creator goes on by the offers that it has read. */
	ASSERT_TRUE(eventually((held = borrowed(2)) == node_counter(2, "lent")));
	donor_lend(2, held);
	donor_freeze(1, false);
	EXPECT_EQ(0, wait_child(pid));

	EXPECT_TRUE(eventually(all_borrowed() == 2 * length && borrowed(2) == held));
	EXPECT_LE(borrowed(1), length);
	EXPECT_LE(borrowed(3), length);
	donor_lend(2, OFFER);
}

/* Whether a burst of stores to new pieces leaves @r, and nothing else, with spare memory. */
static bool earn_spares(const struct region *r, size_t pieces)
{
	must(!region_range(r->fd, OCM_IOC_UNRESERVE, 0, r->length));
	must(eventually(!all_borrowed()));
	for (size_t i = 0; i < pieces; i++)
		pattern_fill(r->p, i * UNIT, PAGE, 1);
	must(all_borrowed() <= (pieces + MAX_SPARES) * UNIT);
	return all_borrowed() > pieces * UNIT;
}

/* A spare is charged already, so it alone can serve a store once the cap is 0. */
static bool store_finds_a_spare(const struct region *r, size_t pieces)
{
	bool found = earn_spares(r, pieces);

	set_cap(0);
	found = found && !try_store(r->p + pieces * UNIT, pattern_word(pieces * UNIT, 2));
	set_cap(NO_CAP);
	return found;
}

/* Spares last a second, so on a busy machine they can be gone before we look. */
TEST_F(pool, a_quick_writer_finds_memory_ready_and_the_rest_goes_back)
{
	struct region r = region_thin(POOL, 1);

	ASSERT_TRUE(eventually(store_finds_a_spare(&r, 12)));
	ASSERT_EQ(13 * UNIT, region_query(r.fd).out_placed);
	ASSERT_TRUE(eventually(all_borrowed() == 13 * UNIT));
	ASSERT_TRUE(donors_hold(&r, 11 * UNIT, PAGE, 1));
	region_evict(&r);
	ASSERT_TRUE(pattern_ok(r.p, 12 * UNIT, 8, 2));
}

static bool disk_earns_spares(const struct disk *d)
{
	must(!disk_discard(d, 0, d->length) && eventually(!all_borrowed()));
	for (size_t at = 0; at < d->length; at += UNIT)
		must(!disk_write(d, at, PAGE, 1));
	return all_borrowed() > d->length;
}

TEST_F(pool, swap_borrows_ahead_too)
{
	struct disk d = disk_new(12 * UNIT, 1, false);

	ASSERT_TRUE(eventually(disk_earns_spares(&d)));
	ASSERT_TRUE(eventually(all_borrowed() == d.length));
	for (size_t at = 0; at < d.length; at += UNIT)
		ASSERT_EQ(0, disk_check(&d, at, PAGE, 1));
}

TEST_F(pool, spares_make_no_allocation_fail)
{
	struct region r = region_thin(POOL, 1);
	int fd = device_open();

	ASSERT_TRUE(eventually(earn_spares(&r, 12)));
	set_cap(14 * UNIT);
	ASSERT_EQ(0, region_create(fd, 2 * UNIT, 1, -1));
	ASSERT_EQ(SIGBUS, try_store(r.p + 12 * UNIT, 1));
	close(fd);
	set_cap(NO_CAP);

	ASSERT_TRUE(eventually(earn_spares(&r, 12)));
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_RESERVE, 0, POOL));
	ASSERT_TRUE(eventually(all_borrowed() == POOL));
}

TEST_F(pool, a_quick_writer_gets_all_of_its_cap_and_no_more)
{
	struct region r = region_thin(POOL, 1);
	const size_t cap = 24 * UNIT;

	set_cap(cap);
	for (size_t at = 0; at < cap; at += UNIT) {
		ASSERT_EQ(0, try_store(r.p + at, 1));
		ASSERT_LE(genl_number(genl_ask(OCM_CMD_CAP_GET, NLM_F_DUMP)->msgs, OCM_A_USED), cap);
	}
	ASSERT_EQ(SIGBUS, try_store(r.p + cap, 1));
	ASSERT_TRUE(eventually(all_borrowed() == cap));
}

static void prepare(void)
{
	require_donors(DONORS);
	require_power();
	/* A frozen donor must pass for a slow one. */
	donors_up("--lend %zu --suspicion 60 --timeout 120 --lease 240", OFFER);
	for (int node = 1; node <= DONORS; node++)
		must(!node_probe(node));
}

TEST_MAIN(prepare())

// SPDX-License-Identifier: GPL-2.0-only
/* Dense memory gets huge folios, and sparse or scattered use does not pay for them. */
#include <sys/resource.h>

#include "../lib/harness.h"
#include "../lib/huge.h"
#include "../lib/thin.h"

#define LENGTH	(32 * MiB)	/* the least that has wide stripes */
#define USED	(4 * HUGE)

FIXTURE(huge) {
	struct region r;
};

FIXTURE_VARIANT(huge) {
	bool thin;
};

FIXTURE_VARIANT_ADD(huge, reserved) {};
FIXTURE_VARIANT_ADD(huge, thin) { .thin = true };

FIXTURE_SETUP(huge)
{
	self->r = variant->thin ? region_thin(LENGTH, 0) : region_new(LENGTH);
}

FIXTURE_TEARDOWN_PARENT(huge)
{
	EXPECT_TRUE(node_settles());
}

static long minor_faults(void)
{
	struct rusage usage;

	must(!getrusage(RUSAGE_SELF, &usage));
	return usage.ru_minflt;
}

static size_t written_by_sync(const struct region *r)
{
	uint64_t before = region_query(r->fd).out_written;

	must(!msync(r->p, r->length, MS_SYNC));
	return region_query(r->fd).out_written - before;
}

TEST_F(huge, a_dense_fill_takes_one_fault_for_each)
{
	const size_t others = pmd_mapped();
	struct region *r = &self->r;
	long faults;

	pattern_fill(r->p, 0, USED, 1);
	EXPECT_EQ(USED - HUGE, pmd_mapped() - others);
	EXPECT_EQ(USED, region_query(r->fd).out_resident);
	EXPECT_EQ(USED, written_by_sync(r));

	faults = minor_faults();
	pattern_fill(r->p, HUGE, USED - HUGE, 2);
	EXPECT_LE(minor_faults() - faults, 16);
	EXPECT_EQ(USED - HUGE, written_by_sync(r));

	region_evict(r);
	EXPECT_TRUE(pattern_ok(r->p, 0, HUGE, 1));
	EXPECT_TRUE(pattern_ok(r->p, HUGE, USED - HUGE, 2));
	EXPECT_GE(pmd_mapped() - others, USED - HUGE);
}

TEST_F(huge, sparse_and_random_use_do_not_grow)
{
	struct region *r = &self->r;
	uint64_t random = 1;

	for (size_t at = 0; at < LENGTH; at += HUGE)
		pattern_fill(r->p, at, 8, 1);
	EXPECT_EQ(LENGTH / HUGE * PAGE, region_query(r->fd).out_resident);
	for (int i = 0; i < 256; i++)
		pattern_fill(r->p, random_below(&random, LENGTH / PAGE) * PAGE, 8, 1);
	EXPECT_LE(region_query(r->fd).out_resident, 300 * PAGE);
}

TEST_F(huge, scattered_stores_settle_at_a_page_each)
{
	const size_t stores = 64, pages = USED / PAGE;
	struct region *r = &self->r;
	size_t written = 0;
	uint64_t random = 1, read;

	pattern_fill(r->p, 0, USED, 1);
	written_by_sync(r);
	read = region_query(r->fd).out_read;
	for (int round = 0; round < 4; round++) {
		for (size_t i = 0; i < stores; i++)
			pattern_fill(r->p, random_below(&random, pages) * PAGE, 8, 1);
		written = written_by_sync(r);
	}
	EXPECT_LE(written, 2 * stores * PAGE);
	EXPECT_TRUE(pattern_ok(r->p, 0, USED, 1));
	EXPECT_EQ(read, region_query(r->fd).out_read);
}

TEST_F(huge, locked_mappings_and_those_advised_against_it_get_none)
{
	const size_t others = pmd_mapped();
	struct region *r = &self->r;

	ASSERT_EQ(0, madvise(r->p, 2 * HUGE, MADV_NOHUGEPAGE));
	ASSERT_EQ(0, mlock2(r->p + 2 * HUGE, 2 * HUGE, MLOCK_ONFAULT));
	pattern_fill(r->p, 0, USED, 1);
	EXPECT_EQ(others, pmd_mapped());
	ASSERT_EQ(0, munlock(r->p, USED));
	ASSERT_EQ(0, region_range(r->fd, OCM_IOC_EVICT, HUGE, PAGE));
	EXPECT_GE(region_query(r->fd).out_resident, USED - 64 * KiB);
}

TEST(zeros_in_a_huge_folio_take_no_memory_on_donors)
{
	struct region r = region_thin(LENGTH, 0);

	pattern_fill(r.p, 0, HUGE + PAGE, 1);
	pattern_fill(r.p, HUGE + 100 * PAGE, PAGE, 2);
	EXPECT_EQ(2 * HUGE, region_query(r.fd).out_resident);
	EXPECT_EQ(HUGE + 2 * PAGE, written_by_sync(&r));

	for (size_t page = 0; page < 100; page += 2)
		pattern_fill(r.p, HUGE + page * PAGE, PAGE, 3);
	EXPECT_EQ(51 * PAGE, written_by_sync(&r));
	region_evict(&r);
	for (size_t page = 0; page < 100; page++)
		ASSERT_TRUE(pattern_ok(r.p, HUGE + page * PAGE, PAGE, page % 2 ? 0 : 3));
	EXPECT_TRUE(pattern_ok(r.p, HUGE + 100 * PAGE, PAGE, 2));
}

TEST(a_snapshot_does_not_see_later_stores_to_a_huge_folio)
{
	struct region r = region_new(LENGTH), copy;

	pattern_fill(r.p, 0, 2 * HUGE, 1);
	copy = region_snapshot(&r);
	pattern_fill(r.p, HUGE, HUGE, 2);
	EXPECT_TRUE(donors_hold(&r, HUGE, HUGE, 2));
	EXPECT_TRUE(donors_hold(&copy, 0, 2 * HUGE, 1));
}

TEST_MAIN(require_huge_pmd(); pool_default())

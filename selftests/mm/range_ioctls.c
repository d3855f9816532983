// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls on a range of a region: DISCARD, PREFETCH, FLUSH and EVICT. */
#include "../lib/harness.h"

#define LENGTH	(128 * PAGE)
/* Both edges are inside what would be a large folio. */
#define START	(37 * PAGE)
#define END	(91 * PAGE)

FIXTURE(range) {
	struct region r;
};

FIXTURE_SETUP(range)
{
	self->r = region_new_remote(LENGTH, 1);
}

FIXTURE_TEARDOWN_PARENT(range)
{
	EXPECT_TRUE(node_settles());
}

static void apply(const struct region *r, unsigned long request)
{
	must(!region_range(r->fd, request, START, END - START));
}

static bool holds(const struct region *r, unsigned int outside, unsigned int inside)
{
	return pattern_ok(r->p, 0, START, outside) &&
	       pattern_ok(r->p, START, END - START, inside) &&
	       pattern_ok(r->p, END, LENGTH - END, outside);
}

static bool keeps(const struct region *r, unsigned int outside, unsigned int inside)
{
	if (!holds(r, outside, inside))
		return false;
	region_evict(r);
	return holds(r, outside, inside);
}

TEST_F(range, discard_of_remote_pages_needs_no_reading)
{
	apply(&self->r, OCM_IOC_DISCARD);
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, MADV_RANDOM));
	EXPECT_TRUE(pattern_ok(self->r.p, START, END - START, 0));
	EXPECT_EQ(0, region_query(self->r.fd).out_read);
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, MADV_NORMAL));
	EXPECT_TRUE(keeps(&self->r, 1, 0));
}

TEST_F(range, discard_of_clean_pages)
{
	ASSERT_TRUE(holds(&self->r, 1, 1));
	apply(&self->r, OCM_IOC_DISCARD);
	EXPECT_TRUE(keeps(&self->r, 1, 0));
}

TEST_F(range, discard_of_dirty_pages_spares_their_neighbours)
{
	pattern_fill(self->r.p, 0, LENGTH, 2);
	apply(&self->r, OCM_IOC_DISCARD);
	EXPECT_TRUE(keeps(&self->r, 2, 0));
}

TEST_F(range, discard_of_locked_pages)
{
	ASSERT_EQ(0, mlock(self->r.p, LENGTH));
	pattern_fill(self->r.p, 0, LENGTH, 2);
	apply(&self->r, OCM_IOC_DISCARD);
	EXPECT_TRUE(holds(&self->r, 2, 0));
	ASSERT_EQ(0, munlock(self->r.p, LENGTH));
	EXPECT_TRUE(keeps(&self->r, 2, 0));
}

TEST_F(range, discard_overtakes_a_prefetch)
{
	ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_PREFETCH, 0, LENGTH));
	apply(&self->r, OCM_IOC_DISCARD);
	EXPECT_TRUE(keeps(&self->r, 1, 0));
}

TEST_F(range, discard_races_with_stores_beside_it)
{
	const struct region *r = &self->r;
	pid_t discarder = spawn(for (;;) {
		pattern_fill(r->p, START, END - START, 99);
		apply(r, OCM_IOC_DISCARD);
		must(pattern_ok(r->p, START, END - START, 0));
	});

	for (unsigned int seed = 2; seed < scaled(10, 5); seed++) {
		pattern_fill(r->p, 0, START, seed);
		pattern_fill(r->p, END, LENGTH - END, seed);
		ASSERT_EQ(0, region_range(r->fd, OCM_IOC_EVICT, 0, LENGTH));
		ASSERT_TRUE(pattern_ok(r->p, 0, START, seed));
		ASSERT_TRUE(pattern_ok(r->p, END, LENGTH - END, seed));
	}
	kill(discarder, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, wait_child(discarder));
}

TEST_F(range, a_discarded_range_keeps_its_reservation_and_no_old_bytes)
{
	uint64_t borrowed = status_number(OCM_A_BORROWED);

	apply(&self->r, OCM_IOC_DISCARD);
	EXPECT_EQ(borrowed, status_number(OCM_A_BORROWED));
	pattern_fill(self->r.p, START + PAGE, 8, 2);
	EXPECT_TRUE(donors_hold(&self->r, START + PAGE, 8, 2));
	EXPECT_TRUE(pattern_ok(self->r.p, START, PAGE, 0));
	EXPECT_TRUE(pattern_ok(self->r.p, START + PAGE + 8, END - START - PAGE - 8, 0));
}

TEST_F(range, discard_may_end_with_a_partial_page)
{
	struct region r = region_new_remote(2 * PAGE + 8, 1);

	EXPECT_TRUE(donors_hold(&r, 0, r.length, 1));
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_DISCARD, PAGE, PAGE + 8));
	EXPECT_TRUE(donors_hold(&r, 0, PAGE, 1));
	EXPECT_TRUE(pattern_ok(r.p, PAGE, 2 * PAGE, 0));
}

TEST_F(range, prefetch_reads_every_page_that_it_touches)
{
	const uint64_t faults = region_query(self->r.fd).out_faults;
	struct ocm_ioc_query info;

	ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_PREFETCH, START + 1, END - START - PAGE));
	EXPECT_TRUE(eventually(region_query(self->r.fd).out_prefetched >= END - START));
	info = region_query(self->r.fd);
	EXPECT_EQ(END - START, info.out_read);
	EXPECT_EQ(END - START, info.out_prefetched);
	EXPECT_EQ(faults, info.out_faults);
	EXPECT_TRUE(holds(&self->r, 1, 1));
}

TEST_F(range, prefetch_leaves_dirty_pages_alone)
{
	pattern_fill(self->r.p, START, END - START, 2);
	ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_PREFETCH, 0, LENGTH));
	EXPECT_TRUE(keeps(&self->r, 1, 2));
}

TEST_F(range, flush_writes_and_keeps)
{
	pattern_fill(self->r.p, START, END - START, 2);
	ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_FLUSH, START + 1, END - START - PAGE));
	EXPECT_EQ(0, region_query(self->r.fd).out_dirty);
	/* A folio is written whole, and those at the ends may reach beyond the stores. */
	EXPECT_GE(region_query(self->r.fd).out_written, LENGTH + END - START);
	EXPECT_LT(region_query(self->r.fd).out_written, LENGTH + END - START + 128 * KiB);
	EXPECT_GE(region_query(self->r.fd).out_resident, END - START);
	EXPECT_TRUE(keeps(&self->r, 1, 2));
}

TEST_F(range, evict_frees_its_range_and_loses_nothing_beside_it)
{
	unsigned char local[LENGTH / PAGE];

	pattern_fill(self->r.p, 0, LENGTH, 2);
	apply(&self->r, OCM_IOC_EVICT);
	ASSERT_EQ(0, mincore(self->r.p, LENGTH, local));
	for (size_t page = START / PAGE; page < END / PAGE; page++) {
		ASSERT_EQ(0, local[page] & 1)
			TH_LOG("page %zu", page);
	}
	EXPECT_EQ(1, local[0] & local[LENGTH / PAGE - 1] & 1);
	EXPECT_TRUE(keeps(&self->r, 2, 2));
}

TEST_MAIN(pool_default())

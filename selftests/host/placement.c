// SPDX-License-Identifier: GPL-2.0-only
/* The rule that picks a donor for each copy. */
#include <kselftest_harness.h>

#include "../../kmod/store/placement.h"
#include "../lib/util.h"

#define EXTENT		(512 * KiB)
#define MAX_DONORS	12
#define NO_CAP		UINT64_MAX

struct pool {
	unsigned int count;
	struct ocm_candidate donor[MAX_DONORS];
};

static void add(struct pool *pool, uint64_t domain, uint64_t free, uint64_t allowance)
{
	struct ocm_candidate *donor = &pool->donor[pool->count++];

	*donor = (struct ocm_candidate){ donor, domain, free, allowance, 0 };
}

static uint64_t room(const struct ocm_candidate *donor)
{
	return donor->free < donor->allowance ? donor->free : donor->allowance;
}

static int check(const struct pool *pool, uint64_t length, unsigned int copies)
{
	return ocm_placement_check(pool->donor, pool->count, length, copies);
}

/* Places the copies of one extent. Returns 0 or an error. */
static int place(struct pool *pool, unsigned int copies)
{
	struct ocm_neighbour placed[3] = {};

	for (unsigned int i = 0; i < copies; i++) {
		int index = ocm_placement_pick(pool->donor, pool->count, EXTENT, placed, i);
		struct ocm_candidate *donor;

		if (index < 0)
			return index;
		must(index < (int)pool->count);
		donor = &pool->donor[index];
		donor->planned += EXTENT;
		must(donor->planned <= room(donor));
		for (unsigned int j = 0; j < i; j++)
			must(placed[j].domain != donor->domain);
		placed[i] = (struct ocm_neighbour){ donor->node, donor->domain };
	}
	return 0;
}

TEST(each_shortage_has_its_error)
{
	struct pool pool = {};

	ASSERT_EQ(-ENOSPC, check(&pool, EXTENT, 1));
	ASSERT_EQ(-ENOSPC, place(&pool, 1));

	add(&pool, 1, 2 * EXTENT, NO_CAP);
	add(&pool, 1, 2 * EXTENT, EXTENT);
	ASSERT_EQ(0, check(&pool, 3 * EXTENT, 1));
	ASSERT_EQ(-EDQUOT, check(&pool, 3 * EXTENT + 4096, 1));
	ASSERT_EQ(-ENOMEM, check(&pool, 4 * EXTENT + 4096, 1));
	ASSERT_EQ(-ENOSPC, check(&pool, EXTENT, 2));

	for (int i = 0; i < 3; i++)
		ASSERT_EQ(0, place(&pool, 1));
	ASSERT_EQ(-EDQUOT, place(&pool, 1));
	pool.donor[1].allowance = NO_CAP;
	ASSERT_EQ(0, place(&pool, 1));
	ASSERT_EQ(-ENOMEM, place(&pool, 1));
}

TEST(a_large_domain_does_not_make_up_for_a_small_one)
{
	struct pool pool = {};

	add(&pool, 1, 100 * EXTENT, NO_CAP);
	add(&pool, 2, EXTENT, NO_CAP);
	ASSERT_EQ(0, check(&pool, EXTENT, 2));
	ASSERT_EQ(-ENOMEM, check(&pool, 2 * EXTENT, 2));
}

TEST(wild_claims_do_not_overflow)
{
	struct pool pool = {};

	for (int i = 0; i < 4; i++)
		add(&pool, 1 + i / 2, 1ULL << 63, NO_CAP);
	ASSERT_EQ(0, check(&pool, 1ULL << 46, 2));
	ASSERT_EQ(0, place(&pool, 2));
}

TEST(domain_zero_excludes_only_the_node)
{
	struct pool pool = {};
	struct ocm_neighbour avoid = { &pool.donor[0], 0 };

	add(&pool, 1, 9 * EXTENT, NO_CAP);
	add(&pool, 1, EXTENT, NO_CAP);
	ASSERT_EQ(1, ocm_placement_pick(pool.donor, 2, EXTENT, &avoid, 1));
	avoid.domain = 1;
	ASSERT_EQ(-ENOSPC, ocm_placement_pick(pool.donor, 2, EXTENT, &avoid, 1));
}

TEST(shares_follow_free_capacity)
{
	uint64_t rng = test_seed();

	for (int round = 0; round < 2000; round++) {
		uint64_t all = 0, extents;
		struct pool pool = {};

		for (int n = 1 + random_below(&rng, MAX_DONORS); n; n--) {
			add(&pool, n, (1 + random_below(&rng, 200)) * EXTENT, NO_CAP);
			all += pool.donor[pool.count - 1].free / EXTENT;
		}
		must(all);
		extents = 1 + random_below(&rng, all);
		for (uint64_t i = 0; i < extents; i++)
			ASSERT_EQ(0, place(&pool, 1));

		/* The rule gives nobody less than its share, rounded down; allow one for ties. */
		for (unsigned int i = 0; i < pool.count; i++)
			ASSERT_GE(pool.donor[i].planned / EXTENT + 1,
				  pool.donor[i].free / EXTENT * extents / all);
	}
}

/* The most that the check admits can be placed, and one extent more cannot. */
TEST(picks_and_the_check_agree)
{
	uint64_t rng = test_seed(), placed = 0;

	for (int round = 0; round < 20000; round++) {
		unsigned int copies = 1 + random_below(&rng, 3), most = 0, extents = 0;
		struct pool pool = {};
		uint64_t domain = 1;

		/* The donors of a domain must be next to each other. */
		for (int n = 1 + random_below(&rng, 6); n; n--)
			add(&pool, domain += round % 2 || random_below(&rng, 2),
			    random_below(&rng, 50) * EXTENT,
			    random_below(&rng, 4) ? NO_CAP : random_below(&rng, 50) * EXTENT);
		while (!check(&pool, (most + 1) * EXTENT, copies))
			most++;
		while (!place(&pool, copies))
			extents++;

		ASSERT_EQ(most, extents) {
			TH_LOG("%u copies", copies);
			for (unsigned int i = 0; i < pool.count; i++)
				TH_LOG("domain %llu: room for %ju, given %llu", pool.donor[i].domain,
				       room(&pool.donor[i]) / EXTENT, pool.donor[i].planned / EXTENT);
		}
		placed += extents;
	}
	ASSERT_GT(placed, 0);
}

TEST_HARNESS_MAIN

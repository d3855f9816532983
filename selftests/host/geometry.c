// SPDX-License-Identifier: GPL-2.0-only
/* Every page of a store has a place of its own, and the extents have no other. */
#include <linux/oncilla.h>

#include <kselftest_harness.h>

#include "../../kmod/cluster/wire/wire.h"
#include "../../kmod/cluster/wire/geometry.h"
#include "../lib/util.h"

#define BLOCK	((uint64_t)OCM_WIRE_BLOCK)

/* Walks the stripes in order: each must start where its extent's last one ended. */
static void check_stripes(struct ocm_geometry geo, uint64_t length, uint64_t stripe)
{
	uint32_t *filled = calloc(geo.nr_extents, sizeof(*filled));

	must(filled);
	for (uint64_t at = 0; at < length; at += stripe) {
		uint32_t size = length - at < stripe ? length - at : stripe, first, last;
		uint32_t index = ocm_geometry_find(&geo, at, &first);

		if (index >= geo.nr_extents || first != filled[index] ||
		    ocm_geometry_find(&geo, at + size - 1, &last) != index || last != first + size - 1)
			die("length %ju: the stripe at %ju is misplaced", length, at);
		filled[index] += size;
	}
	for (uint32_t i = 0; i < geo.nr_extents; i++)
		if (!filled[i] || filled[i] != ocm_geometry_extent_length(&geo, i) ||
		    filled[i] % BLOCK || filled[i] > 1U << OCM_WIRE_EXTENT_SHIFT)
			die("length %ju: extent %u holds %u bytes of %u", length, i, filled[i],
			    ocm_geometry_extent_length(&geo, i));
	free(filled);
}

static void check_tiling(uint64_t length)
{
	struct ocm_geometry geo;

	ocm_geometry_init(&geo, length);
	check_stripes(geo, length, OCM_STRIPE);
	ocm_geometry_init_private(&geo, length);
	check_stripes(geo, length, length < 32 * MiB ? OCM_STRIPE : 2 * MiB);
}

TEST(every_small_length_tiles)
{
	for (uint64_t length = BLOCK; length <= 80 * MiB; length += BLOCK)
		check_tiling(length);
}

TEST(lengths_around_powers_of_two_tile)
{
	for (int shift = 22; shift <= 36; shift++) {
		for (int stripes = -5; stripes <= 5; stripes++) {
			uint64_t length = (1ULL << shift) + stripes * (int64_t)OCM_STRIPE;

			check_tiling(length - BLOCK);
			check_tiling(length);
			check_tiling(length + BLOCK);
		}
	}
}

TEST(random_lengths_tile)
{
	uint64_t rng = test_seed();

	for (int round = 0; round < 2000; round++)
		check_tiling((1 + random_below(&rng, 1ULL << (10 + random_below(&rng, 15)))) * BLOCK);
}

TEST(the_largest_store_does_not_overflow)
{
	for (uint64_t length = OCM_MAX_LENGTH - BLOCK; length <= OCM_MAX_LENGTH; length += BLOCK) {
		struct ocm_geometry geo;
		uint64_t sum = 0;
		uint32_t within;

		ocm_geometry_init(&geo, length);
		for (uint32_t i = 0; i < geo.nr_extents; i++)
			sum += ocm_geometry_extent_length(&geo, i);
		ASSERT_EQ(length, sum);
		ASSERT_EQ(geo.nr_extents - 1, ocm_geometry_find(&geo, length - 1, &within));
		ASSERT_EQ(ocm_geometry_extent_length(&geo, geo.nr_extents - 1) - 1, within);
	}
}

TEST(neighbouring_stripes_are_in_different_extents)
{
	uint64_t rng = test_seed();

	for (int round = 0; round < 100000; round++) {
		uint64_t stripes = 2 + random_below(&rng, 1ULL << random_below(&rng, 27));
		uint64_t at = random_below(&rng, stripes - 1) * OCM_STRIPE;
		struct ocm_geometry geo;
		uint32_t within;

		ocm_geometry_init(&geo, stripes * OCM_STRIPE);
		ASSERT_NE(ocm_geometry_find(&geo, at, &within),
			  ocm_geometry_find(&geo, at + OCM_STRIPE, &within));
		if (geo.extent_shift < OCM_EXTENT_SHIFT_MAX)
			ASSERT_LE(geo.nr_extents, OCM_FEW_EXTENTS);
	}
}

TEST_HARNESS_MAIN

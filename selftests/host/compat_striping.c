// SPDX-License-Identifier: GPL-2.0-only
/* Where the nodes of the release look for a byte of a named region. See compat.h. */
#include "../../kmod/cluster/wire/geometry.h"
#include "compat.h"

static struct ocm_geometry geometry_of(uint64_t size)
{
	struct ocm_geometry geo;

	ocm_geometry_init(&geo, ocm_named_length(size));
	return geo;
}

TEST(extents)
{
	static const struct {
		uint64_t size, rounded;
		uint32_t nr_extents, first_length, last_band[4];
	} rows[] = {
		{ 0, 0x10000, 1, 0x10000, { 0x10000 } },
		{ 0x1, 0x10000, 1, 0x10000, { 0x10000 } },
		{ 0x10000, 0x10000, 1, 0x10000, { 0x10000 } },
		{ 0x10001, 0x20000, 1, 0x20000, { 0x20000 } },
		{ 0x80000, 0x80000, 1, 0x80000, { 0x80000 } },
		{ 0x80001, 0x90000, 2, 0x80000, { 0x80000, 0x10000 } },
		{ 0x181003, 0x190000, 4, 0x80000, { 0x80000, 0x80000, 0x80000, 0x10000 } },
		{ 0x200000, 0x200000, 4, 0x80000, { 0x80000, 0x80000, 0x80000, 0x80000 } },
		{ 0x200001, 0x210000, 5, 0x80000, { 0x10000 } },
		{ 0x601003, 0x610000, 13, 0x80000, { 0x10000 } },
		{ 0x2000000, 0x2000000, 64, 0x80000, { 0x80000, 0x80000, 0x80000, 0x80000 } },
		{ 0x2000001, 0x2010000, 33, 0x100000, { 0x10000 } },
		{ 0x2500001, 0x2510000, 39, 0x100000, { 0x80000, 0x80000, 0x10000 } },
		{ 0x4000000, 0x4000000, 64, 0x100000, { 0x100000, 0x100000, 0x100000, 0x100000 } },
		{ 0x4000001, 0x4010000, 33, 0x200000, { 0x10000 } },
		{ 0x8000001, 0x8010000, 33, 0x400000, { 0x10000 } },
		{ 0x10000001, 0x10010000, 33, 0x800000, { 0x10000 } },
		{ 0x20000001, 0x20010000, 33, 0x1000000, { 0x10000 } },
		{ 0x40000001, 0x40010000, 33, 0x2000000, { 0x10000 } },
		{ 0x80000000, 0x80000000, 64, 0x2000000, { 0x2000000, 0x2000000, 0x2000000, 0x2000000 } },
		{ 0x80000001, 0x80010000, 33, 0x4000000, { 0x10000 } },
		{ 0x100000001, 0x100010000, 65, 0x4000000, { 0x10000 } },
		{ 0x140303039, 0x140310000, 84, 0x4000000, { 0x100000, 0x100000, 0x90000, 0x80000 } },
		{ 0x400000000000, 0x400000000000, 1048576, 0x4000000,
		  { 0x4000000, 0x4000000, 0x4000000, 0x4000000 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct ocm_geometry geo = geometry_of(rows[i].size);
		uint32_t last_band = (rows[i].nr_extents - 1) / 4 * 4;

		EXPECT_EQ(rows[i].rounded, geo.length);
		ASSERT_EQ(rows[i].nr_extents, geo.nr_extents)
			TH_LOG("size %#jx", rows[i].size);
		EXPECT_EQ(rows[i].first_length, ocm_geometry_extent_length(&geo, 0));
		for (uint32_t index = last_band; index < geo.nr_extents; index++)
			EXPECT_EQ(rows[i].last_band[index % 4], ocm_geometry_extent_length(&geo, index))
				TH_LOG("size %#jx, extent %u", rows[i].size, index);
	}
}

TEST(bytes)
{
	static const struct {
		uint64_t size, offset;
		uint32_t extent, within;
	} rows[] = {
		{ 0x601003, 0, 0, 0 },
		{ 0x601003, 0x7ffff, 0, 0x7ffff },
		{ 0x601003, 0x80000, 1, 0 },
		{ 0x601003, 0x180005, 3, 0x5 },
		{ 0x601003, 0x200000, 4, 0 },
		{ 0x601003, 0x500007, 10, 0x7 },
		{ 0x601003, 0x601002, 12, 0x1002 },
		{ 0x2500001, 0x80000, 1, 0 },
		{ 0x2500001, 0x1fffff, 3, 0x7ffff },
		{ 0x2500001, 0x200000, 0, 0x80000 },
		{ 0x2500001, 0x280009, 1, 0x80009 },
		{ 0x2500001, 0x400000, 4, 0 },
		{ 0x2500001, 0x2500000, 38, 0 },
		{ 0x40000001, 0x200000, 0, 0x80000 },
		{ 0x40000001, 0x7f80003, 3, 0x1f80003 },
		{ 0x40000001, 0x8000000, 4, 0 },
		{ 0x40000001, 0x40000000, 32, 0 },
		{ 0x140303039, 0xfffffff, 3, 0x3ffffff },
		{ 0x140303039, 0x10000000, 4, 0 },
		{ 0x140303039, 0x10010000b, 66, 0xb },
		{ 0x140303039, 0x140303038, 82, 0x83038 },
		{ 0x400000000000, 0x3fffffffffff, 1048575, 0x3ffffff },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct ocm_geometry geo = geometry_of(rows[i].size);
		uint32_t within, extent = ocm_geometry_find(&geo, rows[i].offset, &within);

		EXPECT_TRUE(extent == rows[i].extent && within == rows[i].within)
			TH_LOG("size %#jx: byte %#jx is at %#x of extent %u", rows[i].size,
			       rows[i].offset, within, extent);
	}
}

TEST_HARNESS_MAIN

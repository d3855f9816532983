// SPDX-License-Identifier: GPL-2.0-only
/* "ocmctl run --thin" takes memory only as it is written. */
#include <sys/resource.h>

#include "preload.h"

TEST(a_huge_block_costs_what_is_written)
{
	char *block = calloc(1, TOO_MUCH);

	EXPECT_TRUE(is_remote(block));
	EXPECT_EQ(0, own_counter(OCM_A_REMOTE));
	pattern_fill(block, TOO_MUCH - PAGE, PAGE, 1);
	EXPECT_TRUE(pattern_ok(block, TOO_MUCH / 2, PAGE, 0));
	push_out(block + TOO_MUCH - PAGE, PAGE);
	EXPECT_EQ(0, wait_child(spawn(must(pattern_ok(block, TOO_MUCH - PAGE, PAGE, 1)))));
	EXPECT_GT(own_counter(OCM_A_REMOTE), 0);
	EXPECT_LE(own_counter(OCM_A_REMOTE), OCM_THIN_UNIT);
	free(block);
	EXPECT_TRUE(eventually(!own_counter(OCM_A_REMOTE)));
}

TEST(arrays_of_a_power_of_two_do_not_share_cache_sets)
{
	const size_t size = 64 * MiB;
	char *a = malloc(size), *b = malloc(size), *c = malloc(size);

	ASSERT_TRUE(is_remote(a) && is_remote(b) && is_remote(c));
	EXPECT_NE(0, ((uintptr_t)a - (uintptr_t)b) % size);
	EXPECT_NE(0, ((uintptr_t)b - (uintptr_t)c) % size);
	EXPECT_NE(0, ((uintptr_t)c - (uintptr_t)a) % size);
	free(a);
	free(b);
	free(c);
}

TEST(many_blocks_need_no_descriptors_and_no_map_entries)
{
	static char *blocks[100000];
	const size_t count = scaled(ARRAY_SIZE(blocks), 5000);
	struct rlimit few = { 16, 16 };
	size_t entries;

	free(malloc(THRESHOLD));
	entries = map_entries();
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &few));
	for (size_t i = 0; i < count; i++) {
		blocks[i] = malloc(THRESHOLD);
		ASSERT_NE(NULL, blocks[i]);
	}
	EXPECT_LE(map_entries(), entries + 4);
	pattern_fill(blocks[0], 0, THRESHOLD, 1);
	pattern_fill(blocks[count - 2], 0, THRESHOLD, 2);
	for (size_t i = 1; i < count; i += 10) {
		free(blocks[i]);
		blocks[i] = NULL;
	}
	EXPECT_TRUE(is_remote(blocks[count - 2]));
	EXPECT_TRUE(pattern_ok(blocks[0], 0, THRESHOLD, 1));
	EXPECT_TRUE(pattern_ok(blocks[count - 2], 0, THRESHOLD, 2));
}

TEST_MAIN(preload(argv, THRESHOLD_OPTION, "--thin"))

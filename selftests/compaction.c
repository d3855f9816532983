// SPDX-License-Identifier: GPL-2.0-only
/* The kernel moves and drops local pages behind the module's back. */
#include "common/harness.h"

#define PAGES	512
#define LENGTH	(PAGES * PAGE)

static uint64_t frame_of(int pagemap, const char *p)
{
	uint64_t entry;

	must(pread(pagemap, &entry, sizeof(entry), (uintptr_t)p / PAGE * sizeof(entry)) > 0);
	return entry & ((1ULL << 55) - 1);
}

FIXTURE(moving) {
	struct region r;
};

FIXTURE_VARIANT(moving) {
	bool dirty;
	int advice;
};

FIXTURE_VARIANT_ADD(moving, clean_pages) { false, MADV_RANDOM };
FIXTURE_VARIANT_ADD(moving, dirty_pages) { true, MADV_RANDOM };
FIXTURE_VARIANT_ADD(moving, dirty_folios) { true, MADV_NORMAL };

FIXTURE_SETUP(moving)
{
	self->r = region_new_remote(LENGTH, 1);
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, variant->advice));
}

FIXTURE_TEARDOWN_PARENT(moving)
{
	EXPECT_TRUE(node_settles());
}

TEST_F(moving, compaction_moves_them_and_loses_nothing)
{
	const unsigned int seed = variant->dirty ? 2 : 1;
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	char *p = self->r.p, *filler = shared_memory(4 * LENGTH);
	uint64_t frames[PAGES];
	unsigned int moved = 0;

	/* Leave holes between the pages, for compaction to close. */
	for (size_t i = 0; i < PAGES; i++) {
		ASSERT_TRUE(pattern_ok(p, i * PAGE, PAGE, 1));
		if (variant->dirty)
			pattern_fill(p, i * PAGE, PAGE, seed);
		memset(filler + 4 * i * PAGE, 1, 4 * PAGE);
		frames[i] = frame_of(pagemap, p + i * PAGE);
	}
	munmap(filler, 4 * LENGTH);

	ASSERT_EQ(0, write_file("/proc/sys/vm/compact_memory", "1"));
	EXPECT_TRUE(pattern_ok(p, 0, LENGTH, seed));
	for (size_t i = 0; i < PAGES; i++)
		moved += frame_of(pagemap, p + i * PAGE) != frames[i];
	EXPECT_GT(moved, 0);
	EXPECT_EQ(LENGTH, region_query(self->r.fd).out_read);

	pattern_fill(p, 0, LENGTH / 2, 3);
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH / 2, 3));
	EXPECT_TRUE(donors_hold(&self->r, LENGTH / 2, LENGTH / 2, seed));
}

TEST_MAIN(require_disturb(); pool_default())

// SPDX-License-Identifier: GPL-2.0-only
/* The kernel moves and drops local pages behind the module's back. */
#include "../lib/harness.h"

#define PAGES	((size_t)256)
#define LENGTH	(PAGES * PAGE)
/* Compaction moves pages only between partly free blocks of 2 MiB, so use dozens. */
#define SPACING	64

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
	/* Half are always single pages: 6.1 compacts no others. */
	ASSERT_EQ(0, madvise(self->r.p, LENGTH / 2, MADV_RANDOM));
	ASSERT_EQ(0, madvise(self->r.p + LENGTH / 2, LENGTH / 2, variant->advice));
}

FIXTURE_TEARDOWN_PARENT(moving)
{
	EXPECT_TRUE(node_settles());
}

/* Brings the pages in with holes between them, for compaction to close. */
static void scatter(const struct region *r, unsigned int seed, bool dirty)
{
	char *filler = mmap(NULL, SPACING * LENGTH, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(filler != MAP_FAILED && !madvise(filler, SPACING * LENGTH, MADV_NOHUGEPAGE));
	for (size_t i = 0; i < SPACING * PAGES; i++) {
		filler[i * PAGE] = 1;
		if (i % SPACING)
			continue;
		must(pattern_ok(r->p, i / SPACING * PAGE, PAGE, seed));
		if (dirty)
			pattern_fill(r->p, i / SPACING * PAGE, PAGE, seed + 1);
	}
	munmap(filler, SPACING * LENGTH);
}

TEST_F(moving, compaction_moves_them_and_loses_nothing)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	unsigned int moved = 0, seed = 1;
	uint64_t frames[PAGES];
	char *p = self->r.p;

	/* Compaction leaves alone what happens to lie at the end of its zone. */
	for (int round = 0; !moved; round++) {
		ASSERT_LT(round, 20);
		region_evict(&self->r);
		scatter(&self->r, seed, variant->dirty);
		seed += variant->dirty;
		for (size_t i = 0; i < PAGES; i++)
			frames[i] = frame_of(pagemap, p + i * PAGE);

		ASSERT_EQ(0, write_file("/proc/sys/vm/compact_memory", "1"));
		ASSERT_TRUE(pattern_ok(p, 0, LENGTH, seed));
		ASSERT_EQ((round + 1) * LENGTH, region_query(self->r.fd).out_read);
		for (size_t i = 0; i < PAGES; i++)
			moved += frame_of(pagemap, p + i * PAGE) != frames[i];
	}

	TH_LOG("%u of %zu pages moved", moved, PAGES);
	pattern_fill(p, 0, LENGTH / 2, seed + 1);
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH / 2, seed + 1));
	EXPECT_TRUE(donors_hold(&self->r, LENGTH / 2, LENGTH / 2, seed));
}

TEST_MAIN(require_disturb(); pool_default())

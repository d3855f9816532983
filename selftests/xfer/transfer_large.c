// SPDX-License-Identifier: GPL-2.0-only
/*
 * Offsets and sizes that do not fit in 32 bits. Little is touched, but node 1
 * must have 5 GiB to lend, and this node as much address space to commit.
 */
#include <oncillamem.h>
#include <pthread.h>

#include "../lib/transfer.h"

#define GiB	((uint64_t)1 << 30)
#define SIZE	(4 * GiB + 8 * MiB + 5)
#define PIECE	(256 * KiB + 3)

/* Across each boundary, past it, and at the very end. */
static const uint64_t places[] = {
	0, 2 * GiB - 70001, 2 * GiB + MiB + 1, 4 * GiB - 70001, 4 * GiB + MiB + 1, SIZE - PIECE,
};

static void check_offsets(struct __test_metadata *_metadata, int fd)
{
	char *data = noise(2 * PIECE), *zeros = buffer(PIECE);
	char *p = ocm_map(fd);

	must(p);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		ASSERT_EQ(0, ocm_put(fd, places[i], data + i, PIECE, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		ASSERT_TRUE(holds(fd, places[i], data + i, PIECE));
		ASSERT_TRUE(same(p + places[i], data + i, PIECE));
	}
	/* Where truncated offsets would have led. */
	ASSERT_TRUE(holds(fd, MiB, zeros, PIECE));
	ASSERT_TRUE(holds(fd, 8 * MiB - PIECE, zeros, PIECE));

	ASSERT_EQ(0, ocm_copy_range(fd, places[3], fd, places[4], PIECE, NULL));
	ASSERT_TRUE(same(p + places[3], data + 4, PIECE));
	ASSERT_EQ(0, ocm_discard(fd, 4 * GiB + MiB, MiB));
	ASSERT_TRUE(holds(fd, places[4], zeros, PIECE));
	ASSERT_EQ(ERANGE, errno_of(ocm_put(fd, SIZE - 1, data, 2, NULL)));
}

TEST(original_api_past_2_and_4_gib)
{
	struct ocm_alloc_params params = { SIZE, SIZE, OCM_REMOTE_RDMA };
	const size_t count = ARRAY_SIZE(places);
	char *data = noise(2 * PIECE), *staging;
	ocm_alloc_t alloc;
	size_t len;

	alloc = ocm_alloc(&params);
	must(alloc);
	ASSERT_EQ(0, ocm_remote_sz(alloc, &len));
	ASSERT_EQ(SIZE, len);
	ASSERT_EQ(0, ocm_localbuf(alloc, (void **)&staging, &len));
	ASSERT_EQ(SIZE, len);

	for (size_t i = 0; i < count; i++) {
		struct ocm_params write = { places[i], places[i], 0, 0, PIECE, 1 };

		memcpy(staging + places[i], data + i, PIECE);
		ASSERT_EQ(0, ocm_copy_onesided(alloc, &write));
	}
	for (size_t i = 0; i < count; i++) {
		struct ocm_params read = { places[count - 1 - i], places[i], 0, 0, PIECE, 0 };

		ASSERT_EQ(0, ocm_copy_onesided(alloc, &read));
		ASSERT_TRUE(same(staging + read.src_offset, data + i, PIECE));
	}
}

/* @size bytes of address space that show the same @tile bytes over and over. */
static char *tiled(uint64_t size, size_t tile)
{
	char *base = mmap(NULL, size + tile, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("tile", 0);

	must(base != MAP_FAILED && !ftruncate(fd, tile));
	for (uint64_t at = 0; at < size; at += tile)
		must(mmap(base + at, tile, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) !=
		     MAP_FAILED);
	return base;
}

static volatile bool watching;
static int64_t most_pinned, most_kernel;

static int64_t kernel_bytes(void)
{
	return (read_number("/proc/meminfo", "SUnreclaim") +
		read_number("/proc/meminfo", "VmallocUsed")) * KiB;
}

static void *watch(void *unused)
{
	for (; watching; sleep_ms(50)) {
		int64_t pins = pages_pinned(), kernel = kernel_bytes();

		most_pinned = pins > most_pinned ? pins : most_pinned;
		most_kernel = kernel > most_kernel ? kernel : most_kernel;
	}
	return unused;
}

/* Most of the region was never written, so that the network has little to do. */
static void check_one_huge_transfer(struct __test_metadata *_metadata, int fd)
{
	const size_t tile = 16 * MiB, tail = SIZE - 4 * GiB;
	char *buf = tiled(4 * GiB + tile, tile), *data = noise(tail);
	int64_t pins, kernel;
	pthread_t watcher;

	must(mmap(buf + 4 * GiB, tile, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
	memset(buf, 1, tile);
	ASSERT_EQ(0, transfer(fd, PUT(4 * GiB, data, tail)));

	pins = pages_pinned();
	kernel = kernel_bytes();
	watching = true;
	ASSERT_EQ(0, pthread_create(&watcher, NULL, watch, NULL));
	ASSERT_EQ(0, transfer(fd, GET(0, buf, SIZE)));
	ASSERT_TRUE(same(buf, buffer(tile), tile));
	ASSERT_TRUE(same(buf + 4 * GiB, data, tail));
	ASSERT_EQ(0, transfer_async(fd, PUT(0, buf, 96 * MiB)));
	watching = false;
	ASSERT_EQ(0, pthread_join(watcher, NULL));

	TH_LOG("peak: %lld KiB pinned, %lld KiB more of kernel memory",
	       (long long)((most_pinned - pins) * PAGE / KiB), (long long)(most_kernel - kernel) >> 10);
	EXPECT_LE(most_pinned - pins, (int64_t)(32 * MiB / PAGE));
	/* A mere array of the buffer's pages would take 8 MiB. */
	EXPECT_LT(most_kernel - kernel, (int64_t)(4 * MiB));
	EXPECT_EQ(0, region_query(fd).out_resident);
}

/* One region serves both, since the donor takes long to clear it. */
TEST(transfers_past_4_gib_are_exact_and_take_bounded_memory)
{
	int fd;

	ASSERT_TRUE(nothing_borrowed() && eventually(!pool_lent()));
	fd = ocm_create(SIZE, NULL);
	ASSERT_LE(0, fd);
	check_one_huge_transfer(_metadata, fd);
	check_offsets(_metadata, fd);
}

TEST_MAIN(require_disturb(); require_nodes(2); pool_up("--lend 0"); node_up(1, "--lend 4400M"))

// SPDX-License-Identifier: GPL-2.0-only
/* Transfers move exactly the bytes asked for, and agree with mappings. */
#include <pthread.h>

#include "../lib/transfer.h"

#define SIZE	(scaled(3 * MiB, 768 * KiB) + 1234)

/* @model is what the region should hold. */
FIXTURE(xfer) {
	struct region r;
	char *model, *data;
	uint32_t handle;	/* of @data, or 0 */
	int (*run)(int fd, struct ocm_ioc_xfer xfer);
};

FIXTURE_VARIANT(xfer) {
	bool async, pinned;
};

FIXTURE_VARIANT_ADD(xfer, sync) {};
FIXTURE_VARIANT_ADD(xfer, async) { .async = true };
FIXTURE_VARIANT_ADD(xfer, pinned) { .pinned = true };

FIXTURE_SETUP(xfer)
{
	self->r = region_new(SIZE);
	self->model = buffer(SIZE);
	self->data = noise(SIZE);
	self->run = variant->async ? transfer_async : transfer;
	if (variant->pinned)
		ASSERT_EQ(0, pin(self->r.fd, self->data, SIZE, &self->handle));
}

FIXTURE_TEARDOWN(xfer)
{
	region_free(&self->r);
}

static void put(FIXTURE_DATA(xfer) *self, size_t offset, size_t from, size_t length)
{
	must(!self->run(self->r.fd, pinned(PUT(offset, self->data + from, length), self->handle)));
	memcpy(self->model + offset, self->data + from, length);
}

/* Gets to @to in the data, and checks the bytes on either side too. */
static bool get(FIXTURE_DATA(xfer) *self, size_t offset, size_t to, size_t length)
{
	size_t first = to < PAGE ? 0 : to - PAGE;
	size_t end = to + length + PAGE > SIZE ? SIZE : to + length + PAGE;
	char *wanted = copy_of(self->data + first, end - first);
	bool ok;

	memcpy(wanted + (to - first), self->model + offset, length);
	must(!self->run(self->r.fd, pinned(GET(offset, self->data + to, length), self->handle)));
	ok = same(self->data + first, wanted, end - first);
	munmap(wanted, end - first);
	return ok;
}

static void store(FIXTURE_DATA(xfer) *self, size_t offset, size_t from, size_t length)
{
	memcpy(self->r.p + offset, self->data + from, length);
	memcpy(self->model + offset, self->data + from, length);
}

/* By a get, by loads, and by both again once only the donors have the data. */
static bool matches_model(FIXTURE_DATA(xfer) *self)
{
	if (!holds(self->r.fd, 0, self->model, SIZE) || !same(self->r.p, self->model, SIZE))
		return false;
	region_evict(&self->r);
	return holds(self->r.fd, 0, self->model, SIZE) && same(self->r.p, self->model, SIZE);
}

TEST_F(xfer, odd_sizes_and_offsets)
{
	static const size_t lengths[] = { 1, 7, 63, 4095, 4096, 4097, 8191, 65537, 262147 };
	static const size_t skews[] = { 0, 1, 2049, 4095 };

	put(self, 0, 0, SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(skews); j++) {
			size_t offset = (i * 4 + j) * 2 * PAGE + skews[j];

			put(self, offset, skews[(i + j) % 4], lengths[i]);
			ASSERT_TRUE(get(self, offset + i, SIZE / 2 + skews[i % 4], lengths[i]));
		}
	}
	put(self, SIZE - 1, 5, 1);
	put(self, SIZE, 0, 0);
	ASSERT_TRUE(matches_model(self));
}

TEST_F(xfer, unwritten_bytes_read_as_zeros)
{
	/* The donor is left with memory that once held something else. */
	struct region old = region_new_remote(SIZE & ~7UL, 1);

	region_free(&old);
	put(self, 100, 1, 10);
	put(self, 5 * PAGE - 3, 77, 2 * PAGE + 9);
	put(self, SIZE - 10, 9, 5);
	ASSERT_TRUE(get(self, 3, 11, 20 * PAGE));
	ASSERT_TRUE(matches_model(self));
}

TEST_F(xfer, partial_put_does_not_revive_discarded_bytes)
{
	put(self, 0, 0, SIZE);
	ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_DISCARD, PAGE, SIZE - PAGE));
	memset(self->model + PAGE, 0, SIZE - PAGE);
	put(self, PAGE + 100, 1, 10);
	put(self, PAGE + 300, 2, 10);
	put(self, 5 * PAGE - 3, 77, 2 * PAGE + 9);
	put(self, SIZE - 10, 9, 5);
	ASSERT_TRUE(matches_model(self));
}

TEST_F(xfer, get_sees_stores)
{
	put(self, 0, 0, SIZE);
	store(self, 10, 3, 100);
	store(self, 7 * PAGE - 1, 99, 40 * PAGE);
	ASSERT_TRUE(get(self, 5, 17, 60 * PAGE));
	/* A page that a get has cleaned must notice the next store. */
	store(self, 8 * PAGE, 1000, 8);
	ASSERT_TRUE(matches_model(self));
}

TEST_F(xfer, load_sees_put_and_stores_beside_it_survive)
{
	put(self, 0, 0, SIZE);
	ASSERT_TRUE(same(self->r.p, self->model, SIZE));
	store(self, 3 * PAGE, 500, 2 * PAGE);
	put(self, 3 * PAGE + 100, 7, 100);
	put(self, 5 * PAGE - 100, 13, 50 * PAGE);
	ASSERT_TRUE(same(self->r.p, self->model, SIZE));
	ASSERT_TRUE(matches_model(self));
}

TEST_F(xfer, locked_pages_stay_and_agree)
{
	unsigned char resident[16];

	put(self, 0, 0, SIZE);
	ASSERT_EQ(0, mlock(self->r.p, 16 * PAGE));
	store(self, PAGE, 5, 100);
	put(self, PAGE + 50, 333, 20 * PAGE);
	ASSERT_EQ(0, mincore(self->r.p, 16 * PAGE, resident));
	for (size_t i = 0; i < ARRAY_SIZE(resident); i++)
		ASSERT_EQ(1, resident[i] & 1);
	ASSERT_TRUE(same(self->r.p, self->model, 32 * PAGE));
	store(self, 2 * PAGE, 7, 100);
	ASSERT_TRUE(get(self, 0, 1, 32 * PAGE));
	ASSERT_EQ(0, munlock(self->r.p, 16 * PAGE));
	ASSERT_TRUE(matches_model(self));
}

TEST_F(xfer, buffer_in_a_mapping_of_the_same_region)
{
	const size_t far = SIZE / 2 + 5, length = 50 * PAGE + 3;
	const struct { size_t offset, buf, length; } cases[] = {
		{ 11, far, length },
		{ far + 9, 777, length },
		{ 100, 2000, 500 },			/* within one page */
		{ 4 * PAGE + 8, 6 * PAGE + 8, 2 * PAGE },	/* the ranges touch */
		{ 3 * PAGE, 3 * PAGE, 5 * PAGE },	/* onto itself */
	};

	for (size_t i = 0; i < 4 * ARRAY_SIZE(cases); i++) {
		size_t offset = cases[i / 4].offset, buf = cases[i / 4].buf, n = cases[i / 4].length;

		store(self, offset, i, n);
		store(self, buf, 100 + i, n);
		if (i & 2)
			region_evict(&self->r);
		if (i & 1) {
			ASSERT_EQ(0, self->run(self->r.fd, GET(offset, self->r.p + buf, n)));
			memmove(self->model + buf, self->model + offset, n);
		} else {
			ASSERT_EQ(0, self->run(self->r.fd, PUT(offset, self->r.p + buf, n)));
			memmove(self->model + offset, self->model + buf, n);
		}
		ASSERT_TRUE(same(self->r.p + offset, self->model + offset, n));
		ASSERT_TRUE(same(self->r.p + buf, self->model + buf, n));
		region_evict(&self->r);
		ASSERT_TRUE(holds(self->r.fd, offset, self->model + offset, n));
		ASSERT_TRUE(holds(self->r.fd, buf, self->model + buf, n));
	}
	ASSERT_TRUE(matches_model(self));
}

TEST_F(xfer, buffer_in_a_mapping_of_another_region)
{
	struct region other = region_new(SIZE);

	put(self, 0, 0, SIZE);
	ASSERT_EQ(0, self->run(self->r.fd, GET(0, other.p, SIZE)));
	region_evict(&other);
	ASSERT_EQ(0, self->run(self->r.fd, PUT(0, other.p + 3, SIZE - 3)));
	memcpy(self->model, self->data + 3, SIZE - 3);
	ASSERT_TRUE(same(other.p, self->data, SIZE));
	ASSERT_TRUE(holds(self->r.fd, 0, self->model, SIZE));
}

TEST_F(xfer, copy_between_and_within_regions)
{
	struct region src = region_new(SIZE);
	char *theirs = noise(SIZE);

	/* The source is in part remote, in part dirty, and in part never written. */
	memset(theirs + SIZE / 2, 0, SIZE - SIZE / 2);
	ASSERT_EQ(0, transfer(src.fd, PUT(0, theirs, SIZE / 4)));
	memcpy(src.p + SIZE / 4, theirs + SIZE / 4, SIZE / 2 - SIZE / 4);
	put(self, 0, 0, SIZE);
	store(self, 0, 9, 10 * PAGE);

	ASSERT_EQ(0, self->run(self->r.fd, COPY(4001, src.fd, 13, SIZE - 9000)));
	memcpy(self->model + 4001, theirs + 13, SIZE - 9000);
	ASSERT_EQ(0, self->run(self->r.fd, COPY(SIZE / 3, self->r.fd, 0, SIZE / 3)));
	memcpy(self->model + SIZE / 3, self->model, SIZE / 3);
	ASSERT_TRUE(matches_model(self));
	ASSERT_TRUE(holds(src.fd, 0, theirs, SIZE));
}

TEST_F(xfer, random_mix_follows_the_model)
{
	uint64_t seed = test_seed();

	for (size_t step = 0; step < scaled(600, 120); step++) {
		size_t length = 1 + random_below(&seed, 16UL << random_below(&seed, 13));
		size_t offset = random_below(&seed, 512 * KiB);
		size_t at = random_below(&seed, SIZE / 4);
		int fd = self->r.fd;

		switch (random_below(&seed, 9)) {
		case 0 ... 1:
			put(self, offset, at, length);
			break;
		case 2:
			store(self, offset, at, length);
			break;
		case 3 ... 4:
			ASSERT_TRUE(get(self, offset, SIZE / 2 + at, length));
			break;
		case 5:
			ASSERT_TRUE(same(self->r.p + offset, self->model + offset, length));
			break;
		case 6:
			ASSERT_EQ(0, region_range(fd, OCM_IOC_EVICT, offset, length));
			break;
		case 7:
			ASSERT_EQ(0, region_range(fd, OCM_IOC_PREFETCH, offset, length));
			break;
		default:
			offset -= offset % PAGE;
			length += -length % PAGE;
			ASSERT_EQ(0, region_range(fd, OCM_IOC_DISCARD, offset, length));
			memset(self->model + offset, 0, length);
		}
	}
	ASSERT_TRUE(matches_model(self));
}

TEST_F(xfer, bad_ranges_change_nothing)
{
	const struct { uint64_t offset, length; int err; } cases[] = {
		{ SIZE, 1, ERANGE },
		{ SIZE - 10, 11, ERANGE },
		{ 1, SIZE, ERANGE },
		{ 1ULL << 32, 1, ERANGE },
		{ INT64_MAX, 1, EOVERFLOW },
		{ UINT64_MAX, 2, EOVERFLOW },
		{ 8, UINT64_MAX - 7, EOVERFLOW },
	};
	struct region other = region_new(SIZE);
	char *before = copy_of(self->data, SIZE);
	int fd = self->r.fd;

	put(self, 0, 1, SIZE - 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t offset = cases[i].offset, length = cases[i].length;
		int err = cases[i].err;

		EXPECT_EQ(err, self->run(fd, pinned(PUT(offset, self->data, length), self->handle)));
		EXPECT_EQ(err, self->run(fd, pinned(GET(offset, self->data, length), self->handle)));
		EXPECT_EQ(err, self->run(fd, COPY(offset, other.fd, 0, length)));
		EXPECT_EQ(err, self->run(fd, COPY(0, other.fd, offset, length)));
	}
	ASSERT_TRUE(same(self->data, before, SIZE));
	ASSERT_TRUE(holds(fd, 0, self->model, SIZE));
}

TEST_F(xfer, bad_operands_change_nothing)
{
	int fd = self->r.fd, empty = device_open(), null = open("/dev/null", O_RDWR);
	char *read_only = noise(PAGE), *before = copy_of(read_only, PAGE);

	put(self, 0, 0, SIZE);
	ASSERT_EQ(0, mprotect(read_only, PAGE, PROT_READ));
	EXPECT_EQ(EFAULT, self->run(fd, GET(0, read_only, PAGE)));
	EXPECT_EQ(EFAULT, self->run(fd, GET(0, NULL, 1)));
	EXPECT_EQ(EFAULT, self->run(fd, PUT(0, NULL, 1)));
	EXPECT_EQ(EFAULT, self->run(fd, PUT(0, -PAGE, 8)));
	EXPECT_EQ(EOPNOTSUPP, self->run(fd, XFER(0, 0, 0, (uintptr_t)self->data, 1)));
	EXPECT_EQ(EOPNOTSUPP, self->run(fd, XFER(99, 0, 0, (uintptr_t)self->data, 1)));
	EXPECT_EQ(ENOENT, self->run(fd, pinned(PUT(0, self->data, 1), 12345)));
	EXPECT_EQ(EBADF, self->run(fd, COPY(0, -1, 0, 1)));
	EXPECT_EQ(EBADF, self->run(fd, COPY(0, null, 0, 1)));
	EXPECT_EQ(ENODATA, self->run(fd, COPY(0, empty, 0, 1)));
	EXPECT_EQ(EINVAL, self->run(fd, COPY(99, fd, 0, 100)));
	EXPECT_EQ(EINVAL, self->run(fd, COPY(0, dup(fd), 99, 100)));
	EXPECT_EQ(EINVAL, self->run(fd, GET(0, self->r.p + 99, 100)));
	EXPECT_EQ(EINVAL, self->run(fd, PUT(0, self->r.p + 99, 100)));
	ASSERT_TRUE(same(read_only, before, PAGE));
	ASSERT_TRUE(holds(fd, 0, self->model, SIZE));

	ASSERT_EQ(0, self->run(fd, PUT(1, read_only, PAGE)));
	ASSERT_TRUE(holds(fd, 1, before, PAGE));
}

TEST(full_batch_scatters_and_gathers)
{
	const size_t slot = 300, size = OCM_MAX_BATCH * slot;
	static struct ocm_ioc_xfer xfers[OCM_MAX_BATCH + 1];
	char *data = noise(size), *model = buffer(size), *back = buffer(size);
	struct region r = region_new(size);
	uint64_t done, total = 0;

	/* Many partial writes meet in each page, and it was never written. */
	for (size_t i = 0; i < OCM_MAX_BATCH; i++) {
		size_t offset = i * 7 % OCM_MAX_BATCH * slot, length = i % slot;

		xfers[i] = PUT(offset, data + total, length);
		memcpy(model + offset, data + total, length);
		total += length;
	}
	EXPECT_EQ(E2BIG, batch(r.fd, OCM_IOC_TRANSFER, xfers, OCM_MAX_BATCH + 1, &done));
	ASSERT_EQ(0, batch(r.fd, OCM_IOC_TRANSFER, xfers, OCM_MAX_BATCH, &done));
	ASSERT_EQ(total, done);
	ASSERT_TRUE(holds(r.fd, 0, model, size));

	for (size_t i = 0; i < OCM_MAX_BATCH; i++)
		xfers[i] = GET(xfers[i].offset, back + (xfers[i].addr - (uintptr_t)data),
			       xfers[i].length);
	ASSERT_EQ(0, batch(r.fd, OCM_IOC_TRANSFER, xfers, OCM_MAX_BATCH, &done));
	ASSERT_TRUE(same(back, data, total));
}

TEST(batch_is_checked_before_it_starts)
{
	struct region r = region_new(PAGE);
	char *data = noise(PAGE);
	struct ocm_ioc_xfer xfers[] = { PUT(0, data, 100), PUT(PAGE, data, 1), XFER(0, 0, 0, 0, 1) };
	uint64_t done;

	EXPECT_EQ(ERANGE, batch(r.fd, OCM_IOC_TRANSFER, xfers, 3, &done));
	EXPECT_EQ(0, done);
	EXPECT_EQ(EFAULT, batch(r.fd, OCM_IOC_TRANSFER, NULL, 1, &done));
	EXPECT_EQ(0, batch(r.fd, OCM_IOC_TRANSFER, NULL, 0, &done));
	EXPECT_EQ(ENODATA, batch(device_open(), OCM_IOC_TRANSFER, xfers, 1, &done));
	ASSERT_TRUE(holds(r.fd, 0, buffer(PAGE), PAGE));
}

TEST(hole_in_the_buffer_says_how_much_was_done)
{
	const size_t hole = 100 * PAGE, length = hole + 10 * PAGE, head = 5000;
	char *old = noise(SIZE), *data = noise(SIZE), *back = buffer(SIZE);
	struct ocm_ioc_xfer xfers[] = { PUT(0, data, head), PUT(head, data + head, length) };
	struct region r = region_new(SIZE);
	uint64_t done, got;

	ASSERT_EQ(0, transfer(r.fd, PUT(0, old, SIZE)));
	ASSERT_EQ(0, mprotect(data + hole, PAGE, PROT_NONE));
	ASSERT_EQ(EFAULT, batch(r.fd, OCM_IOC_TRANSFER, xfers, 2, &done));
	ASSERT_GE(done, head);
	ASSERT_LE(done, hole);
	ASSERT_TRUE(holds(r.fd, 0, data, done));
	ASSERT_TRUE(holds(r.fd, head + length, old + head + length, SIZE - head - length));

	ASSERT_EQ(0, transfer(r.fd, PUT(0, old, SIZE)));
	ASSERT_EQ(0, mprotect(back + hole, PAGE, PROT_READ));
	xfers[0] = GET(0, back, head);
	xfers[1] = GET(head, back + head, length);
	ASSERT_EQ(EFAULT, batch(r.fd, OCM_IOC_TRANSFER, xfers, 2, &got));
	ASSERT_GE(got, head);
	ASSERT_LE(got, hole);
	ASSERT_TRUE(same(back, old, got));
	ASSERT_TRUE(same(back + hole, buffer(PAGE), PAGE));
	ASSERT_TRUE(same(back + head + length, buffer(PAGE), PAGE));
}

TEST(get_after_fork_leaves_the_other_process_alone)
{
	struct region r = region_new_remote(MiB, 1);
	char *buf = noise(MiB), *before = copy_of(buf, MiB);

	ASSERT_EQ(0, wait_child(spawn(must(!transfer(r.fd, GET(0, buf, MiB)));
				      must(pattern_ok(buf, 0, MiB, 1)))));
	ASSERT_TRUE(same(buf, before, MiB));
}

#define SHARERS	4
#define SHARE	(PAGE / SHARERS)
#define SHARED	4	/* pages */

static struct region shared;

/* Each thread owns a part of every page, and changes how it writes and reads it. */
static void *share_pages(void *arg)
{
	uint64_t me = (uintptr_t)arg, seed = me;
	char *data = noise(2 * PAGE), *back = buffer(PAGE);

	for (size_t step = 0; step < scaled(400, 80); step++) {
		size_t offset = random_below(&seed, SHARED) * PAGE + me * SHARE;
		uint64_t how = random_next(&seed);

		if (how & 1)
			memcpy(shared.p + offset, data + step, SHARE);
		else
			must(!transfer(shared.fd, PUT(offset, data + step, SHARE)));
		if (how & 2)
			must(!region_range(shared.fd, OCM_IOC_EVICT, offset, SHARE));
		if (how & 4)
			memcpy(back, shared.p + offset, SHARE);
		else
			must(!transfer(shared.fd, GET(offset, back, SHARE)));
		must(same(back, data + step, SHARE));
	}
	return NULL;
}

TEST(threads_share_pages_by_stores_and_puts)
{
	pthread_t threads[SHARERS];

	shared = region_new(SHARED * PAGE);
	for (uintptr_t i = 0; i < SHARERS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, share_pages, (void *)i));
	for (int i = 0; i < SHARERS; i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
}

TEST_MAIN(pool_default())

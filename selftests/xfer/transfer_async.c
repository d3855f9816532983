// SPDX-License-Identifier: GPL-2.0-only
/* Submitting and reaping, pinned buffers, and what ending early leaves behind. */
#include "../lib/transfer.h"

#define BLOCKS	32
#define BLOCK	scaled(256 * KiB, 32 * KiB)
#define SIZE	(BLOCKS * BLOCK)

static struct ocm_ioc_completion ends[OCM_MAX_PENDING];

static void submit_blocks(int fd, int op, char *buf, uint32_t handle)
{
	struct ocm_ioc_xfer xfers[BLOCKS];

	for (size_t i = 0; i < BLOCKS; i++) {
		xfers[i] = XFER(op, handle, i * BLOCK, (uintptr_t)buf + i * BLOCK, BLOCK);
		xfers[i].user_data = i;
	}
	submit_all(fd, xfers, BLOCKS);
}

/* Each block must end once, and well. */
static void reap_blocks(int fd)
{
	uint64_t seen = 0;

	must(reap(fd, ends, 2 * BLOCKS, 2 * BLOCKS, -1) == BLOCKS);
	for (size_t i = 0; i < BLOCKS; i++) {
		must(!ends[i].error && ends[i].done == BLOCK && ends[i].user_data < BLOCKS);
		seen |= 1ULL << ends[i].user_data;
	}
	must(seen == (1ULL << BLOCKS) - 1);
}

TEST(each_completion_has_its_own_status)
{
	struct region r = region_new(SIZE);
	char *data = noise(SIZE);
	struct ocm_ioc_xfer xfers[] = {
		PUT(1, data, 5000), PUT(SIZE, data, 1), PUT(0, NULL, 1), XFER(0, 0, 0, 0, 1),
		PUT(0, data, 0), GET(UINT64_MAX, data, 2), PUT(6000, data, 70000),
	};
	const unsigned int errors[] = { 0, ERANGE, EFAULT, EOPNOTSUPP, 0, EOVERFLOW, 0 };
	const int count = ARRAY_SIZE(xfers);
	int seen = 0;

	for (int i = 0; i < count; i++)
		xfers[i].user_data = ~(uint64_t)i;
	submit_all(r.fd, xfers, count);
	ASSERT_EQ(count, reap(r.fd, ends, count, count, -1));
	for (int n = 0; n < count; n++) {
		uint64_t i = ~ends[n].user_data;

		must(i < ARRAY_SIZE(xfers));
		EXPECT_EQ(errors[i], ends[n].error);
		EXPECT_EQ(errors[i] ? 0 : xfers[i].length, ends[n].done);
		EXPECT_EQ(0, ends[n].reserved);
		seen |= 1 << i;
	}
	ASSERT_EQ((1 << count) - 1, seen);
	ASSERT_TRUE(holds(r.fd, 1, data, 5000));
	ASSERT_TRUE(holds(r.fd, 6000, data, 70000));
}

TEST(poll_is_readable_while_completions_wait)
{
	struct region r = region_new_remote(SIZE, 1);
	char *buf = buffer(SIZE);

	ASSERT_EQ(0, poll_events(r.fd, 0));
	ASSERT_EQ(0, reap(r.fd, ends, 1, 1, -1));
	submit_blocks(r.fd, OCM_XFER_GET, buf, 0);
	for (int i = 0; i < BLOCKS; i++) {
		ASSERT_EQ(POLLIN, poll_events(r.fd, -1));
		ASSERT_EQ(1, reap(r.fd, ends, 1, 0, 0));
		ASSERT_EQ(0, ends[0].error);
		ASSERT_TRUE(pattern_ok(buf, ends[0].user_data * BLOCK, BLOCK, 1));
	}
	ASSERT_EQ(0, poll_events(r.fd, 0));
}

TEST(bad_reap_loses_no_completion)
{
	struct region r = region_new(PAGE);

	submit_all(r.fd, &PUT(0, noise(PAGE), PAGE), 1);
	ASSERT_EQ(POLLIN, poll_events(r.fd, -1));
	EXPECT_EQ(-EINVAL, reap(r.fd, ends, 1, 2, 0));
	EXPECT_EQ(-EFAULT, reap(r.fd, NULL, 1, 1, 0));
	EXPECT_EQ(0, reap(r.fd, ends, 0, 0, 0));
	ASSERT_EQ(1, reap(r.fd, ends, 1, 1, 0));
	ASSERT_EQ(PAGE, ends[0].done);
}

TEST(pending_transfers_have_a_limit)
{
	static struct ocm_ioc_xfer xfers[OCM_MAX_BATCH + 1];
	struct region r = region_new(PAGE);
	char *buf = buffer(PAGE);
	uint64_t accepted;

	for (int i = 0; i <= OCM_MAX_BATCH; i++)
		xfers[i] = GET(i, buf + i, 1);
	EXPECT_EQ(E2BIG, batch(r.fd, OCM_IOC_SUBMIT, xfers, OCM_MAX_BATCH + 1, &accepted));
	for (int i = 0; i < OCM_MAX_PENDING / OCM_MAX_BATCH; i++)
		submit_all(r.fd, xfers, OCM_MAX_BATCH);
	ASSERT_EQ(EAGAIN, batch(r.fd, OCM_IOC_SUBMIT, xfers, 1, &accepted));
	ASSERT_EQ(0, transfer(r.fd, xfers[0]));

	ASSERT_EQ(3, reap(r.fd, ends, 3, 3, -1));
	ASSERT_EQ(0, batch(r.fd, OCM_IOC_SUBMIT, xfers, 10, &accepted));
	ASSERT_EQ(3, accepted);
	ASSERT_EQ(OCM_MAX_PENDING, reap(r.fd, ends, OCM_MAX_PENDING, OCM_MAX_PENDING, -1));
	for (int i = 0; i < OCM_MAX_PENDING; i++)
		ASSERT_EQ(0, ends[i].error);
}

TEST(copy_outlives_the_descriptor_of_its_source)
{
	struct region src = region_new_remote(SIZE, 1), dst = region_new(SIZE);

	submit_all(dst.fd, &COPY(0, src.fd, 0, SIZE), 1);
	region_free(&src);
	ASSERT_EQ(1, reap(dst.fd, ends, 1, 1, -1));
	ASSERT_EQ(0, ends[0].error);
	ASSERT_TRUE(pattern_ok(dst.p, 0, SIZE, 1));
}

TEST(pinned_buffer_is_reused_and_outlives_unpin)
{
	struct region r = region_new(SIZE);
	char *buf = buffer(SIZE);
	uint32_t handle;

	ASSERT_EQ(0, pin(r.fd, buf, SIZE, &handle));
	ASSERT_NE(0, handle);
	pattern_fill(buf, 0, SIZE, 1);
	submit_blocks(r.fd, OCM_XFER_PUT, buf, handle);
	reap_blocks(r.fd);

	/* A fork must not leave the parent with other pages than the pinned ones. */
	ASSERT_EQ(0, wait_child(spawn(memset(buf, 1, SIZE))));
	memset(buf, 0, SIZE);
	submit_blocks(r.fd, OCM_XFER_GET, buf, handle);
	ASSERT_EQ(0, unpin(r.fd, handle));
	reap_blocks(r.fd);
	ASSERT_TRUE(pattern_ok(buf, 0, SIZE, 1));
	EXPECT_EQ(ENOENT, unpin(r.fd, handle));
	EXPECT_EQ(ENOENT, transfer(r.fd, pinned(GET(0, buf, 1), handle)));
}

TEST(handle_covers_only_its_buffer)
{
	struct region r = region_new_remote(4 * PAGE, 1), other = region_new(PAGE);
	char *page = noise(4 * PAGE), *before = copy_of(page, 4 * PAGE), *buf = page + 100;
	uint32_t handle;

	ASSERT_EQ(0, pin(r.fd, buf, 5000, &handle));
	EXPECT_EQ(EFAULT, transfer(r.fd, pinned(GET(0, buf - 1, 10), handle)));
	EXPECT_EQ(EFAULT, transfer(r.fd, pinned(GET(0, buf + 1, 5000), handle)));
	EXPECT_EQ(EFAULT, transfer_async(r.fd, pinned(GET(0, buf + 5000, 1), handle)));
	EXPECT_EQ(ENOENT, transfer(other.fd, pinned(GET(0, buf, 1), handle)));
	ASSERT_TRUE(same(page, before, 4 * PAGE));

	ASSERT_EQ(0, transfer(r.fd, pinned(GET(0, buf, 5000), handle)));
	memcpy(before + 100, r.p, 5000);
	ASSERT_TRUE(same(page, before, 4 * PAGE));
}

TEST(handle_is_no_way_into_the_parent)
{
	struct region r = region_new_remote(PAGE, 1);
	char *buf = noise(PAGE), *before = copy_of(buf, PAGE);
	uint32_t handle;

	ASSERT_EQ(0, pin(r.fd, buf, PAGE, &handle));
	EXPECT_EQ(ENOENT, wait_child(spawn(_exit(transfer(r.fd,
							  pinned(GET(0, buf, PAGE), handle))))));
	ASSERT_TRUE(same(buf, before, PAGE));
}

TEST(pin_refuses_what_cannot_stay_pinned)
{
	struct region r = region_new(PAGE);
	char *buf = buffer(3 * PAGE);
	uint32_t handle;

	EXPECT_EQ(EINVAL, pin(r.fd, buf, 0, &handle));
	EXPECT_EQ(EOVERFLOW, pin(r.fd, buf, UINT64_MAX, &handle));
	EXPECT_EQ(EFAULT, pin(r.fd, NULL, PAGE, &handle));
	EXPECT_EQ(EFAULT, pin(r.fd, r.p, PAGE, &handle));
	ASSERT_EQ(0, mprotect(buf + 2 * PAGE, PAGE, PROT_READ));
	EXPECT_EQ(EFAULT, pin(r.fd, buf, 3 * PAGE, &handle));
	EXPECT_EQ(ENODATA, pin(device_open(), buf, PAGE, &handle));
	EXPECT_EQ(ENOENT, unpin(r.fd, 0));

	for (int i = 0; i < OCM_MAX_BUFFERS; i++)
		ASSERT_EQ(0, pin(r.fd, buf, PAGE, &handle));
	ASSERT_EQ(0, unpin(r.fd, handle));
	ASSERT_EQ(0, pin(r.fd, buf, PAGE, &handle));
	EXPECT_EQ(EMFILE, pin(r.fd, buf, PAGE, &handle));
}

TEST(pins_count_against_memlock_and_transfers_do_not)
{
	struct region r = region_new(SIZE), other = region_new(PAGE);
	char *buf = noise(SIZE);
	uint32_t first, second;

	limit_memlock(16 * PAGE);
	become_user(NOBODY);
	EXPECT_EQ(ENOMEM, pin(r.fd, buf, 17 * PAGE, &first));
	EXPECT_EQ(ENOMEM, pin(r.fd, buf + 1, 16 * PAGE, &first));
	ASSERT_EQ(0, pin(r.fd, buf, 10 * PAGE, &first));
	EXPECT_EQ(ENOMEM, pin(other.fd, buf, 7 * PAGE, &second));
	ASSERT_EQ(0, pin(other.fd, buf, 6 * PAGE, &second));

	ASSERT_EQ(0, transfer_async(r.fd, PUT(0, buf, SIZE)));
	ASSERT_TRUE(holds(r.fd, 0, buf, SIZE));

	ASSERT_EQ(0, unpin(r.fd, first));
	ASSERT_EQ(0, pin(r.fd, buf, 10 * PAGE, &first));
	ASSERT_EQ(0, unpin(r.fd, first));
	region_free(&other);
	ASSERT_TRUE(eventually(!pin(r.fd, buf, 16 * PAGE, &first)));
}

/* Leaves transfers of every kind in flight. */
static struct region start_everything(char *buf)
{
	struct region r = region_new(2 * SIZE);
	uint32_t handle;

	must(!pin(r.fd, buf, SIZE, &handle));
	submit_blocks(r.fd, OCM_XFER_PUT, buf, handle);
	submit_blocks(r.fd, OCM_XFER_GET, buf, 0);
	submit_all(r.fd, &COPY(SIZE, r.fd, 0, SIZE), 1);
	submit_all(r.fd, &GET(0, r.p + SIZE, SIZE), 1);
	return r;
}

/* What an earlier case has yet to release would hide a leak of that size. */
static int64_t pins_at_rest(void)
{
	must(node_settles());
	return pages_pinned();
}

TEST(close_with_transfers_in_flight)
{
	int64_t pins = pins_at_rest();

	for (int i = 0; i < 4; i++) {
		char *buf = buffer(SIZE);
		struct region r = start_everything(buf);

		ASSERT_EQ(0, munmap(buf, SIZE));
		region_free(&r);
	}
	ASSERT_TRUE(nothing_borrowed());
	ASSERT_TRUE(pins_fall_to(pins));
}

TEST(sigkill_with_transfers_in_flight)
{
	volatile int *started = shared_memory(sizeof(*started));
	int64_t pins = pins_at_rest();
	uint64_t seed = test_seed();

	for (size_t i = 0; i < scaled(8, 4); i++) {
		pid_t pid;

		*started = 0;
		pid = spawn(char *buf = buffer(SIZE);
			    struct region r = start_everything(buf);

			    for (*started = 1;;)
				must(!transfer(r.fd, i & 1 ? GET(0, buf, SIZE) : PUT(0, buf, SIZE))));
		ASSERT_TRUE(eventually(*started));
		sleep_ms(random_below(&seed, 200));
		kill(pid, SIGKILL);
		ASSERT_EQ(128 + SIGKILL, wait_child(pid));
	}
	ASSERT_TRUE(nothing_borrowed());
	ASSERT_TRUE(eventually(!pool_lent()));
	ASSERT_TRUE(pins_fall_to(pins));
}

TEST_MAIN(pool_default())

// SPDX-License-Identifier: GPL-2.0-only
/* The swap block device, with a healthy donor. */
#include <sys/uio.h>

#include "../lib/disk.h"
#include "../lib/donors.h"
#include "../lib/harness.h"

#define OFFER		(64 * MiB)
#define MAX_DISKS	32

#define EXPECT_REFUSED(wanted, call) do {		\
	const struct genl_reply *reply_ = (call);	\
							\
	EXPECT_EQ(wanted, reply_->error);		\
	EXPECT_STRNE("", reply_->text);			\
} while (0)

FIXTURE(disk) {
	bool disturbed;
};

static void start_pool(void)
{
	pool_up("--lend %zu", OFFER);
}

FIXTURE_SETUP(disk)
{
}

FIXTURE_TEARDOWN_PARENT(disk)
{
	if (self->disturbed)
		start_pool();
	disks_remove();
	EXPECT_TRUE(node_settles());
}

static bool borrows(size_t bytes)
{
	return eventually(status_number(OCM_A_BORROWED) == bytes);
}

TEST_F(disk, refuses_bad_requests)
{
	struct disk d = disk_new(PAGE + 1, 0, false);

	EXPECT_EQ(2 * PAGE, d.length);
	EXPECT_EQ(d.length, lseek(d.fd, 0, SEEK_END));
	EXPECT_EQ(0, disk_write(&d, 0, d.length, 1));
	EXPECT_EQ(ENOSPC, disk_write(&d, d.length, PAGE, 1));
	EXPECT_EQ(EINVAL, disk_discard(&d, 512, 512));
	EXPECT_REFUSED(EBUSY, disk_del(d.id));
	EXPECT_REFUSED(ENOENT, disk_del(d.id + 1));
	EXPECT_REFUSED(ENOENT, disk_del(d.id + (1ULL << 32)));
	EXPECT_REFUSED(EINVAL, genl_ask(OCM_CMD_SWAP_DEL, 0));
	EXPECT_REFUSED(EINVAL, genl_ask(OCM_CMD_SWAP_ADD, 0));
	EXPECT_REFUSED(EINVAL, disk_add(0, 0, false));
	EXPECT_REFUSED(EFBIG, disk_add(OCM_MAX_LENGTH + 1, 0, false));
	EXPECT_REFUSED(EFBIG, disk_add(UINT64_MAX, 0, false));
	EXPECT_REFUSED(ENOMEM, disk_add(OCM_MAX_LENGTH, 0, false));
	EXPECT_REFUSED(ERANGE, disk_add(MiB, OCM_MAX_COPIES + 1, false));
	EXPECT_EQ(0, wait_child(spawn(become_user(NOBODY);
				      must(disk_add(MiB, 0, false)->error == EPERM);
				      must(disk_del(d.id)->error == EPERM))));
	EXPECT_EQ(1, genl_ask(OCM_CMD_SWAP_GET, NLM_F_DUMP)->count);
	EXPECT_EQ(0, disk_check(&d, 0, d.length, 1));
}

/* Each page of the request straddles two of memory, and no two are adjacent. */
TEST_F(disk, takes_large_and_scattered_requests)
{
	struct disk d = disk_new(3 * PIECE, 0, false);
	struct iovec pages[300];
	const size_t count = ARRAY_SIZE(pages), start = PIECE - 100 * PAGE;
	char *memory = anon_filled(2 * count * PAGE, 9);

	EXPECT_EQ(0, disk_check(&d, 0, d.length, 0));
	EXPECT_EQ(0, disk_number(&d, OCM_A_USED));

	for (size_t i = 0; i < count; i++) {
		size_t at = start + i * PAGE;

		pages[i] = (struct iovec){ memory + 2 * (count - 1 - i) * PAGE + i % 8 * 512, PAGE };
		pattern_fill((char *)pages[i].iov_base - at, at, PAGE, 1);
	}
	ASSERT_EQ(count * PAGE, pwritev(d.fd, pages, count, start));
	EXPECT_EQ(0, disk_check(&d, start, count * PAGE, 1));
	EXPECT_EQ(0, disk_check(&d, start - PAGE, PAGE, 0));
	EXPECT_EQ(0, disk_check(&d, start + count * PAGE, PAGE, 0));

	ASSERT_EQ(0, disk_write(&d, MiB, PIECE + MiB, 2));
	ASSERT_EQ(count * PAGE, preadv(d.fd, pages, count, start));
	for (size_t i = 0, at = start; i < count; i++, at += PAGE)
		ASSERT_TRUE(pattern_ok((char *)pages[i].iov_base - at, at, PAGE, 2));
	EXPECT_EQ(count * PAGE + PIECE + MiB, disk_number(&d, OCM_A_WRITTEN));
}

TEST_F(disk, discards_return_memory)
{
	struct disk d = disk_new(8 * PIECE, 0, false);

	for (size_t i = 0; i < 3; i++)
		ASSERT_EQ(0, disk_write(&d, i * PIECE, 2 * PAGE, 1));
	EXPECT_EQ(3 * PIECE, node_counter(1, "lent"));
	EXPECT_EQ(3 * PIECE, disk_number(&d, OCM_A_USED));

	/* All of the first piece, and part of what the second holds. */
	ASSERT_EQ(0, disk_discard(&d, 0, PIECE + PAGE));
	EXPECT_TRUE(eventually(node_counter(1, "lent") == 2 * PIECE));
	EXPECT_EQ(0, disk_check(&d, 0, 2 * PAGE, 0));
	EXPECT_EQ(0, disk_check(&d, PIECE, PAGE, 0));
	EXPECT_EQ(0, disk_check(&d, PIECE + PAGE, PAGE, 1));

	ASSERT_EQ(0, disk_discard(&d, PIECE + PAGE, PAGE));
	EXPECT_TRUE(borrows(PIECE));
	EXPECT_EQ(0, disk_check(&d, 2 * PIECE, 2 * PAGE, 1));
}

/* Each job has pages of its own in one piece, which keeps going back to the donor. */
TEST_F(disk, discards_race_with_writes)
{
	struct disk d = disk_new(PIECE, 0, false);
	const size_t part = 4 * PAGE;
	pid_t jobs[3];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = spawn(for (unsigned int seed = 1; seed <= scaled(60, 15); seed++) {
			must(!disk_write(&d, i * part, part, seed));
			must(!disk_check(&d, i * part, part, seed));
			must(!disk_discard(&d, i * part, part));
			must(!disk_check(&d, i * part, part, 0));
			sleep_ms((seed + i) % 4 * 3);
		});
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		EXPECT_EQ(0, wait_child(jobs[i]));
	EXPECT_TRUE(borrows(0));
}

/* The block layer counts failed writes too. */
static uint64_t sectors_written(const struct disk *d)
{
	return strtoull(node_output(0, "read -r _ _ _ _ _ _ n _ </sys/block/%s/stat && echo $n",
				    d->path + strlen("/dev/")), NULL, 10);
}

TEST_F(disk, a_full_pool_fails_only_the_writes_that_need_more)
{
	struct disk reserved = disk_new(2 * PIECE, 0, true), thin = disk_new(2 * PIECE, 0, false);
	struct disk swap = disk_swapped_to(4 * PIECE, 1);
	char *p = anon_filled(PIECE + MiB, 3);

	ASSERT_EQ(0, disk_write(&thin, 0, PAGE, 1));
	EXPECT_EQ(4 * PIECE, status_number(OCM_A_BORROWED));
	self->disturbed = true;
	donor_lend(1, 4 * PIECE);

	EXPECT_EQ(ENOSPC, disk_write(&thin, PIECE, PAGE, 1));
	EXPECT_EQ(0, disk_write(&thin, PAGE, PAGE, 1));
	EXPECT_EQ(0, disk_check(&thin, 0, 2 * PAGE, 1));
	EXPECT_EQ(0, disk_write(&reserved, PIECE, PAGE, 2));
	EXPECT_EQ(EOPNOTSUPP, disk_discard(&reserved, 0, reserved.length));
	EXPECT_EQ(0, disk_check(&reserved, PIECE, PAGE, 2));

	/* More than fits in the piece that the header took. What is refused stays in memory. */
	ASSERT_EQ(0, madvise(p, PIECE + MiB, MADV_PAGEOUT));
	EXPECT_TRUE(eventually(sectors_written(&swap) * 512 > PIECE));
	EXPECT_TRUE(pattern_ok(p, 0, PIECE + MiB, 3));
	EXPECT_EQ(PIECE, disk_number(&swap, OCM_A_USED));

	donor_lend(1, OFFER);
	self->disturbed = false;
	EXPECT_TRUE(eventually(!disk_write(&thin, PIECE, PAGE, 1)));
	EXPECT_TRUE(anon_swap_out(p, PIECE + MiB));
	EXPECT_TRUE(pattern_ok(p, 0, PIECE + MiB, 3));
}

TEST_F(disk, swap_returns_what_a_program_frees)
{
	struct disk d = disk_swapped_to(OFFER, 1);
	const size_t length = 4 * PIECE;
	char *p = anon_filled(length, 1);
	uint64_t used;

	ASSERT_TRUE(anon_swap_out(p, length));
	used = disk_number(&d, OCM_A_USED);
	EXPECT_GE(used, length);
	EXPECT_TRUE(pattern_ok(p, 0, MiB, 1));
	EXPECT_GE(disk_number(&d, OCM_A_READ), MiB);

	/* The kernel keeps a few free slots at hand, and their pieces with them. */
	ASSERT_EQ(0, munmap(p, length));
	EXPECT_TRUE(eventually(status_number(OCM_A_BORROWED) < used));
}

TEST_F(disk, is_never_on_its_own_node)
{
	struct disk d;

	/* This node offers as much again. */
	EXPECT_REFUSED(ENOMEM, disk_add(OFFER + PIECE, 0, false));
	EXPECT_REFUSED(ENOSPC, disk_add(PIECE, 2, false));
	d = disk_new(4 * PIECE, 0, true);
	EXPECT_EQ(d.length, node_counter(1, "lent"));
	EXPECT_EQ(0, status_number(OCM_A_LENT));
	close(d.fd);
	disks_remove();

	/* A node that is listed alone lends to its regions. */
	self->disturbed = true;
	setenv("POOL_LINES", node_name(0), 1);
	node_up(0, "--no-probe");
	EXPECT_EQ(0, create_error(PIECE, 1, -1));
	EXPECT_REFUSED(EHOSTUNREACH, disk_add(PIECE, 0, false));
}

TEST_F(disk, down_and_rmmod_respect_it)
{
	struct disk d = disk_new(PIECE, 0, false);

	ASSERT_EQ(0, disk_write(&d, 0, PAGE, 1));
	EXPECT_EQ(EBUSY, genl_ask(OCM_CMD_DOWN, 0)->error);
	EXPECT_EQ(EWOULDBLOCK, module_remove());
	EXPECT_EQ(0, disk_check(&d, 0, PAGE, 1));

	self->disturbed = true;
	ASSERT_EQ(0, node_run(0, "exec ocmctl down --force"));
	EXPECT_EQ(EIO, disk_check(&d, 0, PAGE, 1));
	EXPECT_REFUSED(ENETDOWN, disk_add(PIECE, 0, false));

	node_up(0, "--no-probe");
	EXPECT_TRUE(eventually(!disk_write(&d, PAGE, PAGE, 2)));
	EXPECT_EQ(0, disk_check(&d, PAGE, PAGE, 2));
	EXPECT_EQ(EIO, disk_check(&d, 0, PAGE, 1));

	close(d.fd);
	EXPECT_EQ(0, module_remove());
	EXPECT_EQ(ENOENT, errno_of(access(d.path, F_OK)));
	EXPECT_TRUE(eventually(!node_counter(1, "lent")));
}

TEST_F(disk, there_are_only_so_many)
{
	for (int i = 0; i < MAX_DISKS; i++)
		ASSERT_EQ(0, disk_add(MiB, 0, false)->error);
	EXPECT_REFUSED(EMFILE, disk_add(MiB, 0, false));
	EXPECT_EQ(MAX_DISKS, genl_ask(OCM_CMD_SWAP_GET, NLM_F_DUMP)->count);
	ASSERT_EQ(0, disk_del(3)->error);
	EXPECT_EQ(3, disk_new(MiB, 0, false).id);
}

TEST_MAIN(require_donors(1); start_pool())

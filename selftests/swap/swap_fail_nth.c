// SPDX-License-Identifier: GPL-2.0-only
/* No failed allocation becomes an I/O error. The kernel needs fault injection. */
#include "../lib/disk.h"
#include "../lib/harness.h"

#define FAILSLAB	"/sys/kernel/debug/failslab/"
#define MAX_NTH		200
/* The block layer allocates nothing that can fail for so little. */
#define LENGTH		(2 * PAGE)

/* Fails the @nth allocation of one read or write. Returns whether there were that many. */
static bool transfer(const struct disk *d, char *data, bool write, unsigned int nth)
{
	int control = open("/proc/thread-self/fail-nth", O_RDWR);
	char text[16];
	int len = snprintf(text, sizeof(text), "%u", nth);
	ssize_t done;
	bool spent;

	must(control >= 0 && pwrite(control, text, len, 0) == len);
	done = write ? pwrite(d->fd, data, LENGTH, 0) : pread(d->fd, data, LENGTH, 0);
	/* If the count has only just not run out, it does so in this read's copy. */
	spent = pread(control, text, sizeof(text), 0) > 0 && text[0] == '0';
	while (pwrite(control, "0", 1, 0) != 1)
		must(errno == EFAULT || errno == ENOMEM);
	close(control);
	if (done != (ssize_t)LENGTH)
		die("a %s failed with allocation %u", write ? "write" : "read", nth);
	return spent;
}

FIXTURE(sweep) {
};

FIXTURE_SETUP(sweep)
{
}

FIXTURE_TEARDOWN_PARENT(sweep)
{
	disks_remove();
	EXPECT_TRUE(pool_settles());
}

TEST_F(sweep, reads_and_writes_are_retried)
{
	struct disk d = disk_new(PIECE, 1, false);
	char *data = anon_filled(LENGTH, 0);
	unsigned int nth = 0;
	bool injected;

	do {
		ASSERT_LT(nth++, MAX_NTH);
		ASSERT_EQ(0, disk_discard(&d, 0, PIECE));
		/* With no piece, then with one. */
		pattern_fill(data, 0, LENGTH, MAX_NTH + nth);
		injected = transfer(&d, data, true, nth);
		ASSERT_EQ(0, disk_check(&d, 0, LENGTH, MAX_NTH + nth));
		pattern_fill(data, 0, LENGTH, nth);
		injected |= transfer(&d, data, true, nth);
		memset(data, 0, LENGTH);
		injected |= transfer(&d, data, false, nth);
		ASSERT_TRUE(pattern_ok(data, 0, LENGTH, nth));
	} while (injected);
	TH_LOG("%u allocations failed in turn", nth - 1);
	EXPECT_GT(nth, 1);
}

static void prepare(void)
{
	require_nodes(2);
	require_disturb();
	if (write_file(FAILSLAB "ignore-gfp-wait", "N") || write_file(FAILSLAB "verbose", "0"))
		ksft_exit_skip("this kernel has no fault injection\n");
	pool_default();
}

TEST_MAIN(prepare())

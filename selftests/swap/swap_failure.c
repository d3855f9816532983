// SPDX-License-Identifier: GPL-2.0-only
/* The block device, and programs that are swapped to it, when a donor fails. */
#include <sys/swap.h>

#include "../lib/disk.h"
#include "../lib/donors.h"
#include "../lib/harness.h"

#define LENGTH		(64 * PAGE)

FIXTURE(donor) {
};

FIXTURE_SETUP(donor)
{
	donors_up("--suspicion %zu", scaled(2, 8));
}

FIXTURE_TEARDOWN_PARENT(donor)
{
	disks_remove();
	EXPECT_EQ(0, status_number(OCM_A_REGIONS));
}

static char *swapped(unsigned int seed)
{
	char *p = anon_filled(LENGTH, seed);

	must(anon_swap_out(p, LENGTH));
	return p;
}

TEST_F(donor, silence_gives_eio_and_loses_nothing)
{
	struct disk d;
	pid_t writer;

	donor_lend(2, 0);
	d = disk_new(PIECE, 1, false);
	ASSERT_EQ(0, disk_write(&d, 0, LENGTH, 1));

	donor_freeze(1, true);
	set_timeout(scaled(1000, 4000));
	writer = spawn(_exit(disk_write(&d, LENGTH, PAGE, 2)));
	EXPECT_EQ(EIO, disk_check(&d, 0, LENGTH, 1));
	EXPECT_EQ(EIO, wait_child(writer));

	set_timeout(50000);
	donor_freeze(1, false);
	EXPECT_EQ(0, disk_check(&d, 0, LENGTH, 1));
}

TEST_F(donor, lost_pages_give_errors_until_they_are_replaced)
{
	struct disk d, swap;
	char *p;

	donor_lend(2, 0);
	d = disk_new(2 * PIECE, 1, false);
	ASSERT_EQ(0, disk_write(&d, 0, LENGTH, 1));
	swap = disk_swapped_to(PIECE, 1);
	p = swapped(1);

	donor_restart(1, "");
	EXPECT_EQ(EIO, disk_check(&d, 0, LENGTH, 1));
	EXPECT_EQ(SIGBUS, try_load(p, NULL));
	EXPECT_TRUE(eventually(disk_number(&d, OCM_A_HEALTH) == OCM_LOST));
	EXPECT_EQ(0, disk_check(&d, PIECE, PAGE, 0));

	ASSERT_EQ(0, disk_write(&d, PAGE, PAGE, 2));
	EXPECT_EQ(EIO, disk_check(&d, 0, PAGE, 1));
	EXPECT_EQ(0, disk_check(&d, PAGE, PAGE, 2));
	EXPECT_EQ(EIO, disk_check(&d, 2 * PAGE, PAGE, 1));
	ASSERT_EQ(0, disk_discard(&d, 0, PIECE));
	EXPECT_EQ(0, disk_check(&d, 0, LENGTH, 0));
	EXPECT_TRUE(eventually(disk_number(&d, OCM_A_HEALTH) == OCM_HEALTHY));

	/* Swap goes on in the piece that was lost, and what was lost never turns into zeros. */
	EXPECT_TRUE(pattern_ok(swapped(2), 0, LENGTH, 2));
	ASSERT_EQ(0, swapoff(swap.path));
	for (size_t at = 0; at < LENGTH; at += PAGE)
		ASSERT_EQ(SIGBUS, try_load(p + at, NULL));
}

TEST_F(donor, a_second_copy_saves_everything)
{
	struct disk d = disk_new(2 * PIECE, 2, false), swap = disk_swapped_to(PIECE, 2);
	char *p = swapped(1);

	ASSERT_EQ(0, disk_write(&d, 0, LENGTH, 1));
	EXPECT_EQ(2 * PIECE, node_counter(1, "lent"));
	EXPECT_EQ(2 * PIECE, node_counter(2, "lent"));

	/* The only room for a repair is here, where it must not go. */
	donor_lend(0, 64 * MiB);
	donor_kill(1);
	EXPECT_TRUE(pattern_ok(p, 0, LENGTH, 1));
	EXPECT_GE(disk_number(&swap, OCM_A_READ), LENGTH);
	EXPECT_EQ(0, disk_check(&d, 0, LENGTH, 1));

	/* Both where there is a piece, and where there is none yet. */
	EXPECT_EQ(0, disk_write(&d, PIECE - LENGTH, 2 * LENGTH, 2));
	EXPECT_EQ(0, disk_check(&d, PIECE - LENGTH, 2 * LENGTH, 2));
	EXPECT_TRUE(eventually(disk_number(&d, OCM_A_HEALTH) == OCM_DEGRADED));
	EXPECT_EQ(0, status_number(OCM_A_LENT));
}

TEST_MAIN(require_power(); require_donors(2))

// SPDX-License-Identifier: GPL-2.0-only
/* Swapping while the whole machine is out of memory. Meant for a small machine. */
#include <pthread.h>

#include "../lib/disk.h"
#include "../lib/harness.h"

#define JOBS	4
#define ROOM	(16 * MiB)
/* What the manual asks of a machine that swaps over Soft-RoCE. */
#define RESERVE	(16 * MiB)
#define MIN_FREE "/proc/sys/vm/min_free_kbytes"
/* The room is set from an estimate, and can come out twice as large as ROOM. */
#define PART	(12 * MiB)

/* Leaves about ROOM beside the reserve, so that little data is enough. */
static void lock_ballast(void)
{
	size_t spare;

	/* This program's own text would come back from the file system, again and again. */
	must(!mlockall(MCL_CURRENT));
	while ((spare = read_number("/proc/meminfo", "MemAvailable") * KiB) > ROOM + RESERVE + MiB)
		must(mmap(NULL, (spare - ROOM - RESERVE) / 2, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0) != MAP_FAILED);
	must(!write_file(MIN_FREE, "%zu", (size_t)read_number(MIN_FREE, "") + RESERVE / KiB));
}

static void job(unsigned int seed, pthread_barrier_t *together)
{
	char *p = anon_filled(PART, seed);

	/* A quarter is written out twice, to show up a stale slot. */
	pthread_barrier_wait(together);
	pattern_fill(p, 0, PART / 4, seed + JOBS);
	pthread_barrier_wait(together);
	must(pattern_ok(p, PART / 4, PART - PART / 4, seed));
	must(pattern_ok(p, 0, PART / 4, seed + JOBS));
	pthread_barrier_wait(together);
}

FIXTURE(machine) {
	size_t min_free;
};

FIXTURE_SETUP(machine)
{
	self->min_free = read_number(MIN_FREE, "");
}

FIXTURE_TEARDOWN_PARENT(machine)
{
	EXPECT_EQ(0, write_file(MIN_FREE, "%zu", self->min_free));
	disks_remove();
	EXPECT_TRUE(pool_settles());
}

TEST_F_TIMEOUT(machine, swaps_with_no_memory_to_spare, 300)
{
	uint64_t kills = read_number("/proc/vmstat", "oom_kill");
	pthread_barrier_t *together = shared_memory(sizeof(*together));
	struct disk d = disk_swapped_to(2 * PART * JOBS, 1);
	pthread_barrierattr_t attr;
	int status;

	pthread_barrierattr_init(&attr);
	pthread_barrierattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(together, &attr, JOBS);
	lock_ballast();

	for (unsigned int i = 1; i <= JOBS; i++)
		spawn(job(i, together));
	/* In the order that they end, since the others would wait for one that failed. */
	for (unsigned int i = 1; i <= JOBS; i++) {
		ASSERT_GT(wait(&status), 0);
		ASSERT_EQ(0, status);
	}

	TH_LOG("%zu MiB written, %zu MiB read", (size_t)disk_number(&d, OCM_A_WRITTEN) / MiB,
	       (size_t)disk_number(&d, OCM_A_READ) / MiB);
	EXPECT_GE(disk_number(&d, OCM_A_WRITTEN), PART);
	EXPECT_GE(disk_number(&d, OCM_A_READ), ROOM / 2);
	EXPECT_EQ(kills, read_number("/proc/vmstat", "oom_kill"));
}

static void prepare(void)
{
	require_disturb();
	require_nodes(2);
	if (read_number("/proc/meminfo", "MemTotal") * KiB > 1024 * MiB)
		ksft_exit_skip("this machine has over 1 GiB of memory\n");
	pool_up("--lend 128M");
}

TEST_MAIN(prepare())

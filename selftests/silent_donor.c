// SPDX-License-Identifier: GPL-2.0-only
/* A donor that stops answering causes SIGBUS in time, and no loss. */
#include "common/donors.h"
#include "common/harness.h"

#define LENGTH		(64 * PAGE)
#define HALF		(LENGTH / 2)
#define TIMEOUT_MS	scaled(2000, 5000)
/* A timeout that is long beside the delays of a busy machine. */
#define MEASURED_MS	5000
#define LONG_TIMEOUT_MS	50000

FIXTURE(silent) {
	struct cgroup cg;
	struct region r;
};

FIXTURE_SETUP(silent)
{
	node_up(0, "--no-probe --suspicion %zu", scaled(1, 4));
	self->cg = cgroup_new(NULL, 4 * MiB);
	self->r = region_with(LENGTH, 1, 1);
	pattern_fill(self->r.p, 0, LENGTH, 1);
	region_evict(&self->r);
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, MADV_RANDOM));
}

FIXTURE_TEARDOWN_PARENT(silent)
{
	path_restore(1);
	EXPECT_EQ(0, cgroup_get(&self->cg, "memory.events", "oom_kill"));
	cgroup_remove(&self->cg);
}

TEST_F(silent, sigbus_after_the_timeout_and_data_after_the_return)
{
	char *p = self->r.p;
	uint64_t start, waited;
	pid_t syncer, writer;
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	pattern_fill(p, 0, HALF, 2);
	path_cut(1, FROM_DONOR);
	set_timeout(MEASURED_MS);

	syncer = spawn(_exit(errno_of(msync(p, LENGTH, MS_SYNC))));
	writer = spawn(_exit(errno_of(write(ends[1], p + HALF + PAGE, 8))));
	start = now_ms();
	EXPECT_EQ(SIGBUS, try_load(p + HALF, NULL));
	waited = now_ms() - start;
	EXPECT_GE(waited, MEASURED_MS * 9 / 10);
	/* The kernel retries a failed read, which must not double the wait. */
	EXPECT_LT(waited, 2 * MEASURED_MS);
	EXPECT_EQ(EIO, wait_child(syncer));
	EXPECT_EQ(EFAULT, wait_child(writer));

	EXPECT_TRUE(pattern_ok(p, 0, HALF, 2));
	EXPECT_EQ(HALF, region_query(self->r.fd).out_dirty);
	EXPECT_EQ(OCM_DEGRADED, region_query(self->r.fd).out_health);

	set_timeout(LONG_TIMEOUT_MS);
	path_restore(1);
	EXPECT_TRUE(donors_hold(&self->r, HALF, HALF, 1));
	EXPECT_TRUE(donors_hold(&self->r, 0, HALF, 2));
	EXPECT_TRUE(eventually(region_query(self->r.fd).out_health == OCM_HEALTHY));
	region_free(&self->r);
	EXPECT_TRUE(pool_settles());
}

TEST_F(silent, a_writer_out_of_room_gets_sigbus_and_loses_nothing)
{
	struct region r = region_with(16 * MiB, 1, 1);
	volatile size_t *stored = shared_memory(PAGE);

	path_cut(1, FROM_DONOR);
	set_timeout(TIMEOUT_MS);
	EXPECT_EQ(128 + SIGBUS, wait_child(spawn(
		cgroup_enter(&self->cg);
		for (; *stored < r.length; *stored += PAGE)
			pattern_fill(r.p, *stored, PAGE, 2))));
	EXPECT_GT(*stored, 0);

	set_timeout(LONG_TIMEOUT_MS);
	path_restore(1);
	EXPECT_TRUE(donors_hold(&r, 0, *stored, 2));
}

TEST_F(silent, waiters_can_be_killed_and_the_module_unloaded)
{
	struct region r = self->r, large = region_with(16 * MiB, 1, 1);
	pid_t waiters[7];
	uint64_t start;

	pattern_fill(r.p, 0, HALF, 2);
	set_timeout(LONG_TIMEOUT_MS);
	path_cut(1, FROM_DONOR);
	waiters[0] = spawn(try_load(r.p + HALF, NULL));
	waiters[1] = spawn(try_store(r.p + HALF, 0));
	waiters[2] = spawn(msync(r.p, LENGTH, MS_SYNC));
	waiters[3] = spawn(region_range(r.fd, OCM_IOC_EVICT, 0, LENGTH));
	waiters[4] = spawn(mlock(r.p + HALF + PAGE, PAGE));
	waiters[5] = spawn(cgroup_enter(&self->cg); pattern_fill(large.p, 0, large.length, 1));
	sleep_ms(scaled(500, 2000));
	/* It has to wait for the reads and writes above, unless it cancels them. */
	waiters[6] = spawn(region_range(r.fd, OCM_IOC_DISCARD, 0, LENGTH); pause());
	region_free(&r);
	region_free(&large);
	sleep_ms(200);

	/* The latest first, so that none is freed by the end of an earlier one. */
	start = now_ms();
	for (int i = ARRAY_SIZE(waiters) - 1; i >= 0; i--) {
		kill(waiters[i], SIGKILL);
		EXPECT_EQ(128 + SIGKILL, wait_child(waiters[i]))
			TH_LOG("waiter %d", i);
	}
	EXPECT_LT(now_ms() - start, LONG_TIMEOUT_MS / 10);
	EXPECT_EQ(0, module_remove());
	EXPECT_LT(now_ms() - start, LONG_TIMEOUT_MS / 2);
}

TEST_MAIN(require_donors(1); require_shaping(); pool_default())

// SPDX-License-Identifier: GPL-2.0-only
/* The module unloads once it has no users, and no sooner. Its RDMA device can go at any time. */
#include "../lib/churn.h"
#include "../lib/donors.h"
#include "../lib/harness.h"

#define JOBS	2

/* One for each job: reclaim in a shared cgroup can keep a dead job's mappings for a moment. */
FIXTURE(unload) {
	struct cgroup cg[JOBS];
};

FIXTURE_SETUP(unload)
{
	for (size_t i = 0; i < JOBS; i++)
		self->cg[i] = cgroup_new(NULL, CHURN_LIMIT);
	node_up(0, "--no-probe");
}

FIXTURE_TEARDOWN_PARENT(unload)
{
	for (size_t i = 0; i < JOBS; i++)
		cgroup_remove(&self->cg[i]);
	/* Long before the lease would do it. */
	EXPECT_TRUE(eventually(node_counter(1, "lent") == 0));
}

TEST_F(unload, not_while_it_is_open_or_mapped)
{
	int fd = device_open();
	struct region r;

	EXPECT_EQ(EWOULDBLOCK, module_remove());
	close(fd);
	r = region_new_remote(MiB, 1);
	close(r.fd);
	EXPECT_EQ(EWOULDBLOCK, module_remove());
	EXPECT_TRUE(pattern_ok(r.p, 0, MiB, 1));
	pattern_fill(r.p, 0, MiB, 2);
	munmap(r.p, MiB);
	EXPECT_EQ(0, module_remove());
	EXPECT_EQ(ENOENT, errno_of(access(OCM_DEVICE_PATH, F_OK)));
}

TEST_F(unload, right_after_sigkill)
{
	uint64_t random = test_seed();

	for (size_t round = 0; round < scaled(4, 1); round++) {
		pid_t jobs[JOBS];

		if (round)
			node_up(0, "--no-probe");
		for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
			uint64_t seed = random_next(&random);

			jobs[i] = spawn(cgroup_enter(&self->cg[i]); churn(seed));
		}
		ASSERT_TRUE(eventually(status_number(OCM_A_BORROWED)));
		churn_wait(&random);
		for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
			kill(jobs[i], SIGKILL);
		for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
			ASSERT_EQ(128 + SIGKILL, wait_child(jobs[i]));
		ASSERT_EQ(0, module_remove());
		ASSERT_TRUE(eventually(node_counter(1, "lent") == 0));
	}
}

/*
 * The removal runs in real time, so it preempts the module's worker the moment that the
 * listener lets it go on. Busy loops keep the worker from finishing in the meantime.
 */
TEST(the_device_can_go_while_the_listener_is_preempted)
{
	const char *provider = getenv("OCM_TEST_PROVIDER");

	if (!provider)
		SKIP(return, "OCM_TEST_PROVIDER is not set");
	for (size_t round = 0; round < scaled(1, 3); round++) {
		ASSERT_EQ(0, node_run(1, "for i in 1 2; do nice -n -10 sh -c 'while :; do :; done' & "
					 "busy=\"$busy $!\"; done; "
					 "chrt -f 1 sh -c 'sleep 0.2; exec rdma link delete %s0'; "
					 "kill $busy; wait", provider));
		/* This fails if the device is still there. */
		rdma_link(1, true);
		ASSERT_TRUE(eventually(!node_run(1, "ocmctl status -nbo device | grep -q %s0",
						 provider)));
	}
}

TEST_MAIN(require_disturb(); require_nodes(2); pool_default())

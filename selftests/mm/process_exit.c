// SPDX-License-Identifier: GPL-2.0-only
/* However a process ends, its memory goes back to the donors. */
#include <pthread.h>

#include "../lib/churn.h"
#include "../lib/harness.h"

FIXTURE(ending) {
	struct cgroup cg;
};

FIXTURE_SETUP(ending)
{
	self->cg = cgroup_new(NULL, CHURN_LIMIT);
}

FIXTURE_TEARDOWN_PARENT(ending)
{
	EXPECT_EQ(0, cgroup_get(&self->cg, "memory.events", "oom_kill"));
	cgroup_remove(&self->cg);
	EXPECT_TRUE(pool_settles());
}

TEST_F(ending, the_last_user_frees_the_region)
{
	const uint64_t lent = pool_lent();
	struct region r = region_new_remote(MiB, 1);
	pid_t heir;

	close(r.fd);
	heir = spawn(raise(SIGSTOP); must(pattern_ok(r.p, 0, MiB, 1)));
	ASSERT_EQ(heir, waitpid(heir, NULL, WUNTRACED));
	munmap(r.p, MiB);
	EXPECT_GE(pool_lent(), lent + MiB);
	kill(heir, SIGCONT);
	EXPECT_EQ(0, wait_child(heir));
}

TEST_F(ending, sigkill_at_random_moments)
{
	uint64_t random = test_seed();

	for (size_t round = 0; round < scaled(24, 8); round++) {
		uint64_t seed = random_next(&random);
		pid_t pid = spawn(cgroup_enter(&self->cg); churn(seed));

		churn_wait(&random);
		kill(pid, SIGKILL);
		ASSERT_EQ(128 + SIGKILL, wait_child(pid));
		ASSERT_TRUE(node_settles());
	}
}

static void *churn_thread(void *seed)
{
	churn((uintptr_t)seed);
}

static void exit_under_busy_threads(uint64_t random)
{
	pthread_t thread;

	for (int i = 0; i < 2; i++)
		must(!pthread_create(&thread, NULL, churn_thread,
				     (void *)(uintptr_t)random_next(&random)));
	churn_wait(&random);
}

TEST_F(ending, exit_at_random_moments)
{
	uint64_t random = test_seed();

	for (size_t round = 0; round < scaled(12, 4); round++) {
		uint64_t seed = random_next(&random);

		ASSERT_EQ(0, wait_child(spawn(cgroup_enter(&self->cg);
					      exit_under_busy_threads(seed))));
		ASSERT_TRUE(node_settles());
	}
}

TEST_MAIN(pool_default())

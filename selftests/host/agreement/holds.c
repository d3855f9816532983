// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module's code keeps the invariants.
 *
 *   OCM_SIM_SEEDS=N               runs N seeds of each profile
 *   OCM_SIM_REPLAY=PROFILE:SEED   prints the trace of one run, in place of the tests
 */
#include <kselftest_harness.h>

#include "simulation.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 3600

#define SEEDS		40
#define SOAK_SEEDS	1000

static unsigned long nr_seeds(void)
{
	const char *seeds = getenv("OCM_SIM_SEEDS"), *soak = getenv("OCM_TEST_SOAK");

	if (seeds)
		return strtoul(seeds, NULL, 10);
	return soak && !strcmp(soak, "1") ? SOAK_SEEDS : SEEDS;
}

TEST(invariants_hold)
{
	struct simulation simulation = {};
	unsigned long seeds = nr_seeds();

	for (simulation.profile = 0; simulation.profile < NR_PROFILES; simulation.profile++) {
		for (unsigned long seed = 1; seed <= seeds; seed++) {
			ASSERT_TRUE(simulate(&simulation, seed, false)) {
				simulate(&simulation, seed, true);
				TH_LOG("replay with OCM_SIM_REPLAY=%s:%lu",
				       profile_names[simulation.profile], seed);
			}
		}
	}

	TH_LOG("%lu seeds of each of %d profiles had", seeds, NR_PROFILES);
	for (int counter = 0; counter < NR_COUNTERS; counter++) {
		printf("# %10lu %s\n", simulation.count[counter], counter_names[counter]);
		EXPECT_TRUE(simulation.count[counter] || counter >= FIRST_RARE_COUNTER)
			TH_LOG("no %s", counter_names[counter]);
	}
}

TEST(a_seed_decides_the_run)
{
	struct simulation first = { .profile = PARTITIONS_AND_RESTARTS }, other = first, again = first;

	simulate(&first, 1, false);
	simulate(&other, 2, false);
	simulate(&again, 1, false);
	EXPECT_EQ(0, memcmp(first.count, again.count, sizeof(first.count)));
	EXPECT_NE(0, memcmp(first.count, other.count, sizeof(first.count)));
}

static int replay(const char *run)
{
	struct simulation simulation = {};

	for (; simulation.profile < NR_PROFILES; simulation.profile++) {
		size_t length = strlen(profile_names[simulation.profile]);

		if (!strncmp(run, profile_names[simulation.profile], length) && run[length] == ':')
			return !simulate(&simulation, strtoul(run + length + 1, NULL, 10), true);
	}
	fprintf(stderr, "OCM_SIM_REPLAY is not PROFILE:SEED\n");
	return 2;
}

int main(int argc, char **argv)
{
	const char *run = getenv("OCM_SIM_REPLAY");

	return run ? replay(run) : test_harness_run(argc, argv);
}

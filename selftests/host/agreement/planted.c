// SPDX-License-Identifier: GPL-2.0-only
/* The simulation finds each bug of bugs.h, as a violation of the invariant named there. */
#include <kselftest_harness.h>

#include "simulation.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

/* Any change to the module reshuffles the runs, so this is far more than a bug needs. */
#define MAX_SEEDS	2000

enum {
#define BUG(name, ...) BUG_##name,
#include "bugs.h"
#undef BUG
};

/* The copies of the module's files read this. */
int planted_bug;

static void find_bug(struct __test_metadata *_metadata, int bug, enum profile profile,
		     enum invariant invariant)
{
	struct simulation simulation = { .profile = profile, .only = invariant };
	unsigned long seed = 1;

	planted_bug = bug;
	while (seed <= MAX_SEEDS && simulate(&simulation, seed, false))
		seed++;
	ASSERT_EQ(invariant, simulation.violated);
	TH_LOG("seed %lu violates %s: %s", seed, invariant_names[invariant], simulation.violation);

	planted_bug = -1;
	EXPECT_TRUE(simulate(&simulation, seed, false))
		TH_LOG("that seed fails without the bug too");
}

#define BUG(name, profile, invariant, ...)				\
	TEST(name)							\
	{								\
		find_bug(_metadata, BUG_##name, profile, invariant);	\
	}
#include "bugs.h"

TEST_HARNESS_MAIN

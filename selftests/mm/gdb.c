// SPDX-License-Identifier: GPL-2.0-only
/* gdb can print and set remote memory in a program that it attaches to. */
#include <inttypes.h>

#include "../lib/harness.h"

TEST(gdb_prints_and_sets_remote_memory)
{
	struct region r = region_new_remote(64 * PAGE, 1);
	pid_t pid = spawn(pause());
	const char *said;
	char wanted[32];

	/* Without symbols, for speed. */
	said = node_output(0, "gdb -nx -batch -readnever -iex 'set auto-solib-add off' -p %d "
			   "-ex 'print/x *(unsigned long long *)%p' "
			   "-ex 'set *(unsigned long long *)%p = %#" PRIx64 "' 2>&1",
			   pid, r.p + 9 * PAGE, r.p, pattern_word(0, 2));
	snprintf(wanted, sizeof(wanted), "= %#" PRIx64 "\n", pattern_word(9 * PAGE, 1));
	EXPECT_NE(NULL, strstr(said, wanted))
		TH_LOG("gdb said: %s", said);
	EXPECT_TRUE(donors_hold(&r, 0, 8, 2));
	EXPECT_TRUE(donors_hold(&r, 8, r.length - 8, 1));
}

TEST_MAIN(pool_default())

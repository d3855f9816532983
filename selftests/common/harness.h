/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's test harness, and all of the helpers. */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <kselftest_harness.h>

#include "cgroup.h"
#include "genl.h"
#include "pattern.h"
#include "pool.h"
#include "region.h"
#include "util.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

/* In place of TEST_HARNESS_MAIN: runs the statements once, then the tests. */
#define TEST_MAIN(...)							\
	int main(int argc, char **argv)					\
	{								\
		__VA_ARGS__;						\
		return test_harness_run(argc, argv);			\
	}

/* pool_up() with no options of the test's own. */
static inline void pool_default(void)
{
	pool_up("%s", "");
}

#endif

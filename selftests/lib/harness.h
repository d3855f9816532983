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

static inline unsigned int count_cases(void)
{
	unsigned int count = 0;

	for (struct __fixture_metadata *f = __fixture_list; f; f = f->next) {
		unsigned int variants = 0;

		for (struct __fixture_variant_metadata *v = f->variant; v; v = v->next)
			variants++;
		for (struct __test_metadata *t = f->tests; t; t = t->next)
			count += variants ?: 1;
	}
	return count;
}

/*
 * In place of TEST_HARNESS_MAIN: runs the statements once, then the tests.
 * With --count it only prints how many cases there are, and needs no pool.
 */
#define TEST_MAIN(...)							\
	int main(int argc, char **argv)					\
	{								\
		if (argc == 2 && !strcmp(argv[1], "--count"))		\
			return printf("%u\n", count_cases()) < 0;	\
		__VA_ARGS__;						\
		return test_harness_run(argc, argv);			\
	}

/* pool_up() with no options of the test's own. */
static inline void pool_default(void)
{
	pool_up("%s", "");
}

#endif

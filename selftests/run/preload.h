/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests that run under the preload library: in a cluster, or on the host over a mock. */
#ifndef SELFTESTS_PRELOAD_H
#define SELFTESTS_PRELOAD_H

#include <malloc.h>

#include "../../tools/preload/contract.h"
#include "../../tools/preload/device.h"
#include "../lib/harness.h"

/* Above what the C++ library allocates as it starts. */
#define THRESHOLD	(128 * KiB)
/* More than any pool under test has, and less than the address space. */
#define TOO_MUCH	(8 * MiB * MiB)

/* Starts this program again under the library. */
static inline void preload(char **argv, bool thin)
{
	if (getenv(RUN_ENV_THRESHOLD))
		return;
#ifdef MOCK_LIBRARY
	setenv("LD_PRELOAD", MOCK_LIBRARY, 1);
	setenv(RUN_ENV_THRESHOLD, "131072", 1);
	setenv(RUN_ENV_THIN, thin ? "1" : "0", 1);
	execv(argv[0], argv);
#else
	char *words[64] = { "ocmctl", "run", "--quiet", "--threshold=128K", thin ? "--thin" : "--" };

	for (size_t i = 0; argv[i] && i + 6 < ARRAY_SIZE(words); i++)
		words[i + 5] = argv[i];
	pool_default();
	execvp(words[0], words);
#endif
	die("cannot start again: %m");
}

/* The line of /proc/self/maps for @address, or "". Counts the lines before it. */
static inline const char *map_line(const void *address, size_t *count)
{
	static __thread char line[512];
	FILE *maps = fopen("/proc/self/maps", "re");

	must(maps);
	for (*count = 0; fgets(line, sizeof(line), maps); ++*count) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);

		if (start <= (uintptr_t)address && (uintptr_t)address < end)
			break;
		line[0] = '\0';
	}
	fclose(maps);
	return line;
}

static inline size_t map_entries(void)
{
	size_t count;

	map_line(NULL, &count);
	return count;
}

static inline bool is_remote(void *address)
{
	size_t count;
	const char *line = map_line(address, &count);

	return strstr(line, "oncilla") && strchr(line, ' ')[4] == 's';
}

/* The library's descriptor for the region, or -1. */
static inline int own_region(struct ocm_ioc_query *query)
{
	for (int fd = 3; fd < 1024; fd++) {
		*query = (struct ocm_ioc_query){ .size = sizeof(*query) };
		if (!device_call(fd, OCM_IOC_QUERY, query))
			return fd;
	}
	return -1;
}

static inline struct ocm_ioc_query own_counters(void)
{
	struct ocm_ioc_query query;

	must(own_region(&query) >= 0);
	return query;
}

static inline char *filled(size_t size, unsigned int seed)
{
	char *block = malloc(size);

	must(block);
	pattern_fill(block, 0, size, seed);
	return block;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests that run under "ocmctl run". */
#ifndef SELFTESTS_PRELOAD_H
#define SELFTESTS_PRELOAD_H

#include <malloc.h>

#include "../../tools/preload/contract.h"
#include "../lib/harness.h"

/* Above what the C++ library allocates as it starts. */
#define THRESHOLD	(128 * KiB)
#define THRESHOLD_OPTION	"--threshold=128K"
/* More than any pool under test has, and less than the address space. */
#define TOO_MUCH	(8 * MiB * MiB)

/* Starts this program again under "ocmctl run", with up to two options. */
static inline void preload(char **argv, char *option, char *other)
{
	char *words[64] = { "ocmctl", "run", "--quiet", option ?: "--quiet", other ?: "--" };

	if (getenv(RUN_ENV_KEY))
		return;
	for (size_t i = 0; argv[i] && i + 6 < ARRAY_SIZE(words); i++)
		words[i + 5] = argv[i];
	pool_default();
	execvp(words[0], words);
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

/* The id of the region that is mapped at @address, or 0. */
static inline uint64_t region_at(void *address)
{
	size_t count;
	const char *name = strstr(map_line(address, &count), "oncilla:");

	return name ? strtoull(name + strlen("oncilla:"), NULL, 10) : 0;
}

static inline bool is_remote(void *address)
{
	return region_at(address);
}

/* A counter of this process's region, such as OCM_A_REMOTE; 0 if it has none. */
static inline uint64_t own_counter(int type)
{
	const struct genl_reply *reply = genl_ask(OCM_CMD_REGION_GET, NLM_F_DUMP);

	must(!reply->error && reply->count <= ARRAY_SIZE(reply->msgs));
	for (unsigned int i = 0; i < reply->count; i++)
		if (genl_number(&reply->msgs[i], OCM_A_PID) == (uint64_t)getpid())
			return genl_number(&reply->msgs[i], type);
	return 0;
}

/* Sends what it can of a range to the donors. */
static inline void push_out(void *start, size_t length)
{
	must(!msync(start, length, MS_SYNC));
	/* On 6.1 the first only splits large folios, which unmaps them. */
	must(!madvise(start, length, MADV_PAGEOUT) && !madvise(start, length, MADV_POPULATE_READ) &&
	     !madvise(start, length, MADV_PAGEOUT));
}

static inline char *filled(size_t size, unsigned int seed)
{
	char *block = malloc(size);

	must(block);
	pattern_fill(block, 0, size, seed);
	return block;
}

#endif

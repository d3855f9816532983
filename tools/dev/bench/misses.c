// SPDX-License-Identifier: GPL-2.0-only
/*
 * misses CGROUP.PROCS MIB THREADS load|store FIFO
 *
 * For a profiler: random accesses, and nothing else, between "enable" and
 * "disable" on the control FIFO of perf. Prints how many pages they missed.
 */
#include <pthread.h>

#include "common.h"

#define SECONDS		5
#define MAX_THREADS	64

static volatile uint64_t *words;
static size_t pages;
static bool storing;
static double end;

static void *touch(void *seed)
{
	while (now() < end) {
		for (int n = 0; n < 64; n++) {
			size_t page = next_random(seed, pages);

			if (storing)
				words[page * PAGE_WORDS] = value(page);
			check(page * PAGE_WORDS, words[page * PAGE_WORDS], value(page));
		}
	}
	return NULL;
}

static void touch_for(double seconds, size_t count)
{
	static uint64_t seeds[MAX_THREADS];
	pthread_t threads[MAX_THREADS];

	end = now() + seconds;
	for (size_t i = 0; i < count; i++) {
		seeds[i] += value(i);
		if (pthread_create(&threads[i], NULL, touch, &seeds[i]))
			errx(1, "cannot start a thread");
	}
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static uint64_t faults(int region)
{
	struct ocm_info info;

	if (ocm_query(region, &info, sizeof(info)))
		err(1, "ocm_query");
	return info.faults;
}

int main(int argc, char **argv)
{
	uint64_t before;
	size_t threads;
	int region;

	if (argc != 6)
		errx(2, "usage: misses CGROUP.PROCS MIB THREADS load|store FIFO");
	pages = number(argv[2]) * MIB / PAGE;
	threads = number(argv[3]);
	if (!pages || !threads || threads > MAX_THREADS)
		errx(2, "MIB must not be 0, and THREADS from 1 to %d", MAX_THREADS);
	storing = !strcmp(argv[4], "store");
	enter_cgroup(argv[1]);
	words = map_memory("1", pages * PAGE, &region);
	for (size_t page = 0; page < pages; page++)
		words[page * PAGE_WORDS] = value(page);
	if (ocm_flush(region, 0, pages * PAGE))
		err(1, "ocm_flush");

	/* Warm up, until the cache is in its steady state. */
	touch_for(SECONDS, threads);
	before = faults(region);
	write_file(argv[5], "enable\n");
	touch_for(SECONDS, threads);
	write_file(argv[5], "disable\n");
	printf("%ju\n", faults(region) - before);
	return 0;
}

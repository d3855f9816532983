// SPDX-License-Identifier: GPL-2.0-only
/*
 * sweep CGROUP.PROCS MIB THREADS PASSES warm|cold
 *
 * Fills three arrays of MIB each, then makes passes of a[i] += b[i] + c[i], with a share
 * of i for each thread. "cold" evicts them in between. Prints what the passes cost: pages
 * read, faults that fetched their page, and faults that waited.
 */
#include <pthread.h>

#include "common.h"

#define MAX_THREADS	1024

static volatile uint64_t *words;
static size_t length, threads, passes;
static pthread_barrier_t barrier;

static uint64_t load(size_t page, uint64_t added)
{
	check(page * PAGE_WORDS, words[page * PAGE_WORDS], value(page) + added);
	return value(page) + added;
}

static void *sweep(void *argument)
{
	size_t thread = *(size_t *)argument;

	for (size_t pass = 0; pass < passes; pass++) {
		pthread_barrier_wait(&barrier);
		for (size_t i = thread * length / threads; i < (thread + 1) * length / threads; i++) {
			uint64_t sum = load(length + i, 0) + load(2 * length + i, 0);

			words[i * PAGE_WORDS] = load(i, pass * sum) + sum;
		}
	}
	return NULL;
}

/* From fdinfo, since ocm_query() has no count of waits. */
static size_t counter(int region, const char *field)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", region);
	return read_field(path, field);
}

int main(int argc, char **argv)
{
	static pthread_t ids[MAX_THREADS];
	static size_t numbers[MAX_THREADS];
	size_t read, faults, waits;
	int region;

	if (argc != 6)
		errx(2, "usage: sweep CGROUP.PROCS MIB THREADS PASSES warm|cold");
	length = number(argv[2]) * MIB / PAGE;
	threads = number(argv[3]);
	passes = number(argv[4]);
	if (!length || !threads || threads > MAX_THREADS)
		errx(2, "MIB must not be 0, and THREADS from 1 to %d", MAX_THREADS);
	enter_cgroup(argv[1]);
	words = map_memory("1", 3 * length * PAGE, &region);
	for (size_t i = 0; i < length; i++)
		for (size_t page = i; page < 3 * length; page += length)
			words[page * PAGE_WORDS] = value(page);
	if (!strcmp(argv[5], "cold") && ocm_evict(region, 0, 3 * length * PAGE))
		err(1, "ocm_evict");

	read = counter(region, "ocm-read");
	faults = counter(region, "ocm-faults");
	waits = counter(region, "ocm-waits");
	pthread_barrier_init(&barrier, NULL, threads);
	for (size_t i = 0; i < threads; i++) {
		numbers[i] = i;
		if (pthread_create(&ids[i], NULL, sweep, &numbers[i]))
			errx(1, "cannot start a thread");
	}
	for (size_t i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
	printf("%zu %zu %zu\n", (counter(region, "ocm-read") - read) / PAGE,
	       counter(region, "ocm-faults") - faults, counter(region, "ocm-waits") - waits);
	return 0;
}

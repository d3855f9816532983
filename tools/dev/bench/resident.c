// SPDX-License-Identifier: GPL-2.0-only
/*
 * resident CGROUP.PROCS MIB
 *
 * Random loads, then random increments, in a region that fits its cgroup and in anonymous
 * memory. Prints the nanoseconds for an access to each. They take turns every few
 * milliseconds, since the host's load changes faster than a round lasts.
 */
#include "common.h"

#define BATCH	16384
#define BATCHES	128

enum { REGION, ANON, KINDS };

static uint64_t *maps[KINDS];
static size_t count;

static double batch(volatile uint64_t *words, uint64_t seed, int increment)
{
	double start = now();

	for (int n = 0; n < BATCH; n++) {
		size_t i = next_random(&seed, count);

		if (increment)
			words[i] += increment;
		else
			check(i, words[i], value(i));
	}
	return (now() - start) * 1e9 / BATCH;
}

/* The mean, since a median would hide the faults that follow writeback. */
static void run(const char *name, int increment)
{
	double sums[KINDS] = {};

	for (int n = 0; n < BATCHES; n++) {
		for (int turn = 0; turn < KINDS; turn++) {
			int kind = (n + turn) % KINDS;

			sums[kind] += batch(maps[kind], value(n), increment);
		}
	}
	printf("%s %.2f %.2f\n", name, sums[REGION] / BATCHES, sums[ANON] / BATCHES);
}

int main(int argc, char **argv)
{
	size_t size;

	if (argc != 3)
		errx(2, "usage: resident CGROUP.PROCS MIB");
	size = number(argv[2]) * MIB;
	count = size / sizeof(uint64_t);
	/* Filled first, so that it takes none of the cgroup's room. */
	maps[ANON] = map_local(size);
	fill_words(maps[ANON], count);
	enter_cgroup(argv[1]);
	maps[REGION] = map_memory("1", size, NULL);
	fill_words(maps[REGION], count);

	run("load", 0);
	run("update", 1);

	/* Undoing every increment must leave the first values. */
	for (int n = 0; n < BATCHES; n++)
		batch(maps[REGION], value(n), -1);
	check_words(maps[REGION], count);
	return 0;
}

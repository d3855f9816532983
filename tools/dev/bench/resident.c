// SPDX-License-Identifier: GPL-2.0-only
/*
 * resident CGROUP.PROCS anon|COPIES MIB
 *
 * Random loads, then random increments, in memory that fits its cgroup. Prints
 * the nanoseconds for each.
 */
#include "common.h"

#define BATCH	65536

static volatile uint64_t *words;
static size_t count;

static size_t run(const char *name, double seconds, bool storing)
{
	double start = now();
	uint64_t seed = 1;
	size_t done = 0;

	for (; now() - start < seconds; done += BATCH) {
		for (int n = 0; n < BATCH; n++) {
			size_t i = next_random(&seed, count);

			if (storing)
				words[i]++;
			else
				check(i, words[i], value(i));
		}
	}
	printf("%s %.2f\n", name, (now() - start) * 1e9 / (double)done);
	return done;
}

int main(int argc, char **argv)
{
	size_t stores, size;
	uint64_t seed = 1;
	uint64_t *map;

	if (argc != 4)
		errx(2, "usage: resident CGROUP.PROCS anon|COPIES MIB");
	size = number(argv[3]) * MIB;
	count = size / sizeof(*words);
	enter_cgroup(argv[1]);
	map = map_memory(argv[2], size, NULL);
	fill_words(map, count);
	words = map;

	run("load", 1, false);
	stores = run("update", 2, true);

	/* Undoing every increment must leave the first values. */
	while (stores--)
		words[next_random(&seed, count)]--;
	check_words(map, count);
	return 0;
}

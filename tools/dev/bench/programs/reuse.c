// SPDX-License-Identifier: GPL-2.0-only
/* reuse MIB COUNT: the milliseconds to allocate and free a block, at first and then on average. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double cycles(size_t size, long count)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 0; i < count; i++) {
		void *volatile block = malloc(size);

		if (!block)
			err(EXIT_FAILURE, "malloc");
		free(block);
	}
	clock_gettime(CLOCK_MONOTONIC, &end);
	return ((double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) / 1e6) /
	       (double)count;
}

int main(int argc, char **argv)
{
	size_t size;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: reuse MIB COUNT");
	size = strtoul(argv[1], NULL, 10) << 20;
	printf("first %f\n", cycles(size, 1));
	printf("later %f\n", cycles(size, strtol(argv[2], NULL, 10) - 1));
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * job_mmap MIB
 *
 * Appends MIB to a log whose segments are private anonymous mappings, and reads it twice.
 */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SEGMENT_MIB	4
#define SEGMENT_BYTES	(SEGMENT_MIB << 20)
#define SEGMENT_WORDS	(SEGMENT_BYTES / sizeof(uint64_t))

int main(int argc, char **argv)
{
	size_t mib = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	size_t count = (mib + SEGMENT_MIB - 1) / SEGMENT_MIB;
	uint64_t seed = 1, sum = 0;
	uint64_t **segments;

	if (!count)
		errx(2, "usage: job_mmap MIB");
	segments = calloc(count, sizeof(*segments));
	if (!segments)
		err(1, "calloc");
	for (size_t s = 0; s < count; s++) {
		segments[s] = mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (segments[s] == MAP_FAILED)
			err(1, "mmap");
		for (size_t i = 0; i < SEGMENT_WORDS; i++) {
			seed = seed * 6364136223846793005 + 1;
			segments[s][i] = seed >> 16;
		}
	}

	for (int pass = 1; pass <= 2; pass++) {
		for (size_t s = 0; s < count; s++)
			for (size_t i = 0; i < SEGMENT_WORDS; i++)
				sum = sum * 31 + segments[s][i];
		printf("pass %d: %20ju\n", pass, (uintmax_t)sum);
		fflush(stdout);
	}
	for (size_t s = 0; s < count; s++)
		if (munmap(segments[s], SEGMENT_BYTES))
			err(1, "munmap");
	free(segments);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Passes large buffers round a ring of ranks, and prints a checksum for each
 * round. Buffers are freed between rounds, so that the next ones have the addresses
 * of registrations that MPI has cached.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <mpi.h>

#define ROUNDS		3
#define WORDS		((size_t)1 << 18)
#define ARRAY_WORDS	(4 * WORDS)

static uint64_t *allocate(size_t words)
{
	uint64_t *block = malloc(words * sizeof(*block));

	if (!block)
		abort();
	return block;
}

/* As a memory limit would, without also starving MPI. */
static void push_out(void *block, size_t size)
{
	msync(block, size, MS_SYNC);
	/* On 6.1 this only splits large folios, which unmaps them and hides them from the next. */
	madvise(block, size, MADV_PAGEOUT);
	madvise(block, size, MADV_POPULATE_READ);
	madvise(block, size, MADV_PAGEOUT);
}

static void show_mapping(const void *address)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512], *rest;

	if (!maps)
		abort();
	while (fgets(line, sizeof(line), maps))
		if (strtoull(line, &rest, 16) <= (uintptr_t)address &&
		    (uintptr_t)address < strtoull(rest + 1, NULL, 16))
			fprintf(stderr, "received into %s", line);
	fclose(maps);
}

int main(int argc, char **argv)
{
	uint64_t *array = allocate(ARRAY_WORDS);
	int rank, ranks;

	MPI_Init(&argc, &argv);
	setlinebuf(stdout);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (size_t i = 0; i < ARRAY_WORDS; i++)
		array[i] = i * 0x9e3779b97f4a7c15 + rank;
	push_out(array, ARRAY_WORDS * sizeof(*array));

	for (size_t round = 0; round < ROUNDS; round++) {
		uint64_t *in = allocate(WORDS), sum = 0, total;

		/* What is sent was written first, and has left local memory. */
		MPI_Sendrecv(array + round * WORDS + 1, WORDS, MPI_UINT64_T, (rank + 1) % ranks, 0,
			     in, WORDS, MPI_UINT64_T, (rank + ranks - 1) % ranks, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		for (size_t i = 0; i < WORDS; i++)
			sum = sum * 31 + in[i];
		show_mapping(in + WORDS / 2);
		free(in);
		MPI_Reduce(&sum, &total, 1, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);
		if (!rank)
			printf("round %zu: %016" PRIx64 "\n", round, total);
	}
	free(array);
	return MPI_Finalize();
}

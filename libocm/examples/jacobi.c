// SPDX-License-Identifier: MIT
/*
 * Heat in a square plate, by Jacobi iteration on a grid that all ranks map.
 * MPI only starts the ranks and tells them the grid's name.
 *
 *	mpicc jacobi.c -locm -o jacobi && mpirun ./jacobi [SIDE [STEPS]]
 *
 * Rank 0 then solves it alone in local memory, and fails unless every bit agrees.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <oncillasync.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#define TIMEOUT_MS	300000

static size_t side;

static size_t argument(int argc, char **argv, int index, size_t unset, size_t least)
{
	size_t value;
	char *end;

	if (argc <= index)
		return unset;
	value = strtoul(argv[index], &end, 10);
	if (end == argv[index] || *end || value < least || value > 1000000)
		errx(2, "usage: jacobi [SIDE [STEPS]], with a side of 3 or more, and both up to 1000000");
	return value;
}

/* Initialises rows [first, end) of both grids. The rows differ, so that a stale one shows. */
static void start(double *grids, size_t first, size_t end)
{
	for (size_t i = first * side; i < end * side; i++)
		grids[i] = grids[side * side + i] = i < side ? 100 : (double)(i % 97) / 10;
}

/* Step n reads grid n % 2 and writes the other. The edges never change. */
static void relax(double *grids, size_t step, size_t first, size_t end)
{
	const double *old = grids + step % 2 * side * side;
	double *next = grids + (step + 1) % 2 * side * side;

	for (size_t row = first ? first : 1; row < end && row < side - 1; row++)
		for (size_t i = row * side + 1; i < (row + 1) * side - 1; i++)
			next[i] = (old[i - side] + old[i + side] + old[i - 1] + old[i + 1]) / 4;
}

/* Releases this rank's rows of one grid, and acquires the two rows beside them. */
static void exchange(int region, struct ocm_barrier *barrier, size_t grid, size_t first, size_t end)
{
	uint64_t row = side * sizeof(double), base = grid * side * row;

	if (ocm_release(region, base + first * row, (end - first) * row) ||
	    ocm_barrier_wait(barrier, TIMEOUT_MS) ||
	    (first > 0 && ocm_acquire(region, base + (first - 1) * row, row)) ||
	    (end < side && ocm_acquire(region, base + end * row, row)))
		err(1, "cannot exchange rows");
}

static int compare(int region, const double *grids, size_t steps, int ranks)
{
	size_t cells = side * side, result = steps % 2 * cells, wrong = 0;
	double *serial = calloc(2 * cells, sizeof(double)), sum = 0;

	if (!serial || ocm_acquire(region, result * sizeof(double), cells * sizeof(double)))
		err(1, "cannot compare");
	start(serial, 0, side);
	for (size_t step = 0; step < steps; step++)
		relax(serial, step, 0, side);
	for (size_t i = result; i < result + cells; i++) {
		wrong += grids[i] != serial[i];
		sum += grids[i];
	}
	free(serial);
	printf("%d ranks, %zu steps: mean %.9f, and %zu of %zu cells differ from the serial result\n",
	       ranks, steps, sum / (double)cells, wrong, cells);
	return wrong != 0;
}

/* Rank 0 creates the region, and unlinks it as soon as all ranks have it open. */
static int open_shared(int rank, uint64_t size)
{
	struct ocm_attr attr = { .size = sizeof(attr), .copies = 1 };
	char name[32] = "";
	int region = -1;

	if (rank == 0) {
		uint64_t unique;

		if (getrandom(&unique, sizeof(unique), 0) < 0)
			err(1, "getrandom");
		snprintf(name, sizeof(name), "jacobi-%016" PRIx64, unique);
		region = ocm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, size, &attr);
		if (region < 0)
			err(1, "cannot create the grid (OCM_VERBOSE=1 says more)");
	}
	MPI_Bcast(name, sizeof(name), MPI_CHAR, 0, MPI_COMM_WORLD);
	if (rank != 0)
		region = ocm_open(name, O_RDWR, 0, 0, NULL);
	if (region < 0)
		err(1, "cannot open the grid (OCM_VERBOSE=1 says more)");
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0 && ocm_unlink(name))
		err(1, "ocm_unlink");
	return region;
}

int main(int argc, char **argv)
{
	const struct ocm_span nothing = { 0, 0 };
	int rank, ranks, region, status = 0;
	size_t steps, first, end, bytes;
	struct ocm_barrier *barrier;
	double *grids;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	side = argument(argc, argv, 1, 1000, 3);
	steps = argument(argc, argv, 2, 100, 0);
	first = side * rank / ranks;
	end = side * (rank + 1) / ranks;

	/* Two grids, then the barrier. Rows need not start on a page. */
	bytes = 2 * side * side * sizeof(double);
	region = open_shared(rank, bytes + OCM_BARRIER_SIZE(ranks));
	grids = ocm_map(region);
	barrier = ocm_barrier_open(region, bytes, ranks, &nothing);
	if (!grids || !barrier)
		err(1, "cannot use the grid");

	start(grids, first, end);
	exchange(region, barrier, 0, first, end);
	for (size_t step = 0; step < steps; step++) {
		relax(grids, step, first, end);
		exchange(region, barrier, (step + 1) % 2, first, end);
	}
	if (rank == 0)
		status = compare(region, grids, steps, ranks);

	ocm_barrier_close(barrier);
	ocm_munmap(grids);
	close(region);
	MPI_Finalize();
	return status;
}

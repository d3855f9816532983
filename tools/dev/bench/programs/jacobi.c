// SPDX-License-Identifier: GPL-2.0-only
/*
 * jacobi MIB
 *
 * Jacobi's method for Laplace's equation, on two grids that together take MIB. Prints a
 * line for each sweep.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define COLUMNS	2000
#define SWEEPS	4

/* Returns the sum of a diagonal, which depends on every row. */
static double sweep(double *to, const double *from, size_t rows)
{
	double sum = 0;

	for (size_t row = 1; row < rows - 1; row++) {
		size_t first = row * COLUMNS;

		for (size_t i = first + 1; i < first + COLUMNS - 1; i++)
			to[i] = (from[i - COLUMNS] + from[i - 1] + from[i + 1] + from[i + COLUMNS]) / 4;
		sum += to[first + row % COLUMNS];
	}
	return sum;
}

int main(int argc, char **argv)
{
	size_t mib = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	size_t rows = (mib << 20) / (2 * sizeof(double) * COLUMNS);
	double *grids[2];

	if (!rows)
		errx(2, "usage: jacobi MIB");
	grids[0] = calloc(rows * COLUMNS, sizeof(double));
	grids[1] = calloc(rows * COLUMNS, sizeof(double));
	if (!grids[0] || !grids[1])
		err(1, "calloc");
	for (size_t i = 0; i < rows * COLUMNS; i++) {
		grids[0][i] = (int)(i * i % 1021);
		grids[1][i] = grids[0][i];
	}

	for (int n = 0; n < SWEEPS; n++) {
		printf("sweep %d: %.15e\n", n + 1, sweep(grids[!(n % 2)], grids[n % 2], rows));
		fflush(stdout);
	}
	free(grids[0]);
	free(grids[1]);
	return 0;
}

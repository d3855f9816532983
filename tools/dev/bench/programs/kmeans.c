// SPDX-License-Identifier: GPL-2.0-only
/*
 * kmeans MIB
 *
 * Lloyd's algorithm, on points and labels that together take MIB. Prints a line for each
 * iteration. Coordinates are integers, since an emulated guest would otherwise spend its
 * time on floating point.
 */
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define DIMENSIONS	16
#define CLUSTERS	3
#define ITERATIONS	4

struct point {
	long x[DIMENSIONS];
};

static struct point centres[CLUSTERS];

static int nearest(const struct point *point, long *least)
{
	int best = 0;

	*least = LONG_MAX;
	for (int c = 0; c < CLUSTERS; c++) {
		long distance = 0;

		for (int d = 0; d < DIMENSIONS; d++)
			distance += (point->x[d] - centres[c].x[d]) * (point->x[d] - centres[c].x[d]);
		if (distance < *least) {
			*least = distance;
			best = c;
		}
	}
	return best;
}

static void iterate(const struct point *points, int *labels, size_t count)
{
	struct point sums[CLUSTERS] = {};
	long members[CLUSTERS] = {};
	size_t moved = 0, error = 0;

	for (size_t i = 0; i < count; i++) {
		long distance;
		int c = nearest(&points[i], &distance);

		moved += labels[i] != c;
		labels[i] = c;
		error += distance;
		members[c]++;
		for (int d = 0; d < DIMENSIONS; d++)
			sums[c].x[d] += points[i].x[d];
	}
	for (int c = 0; c < CLUSTERS; c++)
		for (int d = 0; members[c] && d < DIMENSIONS; d++)
			centres[c].x[d] = sums[c].x[d] / members[c];
	printf("%12zu moved, error %20zu\n", moved, error);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	size_t mib = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	size_t count = (mib << 20) / (sizeof(struct point) + sizeof(int));
	unsigned int seed = 1;
	struct point *points;
	int *labels;

	if (count < CLUSTERS)
		errx(2, "usage: kmeans MIB");
	points = malloc(count * sizeof(*points));
	labels = calloc(count, sizeof(*labels));
	if (!points || !labels)
		err(1, "malloc");
	for (size_t i = 0; i < count; i++) {
		for (int d = 0; d < DIMENSIONS; d++) {
			seed = seed * 1664525 + 1013904223;
			points[i].x[d] = seed >> 20;
		}
	}
	for (int c = 0; c < CLUSTERS; c++)
		centres[c] = points[c];

	for (int n = 0; n < ITERATIONS; n++)
		iterate(points, labels, count);
	free(points);
	free(labels);
	return 0;
}

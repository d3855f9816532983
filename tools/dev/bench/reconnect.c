// SPDX-License-Identifier: GPL-2.0-only
/*
 * reconnect MIB FILE: holds a thin region, and breaks the link by writing 1 to FILE. Prints
 * the milliseconds from there until a word of every extent has been read: "total", and
 * "extra" for what that takes more than on a link that works.
 */
#include <unistd.h>

#include "common.h"

#define EXTENT		(4 * MIB)
#define TRIALS		7
/* A node waits a little between two attempts to connect. */
#define PAUSE_US	400000

static double read_extents(int region, size_t size)
{
	double start = now();

	for (size_t at = 0; at < size; at += EXTENT) {
		uint64_t word = 0;

		if (ocm_get(region, at, &word, sizeof(word), NULL))
			err(1, "ocm_get");
		check(at, word, value(at));
	}
	return (now() - start) * 1e3;
}

int main(int argc, char **argv)
{
	struct ocm_attr attr = { .size = sizeof(attr), .flags = OCM_ATTR_THIN, .copies = 1 };
	double total[TRIALS], extra[TRIALS];
	size_t size;
	int region;

	if (argc != 3)
		errx(2, "usage: reconnect MIB FILE");
	size = number(argv[1]) * MIB;
	region = ocm_create(size, &attr);
	if (region < 0 || ocm_reserve(region, 0, size))
		err(1, "cannot create a region");
	for (size_t at = 0; at < size; at += EXTENT)
		if (ocm_put(region, at, &(uint64_t){ value(at) }, sizeof(uint64_t), NULL))
			err(1, "ocm_put");
	read_extents(region, size);

	for (int i = 0; i < TRIALS; i++) {
		usleep(PAUSE_US);
		write_file(argv[2], "1");
		total[i] = read_extents(region, size);
		extra[i] = total[i] - read_extents(region, size);
	}
	printf("total %.1f\nextra %.1f\n", quantile(total, TRIALS, 50), quantile(extra, TRIALS, 50));
	return 0;
}

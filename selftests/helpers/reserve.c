// SPDX-License-Identifier: GPL-2.0-only
/* reserve MIB RANK: has that donor hold a region of this size, and uses both its ends. */
#include <stdlib.h>

#include "../lib/pattern.h"
#include "../lib/region.h"

int main(int argc, char **argv)
{
	struct region region;
	size_t length;
	int fd;

	if (argc != 3)
		die("usage: reserve MIB RANK");
	length = strtoul(argv[1], NULL, 0) * MiB;
	fd = device_open();
	errno = region_create(fd, length, 1, strtol(argv[2], NULL, 0));
	must(!errno);
	region = region_map(fd, length);
	pattern_fill(region.p, 0, MiB, 1);
	pattern_fill(region.p, length - MiB, MiB, 1);
	return !donors_hold(&region, 0, MiB, 1) || !donors_hold(&region, length - MiB, MiB, 1);
}

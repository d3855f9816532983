// SPDX-License-Identifier: GPL-2.0-only
/*
 * borrow BYTES RANK [hold]: writes a region on that donor and reads it back.
 * With "hold", it stays in the background with the region. If the region cannot
 * be created, the exit status is the errno.
 */
#include <stdlib.h>

#include "common/pattern.h"
#include "common/region.h"

int main(int argc, char **argv)
{
	struct region r;
	size_t length;
	int fd, err;

	if (argc < 3)
		die("usage: borrow BYTES RANK [hold]");
	length = strtoull(argv[1], NULL, 0);
	fd = device_open();
	err = region_create(fd, length, 1, (int)strtol(argv[2], NULL, 0));
	if (err)
		return err;

	r = region_map(fd, length);
	pattern_fill(r.p, 0, length, 1);
	region_evict(&r);
	must(pattern_ok(r.p, 0, length, 1));
	if (argc > 3) {
		must(!daemon(1, 0));
		pause();
	}
	return 0;
}

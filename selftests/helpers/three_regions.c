// SPDX-License-Identifier: GPL-2.0-only
/*
 * three_regions: holds 14 MiB of regions, of which 6 MiB are resident, together with
 * a child. It waits for the end of its input.
 */
#include <stdio.h>
#include <sys/mman.h>

#include "../lib/pattern.h"
#include "../lib/region.h"

static struct region filled(size_t length)
{
	struct region region = region_new(length);

	pattern_fill(region.p, 0, length, 1);
	return region;
}

int main(void)
{
	struct region both = filled(8 * MiB), mapped = filled(4 * MiB), open = filled(2 * MiB);
	pid_t child;

	region_evict(&both);
	must(dup(both.fd) >= 0);
	must(!close(mapped.fd));
	must(!munmap(open.p, open.length));
	child = fork();
	must(child >= 0);
	while (getchar() != EOF)
		;
	return child ? wait_child(child) : 0;
}

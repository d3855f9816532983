// SPDX-License-Identifier: GPL-2.0-only
/*
 * hold MIB COPIES RANK: keeps a pattern on the donors (RANK -1 is any), and says
 * "ready". On SIGTERM it reads the pattern back, and succeeds if that is intact.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "../lib/pattern.h"
#include "../lib/region.h"

#define SEED	7

int main(int argc, char **argv)
{
	struct region region;
	sigset_t term;
	size_t length;
	int fd;

	if (argc != 4)
		die("usage: hold MIB COPIES RANK");
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);

	length = strtoul(argv[1], NULL, 0) * MiB;
	fd = device_open();
	errno = region_create(fd, length, strtoul(argv[2], NULL, 0), strtol(argv[3], NULL, 0));
	must(!errno);
	region = region_map(fd, length);
	pattern_fill(region.p, 0, length, SEED);
	region_evict(&region);
	puts("ready");
	fflush(stdout);

	while (sigwaitinfo(&term, NULL) < 0)
		;
	return !donors_hold(&region, 0, length, SEED);
}

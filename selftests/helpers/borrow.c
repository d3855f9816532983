// SPDX-License-Identifier: GPL-2.0-only
/*
 * borrow BYTES RANK [hold]: writes a region on that donor and reads it back.
 * With "hold", it stays in the background with the region. If the region cannot
 * be created, the exit status is the errno.
 */
#include <stdlib.h>

#include "../lib/pattern.h"
#include "../lib/region.h"

/* Returns in a child. The parent exits once the child writes to the descriptor, or dies. */
static int detach(void)
{
	int ends[2];
	pid_t pid;
	char byte;

	must(!pipe(ends));
	pid = fork();
	must(pid >= 0);
	if (!pid)
		return ends[1];
	close(ends[1]);
	_exit(read(ends[0], &byte, 1) == 1 ? 0 : wait_child(pid));
}

int main(int argc, char **argv)
{
	struct region r;
	size_t length;
	int fd, err, ready;

	if (argc < 3)
		die("usage: borrow BYTES RANK [hold]");
	length = strtoull(argv[1], NULL, 0);
	ready = argc > 3 ? detach() : -1;
	fd = device_open();
	err = region_create(fd, length, 1, (int)strtol(argv[2], NULL, 0));
	if (err)
		return err;

	r = region_map(fd, length);
	pattern_fill(r.p, 0, length, 1);
	region_evict(&r);
	must(pattern_ok(r.p, 0, length, 1));
	if (ready >= 0) {
		setsid();
		for (fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			close(fd);
		must(write(ready, "", 1) == 1);
		pause();
	}
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * rebuild repair|drain MIB RANK COMMAND...
 *
 * Fills a region whose first copy is on RANK, and runs COMMAND, which must kill
 * or drain that node. Prints the MiB/s at which the data reached its new place:
 * for a drain while COMMAND runs, for a repair while the region is degraded.
 */
#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define POLL_US		10000
#define PATIENCE	180

static void run(char **command)
{
	int status;
	pid_t pid;

	errno = posix_spawnp(&pid, command[0], NULL, NULL, command, environ);
	if (errno || waitpid(pid, &status, 0) < 0)
		err(1, "%s", command[0]);
	if (status)
		errx(1, "%s failed", command[0]);
}

/* Returns the time at which the region was first seen in @state. */
static double await_state(int region, enum ocm_state state)
{
	double start = now();
	struct ocm_info info;

	while (now() - start < PATIENCE) {
		if (ocm_query(region, &info, sizeof(info)))
			err(1, "ocm_query");
		if (info.state == state)
			return now();
		usleep(POLL_US);
	}
	errx(1, "the region never became %s", state == OCM_STATE_HEALTHY ? "healthy" : "degraded");
}

int main(int argc, char **argv)
{
	struct ocm_attr attr = { .size = sizeof(attr), .flags = OCM_ATTR_NODE };
	double start, end;
	uint64_t *words;
	bool repair;
	size_t size;
	int region;

	if (argc < 5)
		errx(2, "usage: rebuild repair|drain MIB RANK COMMAND...");
	repair = !strcmp(argv[1], "repair");
	size = number(argv[2]) * MIB;
	attr.node = number(argv[3]);
	attr.copies = repair ? 2 : 1;

	words = map_local(size);
	fill_words(words, size / sizeof(*words));
	region = ocm_create(size, &attr);
	if (region < 0 || ocm_put(region, 0, words, size, NULL))
		err(1, "cannot fill a region");

	start = now();
	run(argv + 4);
	if (repair)
		start = await_state(region, OCM_STATE_DEGRADED);
	end = await_state(region, OCM_STATE_HEALTHY);

	memset(words, 0, size);
	if (ocm_get(region, 0, words, size, NULL))
		err(1, "ocm_get");
	check_words(words, size / sizeof(*words));
	printf("%s %.2f\n", argv[1], (double)size / MIB / (end - start));
	return 0;
}

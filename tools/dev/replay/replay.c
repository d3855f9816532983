// SPDX-License-Identifier: GPL-2.0-only
/*
 * replay NAME COMMAND [ARG...]
 *
 * Records the pages that COMMAND touches, and prints a row for each share that is local: NAME, the
 * peak in MiB, the share, the pages read back by LRU, drop-behind and the optimum, and the misses
 * of the first two.
 */
#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model.h"

#define MIN_PEAK	(4 * HUGE_PAGES)

static _Noreturn void run_recorded(char **command, int trace_fd)
{
	char *self = realpath("/proc/self/exe", NULL), *library;
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (!self || asprintf(&library, "%s/librecord.so", dirname(self)) < 0 ||
	    setenv("LD_PRELOAD", library, 1) || dup2(null, STDOUT_FILENO) < 0 ||
	    dup2(trace_fd, TRACE_FD) < 0)
		err(1, "preparing to record");
	execvp(command[0], command);
	err(1, "%s", command[0]);
}

static void record(struct trace *trace, char **command)
{
	struct trace_event event;
	int fds[2], status;
	FILE *events;
	pid_t child;

	if (pipe2(fds, O_CLOEXEC))
		err(1, "pipe");
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child)
		run_recorded(command, fds[1]);
	close(fds[1]);

	events = fdopen(fds[0], "r");
	if (!events)
		err(1, "fdopen");
	while (fread(&event, sizeof(event), 1, events)) {
		if ((long)event.page + event.freed >= TRACE_MAX_PAGES)
			errx(1, "%s uses descriptor %d, which is for the trace", command[0], TRACE_FD);
		trace_add(trace, event.page, event.freed);
	}
	fclose(events);
	if (waitpid(child, &status, 0) < 0 || status)
		errx(1, "%s failed", command[0]);
}

int main(int argc, char **argv)
{
	struct trace trace = {};
	long peak;

	if (argc < 3)
		errx(2, "usage: replay NAME COMMAND [ARG...]");
	record(&trace, argv + 2);
	peak = trace_peak(&trace);
	if (peak < MIN_PEAK)
		errx(1, "%s touched under %ld MiB of large allocations", argv[2], MIN_PEAK / 256);

	for (int share = 75; share >= 50; share -= 25) {
		long limit = peak * share / 100;
		struct model_counts lru = model_replay(&trace, limit, MODEL_LRU);
		struct model_counts drop = model_replay(&trace, limit, MODEL_DROP_BEHIND);

		printf("%-10s %5ld %5d%% %10ld %10ld %10ld %10ld %10ld\n", argv[1], peak / 256, share,
		       lru.read, drop.read, trace_optimum(&trace, limit), lru.misses, drop.misses);
	}
	trace_destroy(&trace);
	return 0;
}

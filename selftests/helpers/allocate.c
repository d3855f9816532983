// SPDX-License-Identifier: GPL-2.0-only
/*
 * allocate STEP...: a program that knows nothing of Oncilla. It exits with 3 when
 * malloc() fails, and with 1 when a byte is wrong.
 *
 *   NUMBER   allocate that many MiB     fill, check, free   on the last block
 *   fork     go on in a child           daemon              likewise, without waiting
 *   drop     give up root               kill                end by SIGKILL
 *   wait     print the PID, and wait for SIGUSR1
 *   count    print the PID, and at SIGRTMAX exit with 10 + the number of SIGRTMINs
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../lib/pattern.h"

static char *block;
static size_t size;
static unsigned int seed;

/* Returns how often @counted came first. */
static int await_signal(int last, int counted)
{
	int number, count = 0;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, last);
	sigaddset(&set, counted);
	sigprocmask(SIG_BLOCK, &set, NULL);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	while (!sigwait(&set, &number) && number != last)
		count++;
	return count;
}

static void take(const char *step)
{
	pid_t child;

	if (!strcmp(step, "fill")) {
		pattern_fill(block, 0, size, ++seed);
	} else if (!strcmp(step, "check")) {
		must(pattern_ok(block, 0, size, seed));
	} else if (!strcmp(step, "free")) {
		free(block);
		block = NULL;
	} else if (!strcmp(step, "fork")) {
		child = fork_child();
		if (child) {
			int status = wait_child(child);

			exit(pattern_ok(block, 0, size, seed) ? status : 1);
		}
	} else if (!strcmp(step, "daemon")) {
		must(!daemon(1, 1));
	} else if (!strcmp(step, "drop")) {
		become_user(NOBODY);
	} else if (!strcmp(step, "kill")) {
		raise(SIGKILL);
	} else if (!strcmp(step, "wait")) {
		await_signal(SIGUSR1, SIGUSR1);
	} else if (!strcmp(step, "count")) {
		exit(10 + await_signal(SIGRTMAX, SIGRTMIN));
	} else {
		size = strtoull(step, NULL, 10) * MiB;
		seed = 0;
		must(size);
		block = malloc(size);
		if (!block)
			exit(errno == ENOMEM ? 3 : 1);
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		take(argv[i]);
	return 0;
}

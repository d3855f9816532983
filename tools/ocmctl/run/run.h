/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_RUN_H
#define OCMCTL_RUN_H

#include "../lib/util.h"

#define refuse(...)		errx(EXIT_NOT_STARTED, __VA_ARGS__)
#define refuse_errno(...)	err(EXIT_NOT_STARTED, __VA_ARGS__)

/* limit.c: the cgroup of --local */
void limit_prepare(uint64_t bytes);
/*
 * Moves the child into the cgroup. If systemd makes the cgroup, this does not return:
 * it execs systemd-run, which runs "ocmctl run" again, and that calls limit_resume().
 */
void limit_enter(char **command);
/* Moves the signal witness into the command's cgroup, if ocmctl made that cgroup. */
void limit_enter_witness(void);
/* Returns the command if systemd-run started this process for limit_enter(), else NULL. */
char **limit_resume(void);
void limit_remove(void);

/* child.c: the command's process */
void child_exec(char **command) __attribute__((noreturn));
/* Returns the status, as waitpid() does. */
int child_run(char **command);

/* stats.c: the totals of the command's regions */
struct run_stats {
	uint64_t regions;
	uint64_t peak;
	uint64_t read;
	uint64_t written;
	uint64_t stall_ns;
	uint64_t refusals;
	int refusal;		/* the errno of the last */
	uint64_t running;	/* processes that outlive the command */
};

/* Opens the socket for reports, and passes its address to the library in the environment. */
void stats_listen(void);
/* Handles the processes' reports until @fd is readable. */
void stats_serve(int fd);
const struct run_stats *stats_finish(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_RUN_H
#define OCMCTL_RUN_H

#include <linux/oncilla.h>

#include "../lib/util.h"

#define refuse(...)		errx(EXIT_NOT_STARTED, __VA_ARGS__)
#define refuse_errno(...)	err(EXIT_NOT_STARTED, __VA_ARGS__)

#define NO_LIMIT	UINT64_MAX

struct request {
	uint64_t local;		/* or NO_LIMIT */
	uint64_t threshold;	/* or 0, for all memory */
	uint32_t copies;
	bool thin;
	bool encrypt;
	bool quiet;
	const char *unserved;	/* from program_obstacle() */
};

/* limit.c: the cgroup of --local */
struct limit {
	uint64_t bytes;		/* the lowest that applies, or NO_LIMIT */
	bool by_cgroup;
	bool by_module;		/* no cgroup is certain to apply it */
	bool may_swap;
	char *cgroup;		/* the tightest cgroup, if it will outlast the command */
};

struct limit limit_prepare(uint64_t bytes);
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

/* program.c: why the library cannot serve the command, such as "statically linked"; or NULL */
const char *program_obstacle(const char *command);

/* child.c: the command's process */
void child_exec(char **command) __attribute__((noreturn));
/* Returns the status, as waitpid() does. */
int child_run(char **command);

/* summary.c: the group of the command's heaps, and what it says of them in the end */
const char *summary_cause(int error);
/* Returns the group's key. */
uint64_t summary_begin(const struct request *request, const struct limit *limit);
/* Has the module note the group's peak until @fd is readable. */
void summary_sample_until(int fd);
void summary_print(const struct request *request, const struct limit *limit, int status);

#endif

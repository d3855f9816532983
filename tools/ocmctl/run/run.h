/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_RUN_H
#define OCMCTL_RUN_H

#include "../lib/util.h"

#define refuse(...)		errx(EXIT_NOT_STARTED, __VA_ARGS__)
#define refuse_errno(...)	err(EXIT_NOT_STARTED, __VA_ARGS__)

/* limit.c: the cgroup of --local */
void limit_prepare(uint64_t bytes);
/* In the child. Where systemd makes the cgroup, it returns from limit_resume() instead. */
void limit_enter(char **command);
/* In another child: joins the command, where we made its cgroup ourselves. */
void limit_follow(void);
/* The command, if this process is such a child. */
char **limit_resume(void);
void limit_remove(void);

/* child.c: the command's process */
void child_exec(char **command) __attribute__((noreturn));
/* Returns the status, as waitpid() does. */
int child_run(char **command);

/* tally.c: what the command's processes do with their regions */
struct tally {
	uint64_t regions;
	uint64_t peak;
	uint64_t read;
	uint64_t written;
	uint64_t stall_ns;
	uint64_t refusals;
	int refusal;		/* the errno of the last */
	uint64_t running;	/* processes that outlive the command */
};

/* Also tells the library, through the environment. */
void tally_listen(void);
/* Serves the processes until @fd can be read. */
void tally_serve(int fd);
const struct tally *tally_finish(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_PROGRAM_H
#define OCMCTL_MEMLOG_PROGRAM_H

#include "writer.h"

struct program {
	char **argv;
	/* If not NULL, the shell gets this when there is no such file. */
	char *script;
};

/* Each ends as the program does. */
void program_run(const struct program *program) __attribute__((noreturn));
void program_run_logged(const struct program *program, struct log_request *request)
	__attribute__((noreturn));

#endif

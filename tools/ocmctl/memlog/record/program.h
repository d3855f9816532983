/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_PROGRAM_H
#define OCMCTL_MEMLOG_PROGRAM_H

#include "writer.h"

struct program {
	char **argv;
	/* If not NULL, this is run with "sh -c" when argv[0] is not found. */
	char *script;
};

/* Both exit with the program's status. */
void program_run(const struct program *program) __attribute__((noreturn));
void program_run_logged(const struct program *program, struct log_request *request)
	__attribute__((noreturn));

#endif

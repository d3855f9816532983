/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_PARALLEL_H
#define OCMCTL_PARALLEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct job {
	/* Results */
	char *output;		/* the end of its standard output and error, to be freed */
	int status;		/* as from waitpid() */
	bool timed_out;

	/* While it runs */
	pid_t pid;
	int output_fd;
	uint64_t deadline;
};

struct job_batch {
	struct job *jobs;
	size_t count;
	size_t parallel;
	uint32_t limit_ms;	/* for each job */
	/* What every job reads on standard input. */
	const char *input;
	size_t input_len;
	/* The command of job @index; it need last only until the next call. */
	char *const *(*argv_of)(size_t index, void *context);
	void *context;
};

/* Runs all jobs to their end, or to their deadline. */
void jobs_run(const struct job_batch *batch);

#endif

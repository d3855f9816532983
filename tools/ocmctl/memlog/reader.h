/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_READER_H
#define OCMCTL_MEMLOG_READER_H

#include "track.h"

enum ending { END_UNKNOWN, END_EXIT, END_SIGNAL };

/* One log. Its texts have been through text_clean(), and its times count from @start_ms. */
struct task {
	uint32_t rank;
	uint32_t size;		/* of its job; 0 if unknown */
	char *run, *job, *host, *command;
	uint64_t start_ms;	/* since 1970 */
	uint64_t interval_ms;

	struct track track;
	struct point peak;
	enum ending ending;
	unsigned int end_code;
	size_t cut_line;	/* the number of an unterminated last line, or 0 */

	char *error;		/* "PATH:LINE: what is wrong" */
};

/*
 * Both fill @task, and return false if they set task->error. Call task_free() in either
 * case. For task_read(), a log that stops before its first sample is no error.
 */
bool task_read(struct task *task, const char *path, uint32_t rank, enum key key);
bool task_read_header(struct task *task, const char *path, uint32_t rank);
void task_free(struct task *task);

#endif

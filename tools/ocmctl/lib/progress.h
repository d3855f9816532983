/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_PROGRESS_H
#define OCMCTL_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A bar that is redrawn on a terminal, and elsewhere a line now and then. */
struct progress {
	FILE *out;		/* NULL shows nothing */
	const char *verb;	/* "moved" */
	uint64_t start, shown_at;
	bool terminal, line_open;
};

#define TOTAL_UNKNOWN	UINT64_MAX

struct progress progress_start(FILE *out, const char *verb);
void progress_show(struct progress *progress, uint64_t done, uint64_t total);
/* Call it before printing anything else. Keeps errno. */
void progress_end(struct progress *progress);

#endif

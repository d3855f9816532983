/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_SAMPLER_H
#define OCMCTL_MEMLOG_SAMPLER_H

#include "writer.h"

struct outcome {
	int status;		/* as from wait() */
	uint64_t max_rss_kib;	/* of the largest process that was waited for */
};

/* Logs the descendants of @root until a struct outcome, or EOF, is read from @fd. */
void sampler_run(const struct log_request *request, pid_t root, int fd);

#endif

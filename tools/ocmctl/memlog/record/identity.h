/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_IDENTITY_H
#define OCMCTL_MEMLOG_IDENTITY_H

#include "../format.h"

struct identity {
	uint32_t rank;
	uint32_t size;		/* of the job, in ranks; 0 if unknown */
	const char *job;	/* may be empty */
	char run[17];		/* the same in all ranks that were started together */
	bool run_is_unique;	/* and, barring a hash collision, in no other run */
};

/* Reads the environment. Returns false, after a warning, if the rank there is invalid. */
bool identity_find(struct identity *identity);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_FINDINGS_H
#define OCMCTL_FINDINGS_H

#include "record.h"
#include "util.h"

enum severity { INFO, OK, SKIP, WARN, FAIL };

/* The results of a command's checks. Each has a result, a check, a message, and perhaps a fix. */
struct findings {
	struct records rows;
	size_t totals[FAIL + 1];
};

/* Records a finding. Plain output prints it at once, since checks can take a while. */
struct record *note(struct findings *findings, enum severity severity, const char *check,
		    const char *fix, const char *format, ...) __printf(5, 6);

#endif

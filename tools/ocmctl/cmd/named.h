/* SPDX-License-Identifier: GPL-2.0-only */
/* What put, get, ls and rm share. */
#ifndef OCMCTL_NAMED_H
#define OCMCTL_NAMED_H

#include <oncillamem.h>
#include <stdio.h>

#define COPY_CHUNK	(4U << 20)

#define PROGRESS_HELP \
	"  -q, --quiet          show no progress bar\n" \
	"      --progress       show it even if standard error is not a terminal\n"

/* Returns @text in quotes, with unprintable bytes escaped; to be freed. Preserves errno. */
char *quoted(const char *text);

/* These print the reason and exit if the check fails. */
void check_region_name(const char *name);
void check_device(void);

/* Explains an errno of libocm. */
const char *named_error(int error);

#endif

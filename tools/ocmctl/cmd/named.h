/* SPDX-License-Identifier: GPL-2.0-only */
/* What the commands for named regions share. */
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
/* Likewise, for the region @name. Asks the nodes which are silent, and what is lost. */
const char *named_error_of(const char *name, int error);

struct silence {
	struct ocm_silent_node *nodes;	/* to be freed */
	int count;
	int64_t wait_ms;		/* until all can be ignored, or -1 if too few nodes answer */
};

struct silence find_silence(void);
/* Names the nodes, and says how long is left; to be freed. There must be one. */
char *describe_silence(const struct silence *silence);

struct records;

/* The region's donors, with commas between; to be freed. @nodes, from NODE_GET, may be empty. */
char *name_donors(const struct ocm_name *name, const struct records *nodes);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_NODEFILE_H
#define OCMCTL_NODEFILE_H

#include <stdio.h>

#include "../lib/addr.h"

#define NODEFILE_MAX_BYTES	(16 << 20)
/* Names that brackets may yield in one file, repeats included. */
#define NODEFILE_MAX_EXPANDED	(1 << 21)
#define NODEFILE_MAX_WARNINGS	8

struct node {
	char *name;		/* in lower case, or an address in its usual form */
	char *address;		/* where RDMA reaches it, if the file says */
	char *domain;		/* or NULL */
	uint16_t port;		/* or 0 */
	unsigned int line;
	struct addr addr;	/* set by resolve_nodes() */
};

/* Something that was ignored, though it may have been meant for us. */
struct nodefile_warning {
	unsigned int line;	/* the first that has it */
	char cause[200];
};

struct nodefile {
	char *source;		/* names the file in messages */
	struct node *nodes;	/* by rank */
	size_t count;
	char error[768];
	struct nodefile_warning warnings[NODEFILE_MAX_WARNINGS];
	size_t nr_warnings;
	bool more_warnings;
};

/*
 * Fills @file from @len bytes of @text. If it returns false, @file holds only
 * an error, as "source:line: cause".
 */
bool nodefile_parse(struct nodefile *file, const char *source, const char *text, size_t len);
/* Prints "rank host" lines that parse to the same nodes. */
void nodefile_print(const struct nodefile *file, FILE *out);
void node_free(struct node *node);
void nodefile_free(struct nodefile *file);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * mremap() for heap memory. The kernel would grow a mapping over offsets that may be in use, and
 * cannot move several VMAs at once. So this moves each VMA, and maps the new part by itself.
 */
#ifndef PRELOAD_REMAP_H
#define PRELOAD_REMAP_H

#include "control.h"

/* Its arguments are valid, and in whole pages. */
struct remap {
	char *old;
	size_t old_length;
	size_t length;
	int flags;
	char *to;		/* as for mremap(), and then the result */
	/* Turns an inaccessible mapping into new memory. Returns 0 or an errno. */
	int (*fill)(char *address, size_t length, int prot);

	/* From remap_survey(), for the part of the old range that is kept: */
	struct vma like;	/* its first VMA */
	unsigned int nr_vmas;
	bool has_heap;
};

/* Returns whether, as anonymous memory, it could be one VMA. */
bool remap_survey(struct remap *remap);
/* For a range that passed the survey, and that grows or moves. Returns 0 or an errno. */
int remap_run(struct remap *remap);

#endif

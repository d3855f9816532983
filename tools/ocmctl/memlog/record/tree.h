/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_TREE_H
#define OCMCTL_MEMLOG_TREE_H

#include "../format.h"

struct pids {
	pid_t *at;
	size_t count;
};

struct usage {
	uint64_t kib[KEY_COUNT];
	/* At least @kib, and more where the kernel has kept a high-water mark. */
	uint64_t peak_kib[KEY_COUNT];
};

/* Whether /proc belongs to our pid namespace. */
bool tree_is_visible(void);
/*
 * Sums every key but Pss over the descendants of @root, less ourselves. False if none has memory.
 * Fills @spaces with a thread of each address space, for pss_measure(); free its array.
 */
bool tree_measure(pid_t root, struct usage *usage, struct pids *spaces);

#endif

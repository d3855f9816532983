/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A region's page cache under a cgroup's limit, around the module's own stride.c and
 * drop_policy.c. Reclaim is a strict LRU of folios, and I/O takes no time. A folio that is made of
 * zeros is stored to, and one that is read back stays clean. Counts are in pages.
 */
#ifndef REPLAY_MODEL_H
#define REPLAY_MODEL_H

#include <stdbool.h>

#include "trace.h"

struct model_counts {
	long read;	/* back from donors */
	long misses;	/* faults that had to start such a read, and wait for it */
	long unused;	/* of those read, the ones that were not touched while cached */
	long huge;	/* folios */
};

enum model_eviction {
	MODEL_LRU,
	MODEL_DROP_BEHIND,
};

struct model *model_create(long pages, long limit, int threads, enum model_eviction eviction);
void model_destroy(struct model *model);

/* As if the program had filled the region, and it had all been evicted. */
void model_fill_remote(struct model *model);

void model_touch(struct model *model, int thread, long page);
struct model_counts model_counts(const struct model *model);

struct model_counts model_replay(const struct trace *trace, long limit,
				 enum model_eviction eviction);

#endif

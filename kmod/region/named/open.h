/* SPDX-License-Identifier: GPL-2.0-only */
/* All of a node's members of one share have one region, and so the same pages. */
#ifndef OCM_REGION_NAMED_OPEN_H
#define OCM_REGION_NAMED_OPEN_H

#include "named/named.h"
#include "region/handle.h"

/* Errors as ocm_named_open(). It is an acquire of all of the region. */
struct ocm_handle *ocm_handle_open_named(const struct ocm_named_params *params, bool *created,
					 wait_queue_head_t *watcher);

/* Another member like @source. */
struct ocm_handle *ocm_handle_join(struct ocm_handle *source, wait_queue_head_t *watcher);

/* -EINVAL unless it is a draft. */
int ocm_region_commit(struct ocm_region *region);

#endif

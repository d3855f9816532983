/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What only a named region can do. All of a node's members of one &struct ocm_named use the
 * same &struct ocm_region, and so the same pages.
 */
#ifndef OCM_REGION_NAMED_NAMED_REGION_H
#define OCM_REGION_NAMED_NAMED_REGION_H

#include "named/named.h"
#include "region/handle.h"

/* acquire.c: makes loads from a range, which is not empty, see what the store holds now. */
int ocm_region_acquire(struct ocm_region *region, u64 start, u64 end);

/* open.c: opening also acquires all of the region. Errors as ocm_named_open(). */
struct ocm_handle *ocm_handle_open_named(const struct ocm_named_params *params, bool *created,
					 wait_queue_head_t *poll_queue);
/* Returns a handle that is a new member, with the access of @source. */
struct ocm_handle *ocm_handle_join(struct ocm_handle *source, wait_queue_head_t *poll_queue);
/* Flushes a draft and publishes its name. -EINVAL unless @region is this node's draft. */
int ocm_region_commit(struct ocm_region *region);

/* atomic.c: the caller has checked @offset. Errors as ocm_named_atomic(). */
int ocm_region_atomic(struct ocm_region *region, enum ocm_named_atomic op, u64 offset, u64 operand,
		      u64 compare, u64 *old);
int ocm_region_load_word(struct ocm_region *region, u64 offset, u64 *value);
/* Waits until the word differs from *@value, and updates *@value. -ETIME at @until. */
int ocm_region_wait_word(struct ocm_region *region, u64 offset, u64 *value, ktime_t until);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* The 64-bit words of a named region, as its donors hold them. Offsets were checked. */
#ifndef OCM_REGION_NAMED_ATOMIC_H
#define OCM_REGION_NAMED_ATOMIC_H

#include "named/named.h"
#include "region/core/region.h"

/* Errors as ocm_named_atomic(). */
int ocm_region_atomic(struct ocm_region *region, enum ocm_named_atomic op, u64 offset, u64 operand,
		      u64 compare, u64 *old);

int ocm_region_load_word(struct ocm_region *region, u64 offset, u64 *value);

/* Waits until the word differs from *@value, and updates that. -ETIME at @until. */
int ocm_region_wait_word(struct ocm_region *region, u64 offset, u64 *value, ktime_t until);

#endif

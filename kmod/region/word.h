/* SPDX-License-Identifier: GPL-2.0-only */
/* The 64-bit words of a named region, as its donors hold them. Offsets were checked. */
#ifndef OCM_REGION_WORD_H
#define OCM_REGION_WORD_H

#include "region/region.h"
#include "store/share.h"

/* Errors as ocm_share_atomic(). */
int ocm_word_change(struct ocm_region *region, enum ocm_share_atomic op, u64 offset, u64 operand,
		    u64 compare, u64 *old);

int ocm_word_load(struct ocm_region *region, u64 offset, u64 *value);

/* Waits until the word differs from *@value, and updates that. -ETIME at @until. */
int ocm_word_wait(struct ocm_region *region, u64 offset, u64 *value, ktime_t until);

#endif

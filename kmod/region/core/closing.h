/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A closed region gives its memory back to the donors from a work item. A program that
 * closes one region and creates another must find that memory free, so a failed
 * allocation waits for such work and tries again.
 */
#ifndef OCM_REGION_CORE_CLOSING_H
#define OCM_REGION_CORE_CLOSING_H

#include "region/core/deadline.h"

/* Drops a user. The last one closes the region. */
void ocm_region_put(struct ocm_region *region);

void ocm_closing_begin(struct ocm_closing *closing, struct ocm_region *region, kuid_t uid);
void ocm_closing_end(struct ocm_closing *closing);

/* How many have ended so far. */
unsigned long ocm_closing_count(void);

/*
 * Whether @err is a lack of memory on the donors, and it is worth another try because some
 * closing has ended since ocm_closing_count() returned @before. Waits for that, killably.
 */
bool ocm_closing_may_help(int err, unsigned long before);

/* Evaluates @take, which returns an errno, and again if closed regions were in its way. */
#define ocm_take_memory(take)						\
({									\
	unsigned long __before = ocm_closing_count();			\
	int __err = (take);						\
									\
	ocm_closing_may_help(__err, __before) ? (take) : __err;		\
})

/* Lets the closed regions go, but for those that wait for a silent donor. Killable. */
void ocm_region_wait_for_closing(void);

/* As ocm_store_reserve() and ocm_store_prepare(), but they also wait for silent donors. */
int ocm_region_reserve(struct ocm_region *region, u64 start, u64 end);
int ocm_region_prepare(struct ocm_region *region, u64 offset, const struct ocm_deadline *deadline);

#endif

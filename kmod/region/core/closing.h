/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A closed region or handle gives its memory back to the donors from a work item, and is "closing"
 * until then. A program that closes one region and creates another must find that memory free, so
 * an allocation that fails waits for what is closing and tries again.
 */
#ifndef OCM_REGION_CORE_CLOSING_H
#define OCM_REGION_CORE_CLOSING_H

#include "region/core/deadline.h"

/* Drops a user. The last one closes the region. */
void ocm_region_put(struct ocm_region *region);

void ocm_closing_begin(struct ocm_closing *closing, struct ocm_region *region, kuid_t uid);
void ocm_closing_end(struct ocm_closing *closing);

/* A sequence number that ocm_closing_end() advances, as does the return of a spare extent. */
unsigned long ocm_closing_seq(void);

/*
 * If @err is a lack of memory on the donors, returns spare extents and waits killably for what is
 * closing. Returns whether to try again: memory went back since ocm_closing_seq() returned @seq.
 */
bool ocm_closing_should_retry(int err, unsigned long seq);

/* Evaluates @expr, which returns an errno, and once more if ocm_closing_should_retry(). */
#define ocm_retry_after_closing(expr)					\
({									\
	unsigned long __seq = ocm_closing_seq();			\
	int __err = (expr);						\
									\
	ocm_closing_should_retry(__err, __seq) ? (expr) : __err;	\
})

/* Waits killably for all that is closing, except what is stuck behind a silent donor. */
void ocm_region_wait_for_closing(void);

/* As ocm_store_reserve() and ocm_store_prepare(), but they also wait for silent donors. */
int ocm_region_reserve(struct ocm_region *region, u64 start, u64 end);
int ocm_region_prepare(struct ocm_region *region, u64 offset, const struct ocm_deadline *deadline);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A closed region gives its memory back to the donors from a work item. A program that
 * closes one region and creates another must find that memory free, so a failed
 * allocation waits for such work and tries again.
 */
#ifndef OCM_REGION_CORE_CLOSING_H
#define OCM_REGION_CORE_CLOSING_H

#include <linux/errno.h>
#include <linux/list.h>
#include <linux/uidgid.h>

struct ocm_region;

/**
 * struct ocm_closing - a region or a handle that is on its way out
 * @link: in the list of them all
 * @region: the region, which outlives the entry
 * @uid: the user who opened it
 * @start: when it was closed
 */
struct ocm_closing {
	struct list_head link;
	struct ocm_region *region;
	kuid_t uid;
	unsigned long start;
};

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

#endif

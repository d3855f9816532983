/* SPDX-License-Identifier: GPL-2.0-only */
/* Waits that end at a timeout, on a fatal signal, or when their region is aborted. */
#ifndef OCM_REGION_CORE_DEADLINE_H
#define OCM_REGION_CORE_DEADLINE_H

#include "region/core/region.h"

/**
 * struct ocm_deadline - one limit for all the waits of an operation
 * @start: when it began
 * @limit: how long it may wait, in jiffies
 * @strict: count from @start. Otherwise count from the region's last
 *	    successful I/O, since a long queue is not a silent donor.
 */
struct ocm_deadline {
	unsigned long start;
	unsigned long limit;
	bool strict;
};

static inline struct ocm_deadline ocm_deadline(void)
{
	return (struct ocm_deadline){ .start = jiffies, .limit = ocm_store_timeout() };
}

/* Whether the caller, or the process that this worker faults for, has a fatal signal. */
bool ocm_fatal_signal_pending(void);

/* Whether the caller has taken such a signal, and is exiting. */
bool ocm_caller_was_killed(void);

/* Returns the jiffies left, or -EINTR, -ETIMEDOUT or -ECANCELED. */
long ocm_deadline_left(struct ocm_region *region, const struct ocm_deadline *deadline);

/* Sleeps before another try. Returns 0, or an error as above. */
int ocm_deadline_pause(struct ocm_region *region, const struct ocm_deadline *deadline,
		       long pause);

/* Nothing wakes a waiter when a donor falls silent, so it looks up this often. */
#define OCM_WAIT_SLICE	((long)HZ / 4)

/* Waits on one of the region's queues. Returns 0, or an error as above. */
#define ocm_region_wait(region, queue, condition, deadline)			\
({										\
	long __left = 0;							\
										\
	while (!(condition)) {							\
		__left = ocm_deadline_left(region, deadline);			\
		if (__left < 0)							\
			break;							\
		__left = min(__left, OCM_WAIT_SLICE);				\
		wait_event_killable_timeout(*(queue),				\
			(condition) || READ_ONCE((region)->dying), __left);	\
		__left = 0;							\
	}									\
	(int)__left;								\
})

/* Evaluates @attempt, and again after each @pause while it returns the errno @busy. */
#define ocm_region_retry(region, attempt, busy, deadline, pause)		\
({										\
	int __ret;								\
										\
	while ((__ret = (attempt)) == (busy) &&					\
	       !(__ret = ocm_deadline_pause(region, deadline, pause)))		\
		;								\
	__ret;									\
})

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* Waits that end at a timeout, on a fatal signal, or when their region is aborted. */
#ifndef OCM_REGION_CORE_DEADLINE_H
#define OCM_REGION_CORE_DEADLINE_H

#include "region/core/region.h"

/*
 * One limit for all the waits of an operation. Unless it is @strict, the time counts from the
 * region's last successful I/O, since a long queue does not mean that a donor is silent.
 */
struct ocm_deadline {
	unsigned long start;	/* when the operation began */
	unsigned long limit;	/* in jiffies */
	bool strict;		/* always count from @start */
};

static inline struct ocm_deadline ocm_deadline(void)
{
	return (struct ocm_deadline){ .start = jiffies, .limit = ocm_store_timeout() };
}

/* As fatal_signal_pending(), but a kernel worker asks about the process whose mm it uses. */
bool ocm_fatal_signal_pending(void);

/* Whether the caller is exiting because of a signal, which is then no longer pending. */
bool ocm_caller_was_killed(void);

/* Returns the jiffies left, or -EINTR, -ETIMEDOUT or -ECANCELED. */
long ocm_deadline_left(struct ocm_region *region, const struct ocm_deadline *deadline);

/* Sleeps before another try. Returns 0, or an error as above. */
int ocm_deadline_pause(struct ocm_region *region, const struct ocm_deadline *deadline,
		       long pause);

/* No wakeup comes when a donor falls silent, so a wait rechecks its deadline this often. */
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

/* Evaluates @expr, and again after each @pause while it returns the errno @retry_on. */
#define ocm_region_retry(region, expr, retry_on, deadline, pause)		\
({										\
	int __ret;								\
										\
	while ((__ret = (expr)) == (retry_on) &&					\
	       !(__ret = ocm_deadline_pause(region, deadline, pause)))		\
		;								\
	__ret;									\
})

#endif

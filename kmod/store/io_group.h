/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An I/O group counts its submitter and each of its I/Os in flight, and whichever ends
 * last calls @release. So a submitter that is killed can leave, and the memory that
 * a device is still using stays.
 */
#ifndef OCM_STORE_IO_GROUP_H
#define OCM_STORE_IO_GROUP_H

#include <linux/atomic.h>
#include <linux/sched.h>

struct ocm_io_group {
	atomic_t refs;
	int error;					/* of any I/O that failed */
	void (*release)(struct ocm_io_group *group);	/* possibly from a softirq */
};

/* A submitter that always waits for the end, and never puts, needs no @release. */
static inline void ocm_io_group_init(struct ocm_io_group *group,
				     void (*release)(struct ocm_io_group *group))
{
	*group = (struct ocm_io_group){ .refs = ATOMIC_INIT(1), .release = release };
}

static inline void ocm_io_group_get(struct ocm_io_group *group)
{
	atomic_inc(&group->refs);
}

void ocm_io_group_put(struct ocm_io_group *group, int error);

/* Whether only the submitter is left. It then sees the results of all the I/Os. */
static inline bool ocm_io_group_is_idle(struct ocm_io_group *group)
{
	return atomic_read_acquire(&group->refs) == 1;
}

/* Sleeps in @state. Returns as wait_event_interruptible_timeout() does. */
long ocm_io_group_wait_timeout(struct ocm_io_group *group, int state, long timeout);

/* Returns the group's error, or -EINTR. */
int ocm_io_group_wait(struct ocm_io_group *group, int state);

#endif

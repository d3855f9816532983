// SPDX-License-Identifier: GPL-2.0-only

#include <linux/mm_types.h>
#include <linux/sched/signal.h>

#include "region/core/deadline.h"

/*
 * No signal can end the wait of an exiting task, so its waits are short. They are not zero: the
 * kernel touches the task's robust futexes at exit, and must reach them to wake their waiters.
 */
#define EXIT_WAIT	(5UL * HZ)
#define KILLED_WAIT	(1UL * HZ)

bool ocm_caller_was_killed(void)
{
	return current->flags & PF_EXITING && current->signal->group_exit_code & 0x7f;
}

/* A transfer's work item that faults for a process gets no signal when that process dies. */
bool ocm_fatal_signal_pending(void)
{
	if (!(current->flags & PF_KTHREAD))
		return fatal_signal_pending(current);
	if (!current->mm)
		return false;
#ifdef CONFIG_MEMCG
	/* Unlike mm_users, the owner is not kept by other workers that use this mm. */
	return !rcu_access_pointer(current->mm->owner);
#else
	return atomic_read(&current->mm->mm_users) == 1;
#endif
}

long ocm_deadline_left(struct ocm_region *region, const struct ocm_deadline *deadline)
{
	unsigned long from = deadline->start, last_progress = READ_ONCE(region->last_progress);
	unsigned long limit = deadline->limit;
	long left;

	if (ocm_fatal_signal_pending())
		return -EINTR;
	if (READ_ONCE(region->dying))
		return -ECANCELED;
	if (!deadline->strict && !ocm_caller_was_killed() && time_after(last_progress, from))
		from = last_progress;
	if (current->flags & PF_EXITING)
		limit = min(limit, ocm_caller_was_killed() ? KILLED_WAIT : EXIT_WAIT);
	left = from + limit - jiffies;
	return left > 0 ? left : -ETIMEDOUT;
}

int ocm_deadline_pause(struct ocm_region *region, const struct ocm_deadline *deadline,
		       long pause)
{
	long left = ocm_deadline_left(region, deadline);

	if (left < 0)
		return left;
	schedule_timeout_killable(min(left, pause));
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only

#include <linux/mm_types.h>
#include <linux/sched/signal.h>

#include "region/core/deadline.h"

/*
 * No signal reaches a task that is exiting, yet the kernel then touches its robust
 * futexes. A donor that answers still serves that, so that their waiters are woken.
 */
#define EXIT_WAIT	(5UL * HZ)
#define KILLED_WAIT	(1UL * HZ)

bool ocm_caller_was_killed(void)
{
	return current->flags & PF_EXITING && current->signal->group_exit_code & 0x7f;
}

/* An engine's worker that faults for a process gets no signal when that one dies. */
bool ocm_fatal_signal_pending(void)
{
	if (!(current->flags & PF_KTHREAD))
		return fatal_signal_pending(current);
	if (!current->mm)
		return false;
#ifdef CONFIG_MEMCG
	/* Unlike the count, this sees through other workers on the same process. */
	return !rcu_access_pointer(current->mm->owner);
#else
	return atomic_read(&current->mm->mm_users) == 1;
#endif
}

long ocm_deadline_left(struct ocm_region *region, const struct ocm_deadline *deadline)
{
	unsigned long from = deadline->start, progress = READ_ONCE(region->progress);
	unsigned long limit = deadline->limit;
	long left;

	if (ocm_fatal_signal_pending())
		return -EINTR;
	if (READ_ONCE(region->dying))
		return -ECANCELED;
	if (!deadline->strict && !ocm_caller_was_killed() && time_after(progress, from))
		from = progress;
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

// SPDX-License-Identifier: GPL-2.0-only

#include <linux/mm_types.h>
#include <linux/sched/signal.h>

#include "region/region.h"

/* An engine's worker that faults for a process gets no signal when that one dies. */
static bool caller_is_gone(void)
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
	long left;

	if (caller_is_gone())
		return -EINTR;
	if (READ_ONCE(region->dying))
		return -ECANCELED;
	if (!deadline->strict && time_after(progress, from))
		from = progress;
	left = from + deadline->limit - jiffies;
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

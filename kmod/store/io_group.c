// SPDX-License-Identifier: GPL-2.0-only
#include <linux/wait_bit.h>

#include "store/io_group.h"

void ocm_io_group_put(struct ocm_io_group *group, int error)
{
	int left;

	if (unlikely(error))
		WRITE_ONCE(group->error, error);
	left = atomic_dec_return(&group->refs);
	if (!left)
		group->release(group);
	else if (left == 1)
		wake_up_var(group);	/* uses only the address: @group may be freed by now */
}

long ocm_io_group_wait_timeout(struct ocm_io_group *group, int state, long timeout)
{
	return ___wait_var_event(group, ___wait_cond_timeout(ocm_io_group_is_idle(group)), state,
				 0, timeout, __ret = schedule_timeout(__ret));
}

int ocm_io_group_wait(struct ocm_io_group *group, int state)
{
	return ocm_io_group_wait_timeout(group, state, MAX_SCHEDULE_TIMEOUT) < 0 ?
	       -EINTR : group->error;
}

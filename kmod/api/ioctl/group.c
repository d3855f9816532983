// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls of a group of heaps. */
#include "api/ioctl/ioctl.h"
#include "named/named.h"
#include "region/cache/clock.h"
#include "region/monitor/group.h"

int ocm_ioctl_group(struct ocm_ioctl *call)
{
	struct ocm_ioc_group *args = &call->arg.group;
	struct ocm_group *group;

	if (args->flags & ~OCM_GROUP_ENCRYPT || args->reserved)
		return -EOPNOTSUPP;
	if (args->copies > OCM_MAX_COPIES)
		return -EINVAL;
	if (args->limit > S64_MAX)
		return -EOVERFLOW;
	if (ocm_check_file_mode(call->file, true))
		return -EBADF;
	ocm_named_count_for_caller();
	group = ocm_group_open(args, ocm_clock_work);
	if (!group)
		return -ENOMEM;
	if (args->flags & OCM_GROUP_ENCRYPT)
		WRITE_ONCE(group->encrypt, true);
	return ocm_ioctl_set_group(call, group);
}

int ocm_ioctl_group_query(struct ocm_ioctl *call)
{
	if (!call->group)
		return -ENODATA;
	if (call->arg.group_query.flags)
		return -EOPNOTSUPP;
	ocm_group_query(call->group, &call->arg.group_query);
	return ocm_ioctl_respond(call);
}

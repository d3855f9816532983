// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls with which the members of a named region synchronise. */
#include <linux/ktime.h>

#include "api/ioctl/ioctl.h"
#include "region/named/named_region.h"

static int ioctl_check_word(struct ocm_region *region, u64 offset)
{
	if (!region->named || !IS_ALIGNED(offset, sizeof(u64)))
		return -EINVAL;
	return ocm_check_range(region, offset, sizeof(u64));
}

static int ioctl_run_atomic(struct ocm_handle *handle, struct ocm_ioc_atomic *atomic)
{
	if (atomic->op != OCM_ATOMIC_CAS && atomic->expected)
		return -EINVAL;
	if (atomic->op == OCM_ATOMIC_LOAD)
		return atomic->value ? -EINVAL :
		       ocm_region_load_word(handle->region, atomic->offset, &atomic->out_old);
	if (!handle->writable)
		return -EBADF;
	return ocm_region_atomic(handle->region, atomic->op == OCM_ATOMIC_ADD ? OCM_NAMED_FETCH_ADD :
				 OCM_NAMED_COMPARE_SWAP, atomic->offset, atomic->value,
				 atomic->expected, &atomic->out_old);
}

int ocm_ioctl_atomic(struct ocm_ioctl *call)
{
	struct ocm_ioc_atomic *atomic = &call->arg.atomic;
	int err;

	if (atomic->op < OCM_ATOMIC_LOAD || atomic->op > OCM_ATOMIC_CAS)
		return -EOPNOTSUPP;
	err = ioctl_check_word(call->region, atomic->offset);
	if (err)
		return err;

	/* Respond early, so as not to change the word if out_old cannot be returned. */
	err = ocm_ioctl_respond(call);
	if (err)
		return err;
	return ocm_uapi_errno(ioctl_run_atomic(call->handle, atomic)) ?: ocm_ioctl_respond(call);
}

int ocm_ioctl_wait(struct ocm_ioctl *call)
{
	struct ocm_ioc_wait *wait = &call->arg.wait;
	ktime_t until = KTIME_MAX;
	int err;

	if (wait->flags || wait->reserved)
		return -EOPNOTSUPP;
	if (wait->timeout_ms < -1)
		return -EINVAL;
	err = ioctl_check_word(call->region, wait->offset);
	if (err)
		return err;

	if (wait->timeout_ms >= 0)
		until = ktime_add_ms(ktime_get(), wait->timeout_ms);
	wait->out_value = wait->value;
	err = ocm_region_wait_word(call->region, wait->offset, &wait->out_value, until);
	if (err == -ETIME)
		return -ETIMEDOUT;
	return ocm_uapi_errno(err) ?: ocm_ioctl_respond(call);
}

int ocm_ioctl_member(struct ocm_ioctl *call)
{
	struct ocm_ioc_member *member = &call->arg.member;
	int alive;

	if (member->flags)
		return -EOPNOTSUPP;
	if (!call->region->named || !member->member)
		return -EINVAL;

	alive = ocm_named_member_alive(call->region->named, member->member);
	if (alive < 0)
		return alive;
	member->out_alive = alive;
	return ocm_ioctl_respond(call);
}

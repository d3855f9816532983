// SPDX-License-Identifier: MIT
/* Atomic operations on a named region, and its members. */
#include <sys/ioctl.h>

#include "internal.h"

int ocm__atomic(const char *fn, int region, enum ocm_atomic_op op, uint64_t offset, uint64_t value,
		uint64_t expected, uint64_t *old)
{
	struct ocm_ioc_atomic args = {
		.size = sizeof(args),
		.op = op,
		.offset = offset,
		.value = value,
		.expected = expected,
	};

	if (ioctl(region, OCM_IOC_ATOMIC, &args)) {
		ocm__explain(fn, STEP_ATOMIC);
		return -1;
	}
	if (old)
		*old = args.out_old;
	return 0;
}

int ocm_atomic_load(int region, uint64_t offset, uint64_t *value)
{
	if (!value)
		return ocm__fail(__func__, EFAULT, "value is NULL");
	return ocm__atomic(__func__, region, OCM_ATOMIC_LOAD, offset, 0, 0, value);
}

int ocm_fetch_add(int region, uint64_t offset, uint64_t addend, uint64_t *old)
{
	return ocm__atomic(__func__, region, OCM_ATOMIC_ADD, offset, addend, 0, old);
}

int ocm_compare_swap(int region, uint64_t offset, uint64_t expected, uint64_t desired,
		     uint64_t *old)
{
	uint64_t seen;

	if (ocm__atomic(__func__, region, OCM_ATOMIC_CAS, offset, desired, expected, &seen))
		return -1;
	if (old)
		*old = seen;
	return seen == expected;
}

int ocm_wait(int region, uint64_t offset, uint64_t value, int timeout_ms, uint64_t *now)
{
	struct ocm_ioc_wait args = {
		.size = sizeof(args),
		.offset = offset,
		.value = value,
		.timeout_ms = timeout_ms,
	};

	if (ioctl(region, OCM_IOC_WAIT, &args))
		return ocm__explain(__func__, STEP_WAIT);
	if (now)
		*now = args.out_value;
	return 0;
}

int ocm__join(const char *fn, int fd, int region, uint32_t *member)
{
	struct ocm_ioc_join args = { .size = sizeof(args), .source = region };

	if (ioctl(fd, OCM_IOC_JOIN, &args)) {
		/* If @region was not open, the open() of @fd may have reused its number. */
		if (fd == region)
			errno = EBADF;
		return ocm__explain(fn, STEP_MEMBER);
	}
	*member = args.out_member;
	return 0;
}

int ocm_join(int region, uint32_t *member)
{
	int fd;

	if (!member)
		return ocm__fail(__func__, EFAULT, "member is NULL");
	fd = ocm__open(__func__);
	if (fd < 0)
		return -1;
	if (ocm__join(__func__, fd, region, member)) {
		ocm__close(fd);
		return -1;
	}
	return ocm__reopen(fd);
}

int ocm_alive(int region, uint32_t member)
{
	struct ocm_ioc_member args = { .size = sizeof(args), .member = member };

	if (ioctl(region, OCM_IOC_MEMBER, &args))
		return ocm__explain(__func__, STEP_MEMBER);
	return (int)args.out_alive;
}

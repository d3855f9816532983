/* SPDX-License-Identifier: GPL-2.0-only */
/* Thin regions and snapshots through the bare device. */
#ifndef SELFTESTS_THIN_H
#define SELFTESTS_THIN_H

#include <sys/ioctl.h>

#include "pool.h"
#include "region.h"

/* A thin region, mapped. */
static inline struct region region_thin(size_t length, unsigned int copies)
{
	struct ocm_ioc_create args = {
		.size = sizeof(args),
		.flags = OCM_CREATE_THIN,
		.length = length,
		.copies = copies,
	};
	int fd = device_open();

	must(!ioctl(fd, OCM_IOC_CREATE, &args));
	return region_map(fd, length);
}

/* A snapshot of @source, mapped. */
static inline struct region region_snapshot(const struct region *source)
{
	struct ocm_ioc_snapshot args = { .size = sizeof(args), .source = source->fd };
	int fd = device_open();

	must(!ioctl(fd, OCM_IOC_SNAPSHOT, &args));
	return region_map(fd, source->length);
}

/* What nodes 1 and 2 report as lent. Later nodes may not be up. */
static inline uint64_t two_donors_lend(void)
{
	return node_counter(1, "lent") + node_counter(2, "lent");
}

#endif

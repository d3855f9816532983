// SPDX-License-Identifier: GPL-2.0-only
/* Regions as sparse files in memory, in place of tools/preload/device.c. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../tools/preload/device.h"

#define POOL_SIZE	(256 << 20)
#define PUNCH		(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)

int device_open(void)
{
	return memfd_create("oncilla", MFD_CLOEXEC);
}

static int copy(int to, int from)
{
	off_t data, hole = 0;

	if (ftruncate(to, lseek(from, 0, SEEK_END)))
		return -1;
	while ((data = lseek(from, hole, SEEK_DATA)) >= 0) {
		off_t out = data;

		hole = lseek(from, data, SEEK_HOLE);
		while (data < hole)
			if (copy_file_range(from, &data, to, &out, hole - data, 0) <= 0)
				return -1;
	}
	return 0;
}

static int act(int fd, unsigned long request, void *args, const struct stat *status)
{
	struct ocm_ioc_snapshot *snapshot = args;
	struct ocm_ioc_create *create = args;
	struct ocm_ioc_query *query = args;
	struct ocm_ioc_range *range = args;

	switch (request) {
	case OCM_IOC_CREATE:
		create->out_id = status->st_ino;
		return ftruncate(fd, create->length);
	case OCM_IOC_SNAPSHOT:
		snapshot->out_id = status->st_ino;
		return copy(fd, snapshot->source);
	case OCM_IOC_QUERY:
		query->out_id = status->st_ino;
		query->out_placed = status->st_blocks * 512;
		errno = ENODATA;
		return status->st_size > POOL_SIZE ? 0 : -1;
	case OCM_IOC_UNRESERVE:
		return fallocate(fd, PUNCH, range->offset, range->length);
	case OCM_IOC_DISCARD:
		return fallocate(fd, PUNCH, range->offset, range->length) ?:
		       fallocate(fd, 0, range->offset, range->length);
	default:
		errno = ENOMEM;
		if (status->st_blocks * 512 + range->length > POOL_SIZE)
			return -1;
		return fallocate(fd, 0, range->offset, range->length);
	}
}

int device_call(int fd, unsigned long request, void *args)
{
	struct stat status;

	return fstat(fd, &status) || act(fd, request, args, &status) ? errno : 0;
}

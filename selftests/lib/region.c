// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "pattern.h"
#include "region.h"

int device_open(void)
{
	int fd = open(OCM_DEVICE_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		die("%s: %m", OCM_DEVICE_PATH);
	return fd;
}

int region_create(int fd, uint64_t length, unsigned int copies, int rank)
{
	struct ocm_ioc_create args = {
		.size = sizeof(args),
		.flags = rank < 0 ? 0 : OCM_CREATE_NODE,
		.length = length,
		.copies = copies,
		.node = rank < 0 ? 0 : rank,
	};

	return errno_of(ioctl(fd, OCM_IOC_CREATE, &args));
}

int region_range(int fd, unsigned long cmd, uint64_t offset, uint64_t length)
{
	struct ocm_ioc_range args = { .size = sizeof(args), .offset = offset, .length = length };

	return errno_of(ioctl(fd, cmd, &args));
}

struct ocm_ioc_query region_query(int fd)
{
	struct ocm_ioc_query args = { .size = sizeof(args) };

	must(!ioctl(fd, OCM_IOC_QUERY, &args));
	return args;
}

struct region region_map(int fd, size_t length)
{
	struct region r = { .fd = fd, .length = length };

	r.p = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	must(r.p != MAP_FAILED);
	return r;
}

struct region region_new(size_t length)
{
	int fd = device_open();

	must(!region_create(fd, length, 0, -1));
	return region_map(fd, length);
}

struct region region_new_remote(size_t length, unsigned int seed)
{
	struct region r = region_new(length);

	pattern_fill(r.p, 0, length, seed);
	region_evict(&r);
	return r;
}

static uint64_t evict_once(const struct region *r)
{
	must(!region_range(r->fd, OCM_IOC_EVICT, 0, r->length));
	return region_query(r->fd).out_resident;
}

void region_evict(const struct region *r)
{
	/* Read-ahead may still be bringing pages in. */
	if (!eventually(!evict_once(r)))
		die("%llu bytes cannot be evicted", region_query(r->fd).out_resident);
}

bool donors_hold(const struct region *r, size_t offset, size_t length, unsigned int seed)
{
	uint64_t before;

	region_evict(r);
	before = region_query(r->fd).out_read;
	if (!pattern_ok(r->p, offset, length, seed))
		return false;
	must(region_query(r->fd).out_read - before >= length);
	return true;
}

void region_free(struct region *r)
{
	must(!munmap(r->p, r->length));
	must(!close(r->fd));
	*r = (struct region){ .fd = -1 };
}

// SPDX-License-Identifier: GPL-2.0-only
#include <time.h>
#include <unistd.h>

#include "backing.h"
#include "device.h"
#include "fds.h"
#include "process.h"
#include "report.h"

/* OCM_IOC_QUERY walks the region's 4 MiB pieces, so queries of a large region are rate-limited. */
#define CHEAP_QUERY	(256 * MIB)
#define QUERY_PAUSE_NS	4000	/* for each piece */

static uint64_t placed, reported_peak, traffic, next_query;
static bool no_traffic;

static int snapshot = -1;

/* Opens a spare descriptor now: a daemon may drop root, or chroot(), before it allocates. */
void backing_setup(void)
{
	if (!geteuid())
		fds_keep(KEPT_SPARE, device_open());
}

int backing_fd(void)
{
	return fds_peek(KEPT_REGION);
}

int backing_create(size_t length)
{
	struct ocm_ioc_create args = {
		.size = sizeof(args),
		.flags = OCM_CREATE_THIN,
		.length = length,
		.copies = settings.copies,
	};
	int fd = device_open(), error = errno;

	/*
	 * Forked processes share the spare's open file, so only the first can create a
	 * region on it.
	 */
	if (fd < 0)
		fd = fds_take(KEPT_SPARE);
	if (fd < 0)
		return error;
	error = device_call(fd, OCM_IOC_CREATE, &args);
	if (error) {
		fds_close(fd);
		return error == EEXIST ? EACCES : error;
	}
	reported_peak = 0;
	traffic = 0;
	fds_keep(KEPT_SPARE, -1);
	fds_keep(KEPT_REGION, fd);
	report_region(RUN_CREATED, backing_fd(), 0);
	return 0;
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void query(void)
{
	struct ocm_ioc_query args = { .size = sizeof(args) };

	if (device_call(backing_fd(), OCM_IOC_QUERY, &args))
		return;
	placed = args.out_placed;
	no_traffic = traffic == args.out_read + args.out_written;
	traffic = args.out_read + args.out_written;
	next_query = placed > CHEAP_QUERY ? now_ns() + placed / OCM_THIN_UNIT * QUERY_PAUSE_NS : 0;
}

bool backing_check(void)
{
	if (fds_get(KEPT_REGION) < 0) {
		/* The program may reuse the number. The mappings keep the region alive. */
		fds_take(KEPT_REGION);
		process_give_up("the program closed the region's descriptor", EBADF);
		no_traffic = false;
		return false;
	}
	if (!next_query || now_ns() >= next_query)
		query();
	return true;
}

bool backing_is_quiet(void)
{
	return no_traffic;
}

static int range_ioctl(unsigned long request, size_t offset, size_t length)
{
	struct ocm_ioc_range args = { .size = sizeof(args), .offset = offset, .length = length };

	return device_call(backing_fd(), request, &args);
}

int backing_reserve(size_t offset, size_t length)
{
	return settings.thin ? 0 : range_ioctl(OCM_IOC_RESERVE, offset, length);
}

int backing_release(size_t offset, size_t length)
{
	if (placed > reported_peak) {
		reported_peak = placed;
		report(RUN_PEAK, placed);
	}
	return range_ioctl(OCM_IOC_UNRESERVE, offset, length);
}

int backing_clear(size_t offset, size_t length)
{
	return settings.thin ? backing_release(offset, length) :
			       range_ioctl(OCM_IOC_DISCARD, offset, length);
}

int backing_snapshot(void)
{
	struct ocm_ioc_snapshot args = { .size = sizeof(args), .source = backing_fd() };
	int error;

	snapshot = device_open();
	if (snapshot < 0)
		return errno;
	error = device_call(snapshot, OCM_IOC_SNAPSHOT, &args);
	if (error)
		backing_drop_snapshot();
	return error;
}

void backing_drop_snapshot(void)
{
	fds_close(snapshot);
	snapshot = -1;
}

void backing_forget(void)
{
	fds_keep(KEPT_REGION, -1);
	fds_keep(KEPT_REPORT, -1);
}

void backing_enter_snapshot(void)
{
	backing_forget();
	fds_keep(KEPT_REGION, snapshot);
	snapshot = -1;
	traffic = 0;
	query();
	reported_peak = placed;
	report_region(RUN_FORKED, backing_fd(), placed);
}

// SPDX-License-Identifier: GPL-2.0-only
/* Borrows memory to see that it works and how fast, through the same ioctls that programs use. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/oncilla.h>

#include "measure.h"
#include "pool.h"
#include "util.h"

#define REGION_SIZE	(4U << 20)
#define SMALL_SIZE	4096
#define SMALL_READS	31
/* Large reads go on for this long, and at least once. */
#define LARGE_NS	100000000

static int transfer(int fd, enum ocm_xfer_op op, void *buffer, uint64_t offset, uint64_t length)
{
	struct ocm_ioc_xfer xfer = {
		.op = op,
		.offset = offset,
		.addr = (uintptr_t)buffer + offset,
		.length = length,
	};
	struct ocm_ioc_batch batch = {
		.size = sizeof(batch),
		.xfers = (uintptr_t)&xfer,
		.count = 1,
		.xfer_size = sizeof(xfer),
	};

	return ioctl(fd, OCM_IOC_TRANSFER, &batch) ? errno : 0;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static int time_reads(int fd, void *buffer, struct measurement *result)
{
	uint64_t times[SMALL_READS], start, bytes = 0;
	int error;

	for (size_t i = 0; i < SMALL_READS; i++) {
		start = now_ns();
		error = transfer(fd, OCM_XFER_GET, buffer, i * SMALL_SIZE, SMALL_SIZE);
		if (error)
			return error;
		times[i] = now_ns() - start;
	}
	qsort(times, SMALL_READS, sizeof(*times), compare_times);
	result->latency_ns = times[SMALL_READS / 2];

	start = now_ns();
	do {
		error = transfer(fd, OCM_XFER_GET, buffer, 0, REGION_SIZE);
		bytes += REGION_SIZE;
	} while (!error && now_ns() - start < LARGE_NS);
	result->bandwidth = bytes * 1e9 / (now_ns() - start);
	return error;
}

static uint64_t word_at(size_t index)
{
	return (index + 1) * 0x9e3779b97f4a7c15ULL;
}

/* With a @result, the region must have REGION_SIZE bytes. */
static int write_and_read(int fd, uint64_t length, struct measurement *result)
{
	uint64_t *buffer = must(aligned_alloc(SMALL_SIZE, length));
	size_t words = length / sizeof(*buffer);
	int error;

	/* Bytes that were never written read as zeros without crossing the network. */
	for (size_t i = 0; i < words; i++)
		buffer[i] = word_at(i);
	error = transfer(fd, OCM_XFER_PUT, buffer, 0, length);
	memset(buffer, 0, length);
	if (!error)
		error = result ? time_reads(fd, buffer, result) :
				 transfer(fd, OCM_XFER_GET, buffer, 0, length);
	for (size_t i = 0; !error && i < words; i++)
		if (buffer[i] != word_at(i))
			error = EILSEQ;
	free(buffer);
	return error;
}

static int try_region(struct ocm_ioc_create *create, struct measurement *result)
{
	uint64_t length = create->length;
	int fd = open(OCM_DEVICE_PATH, O_RDWR | O_CLOEXEC), error;

	if (fd < 0)
		return errno;
	error = ioctl(fd, OCM_IOC_CREATE, create) ? errno : write_and_read(fd, length, result);
	close(fd);
	return error;
}

int measure_node(uint32_t rank, struct measurement *result)
{
	struct ocm_ioc_create create = {
		.size = sizeof(create),
		.flags = OCM_CREATE_NODE,
		.length = REGION_SIZE,
		.copies = 1,
		.node = rank,
	};

	return try_region(&create, result);
}

int measure_defaults(void)
{
	struct ocm_ioc_create create = { .size = sizeof(create), .length = POOL_MIN_FREE };

	return try_region(&create, NULL);
}

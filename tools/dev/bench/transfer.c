// SPDX-License-Identifier: GPL-2.0-only
/*
 * transfer SIZE COUNT DEPTH
 *
 * Puts COUNT blocks of SIZE bytes from a pinned buffer, DEPTH at a time, gets
 * them back, and prints both rates in MiB/s. With a DEPTH of 0, prints instead
 * the median microseconds of one synchronous get. All bytes are then checked.
 */
#include <errno.h>
#include <sys/param.h>

#include "common.h"

static size_t size, count, depth;
static uint32_t pin;
static char *buffer;
static int region;

static struct ocm_xfer block(enum ocm_op op, size_t n)
{
	return (struct ocm_xfer){
		.op = op, .offset = n * size, .buf = buffer + n * size, .length = size, .pin = pin,
	};
}

static double stream(enum ocm_op op)
{
	static struct ocm_completion ends[OCM_BATCH_MAX];
	static struct ocm_xfer batch[OCM_BATCH_MAX];
	size_t sent = 0, done = 0;
	double start = now();

	while (done < count) {
		int n = 0;

		for (; sent < count && sent - done < depth; sent++)
			batch[n++] = block(op, sent);
		if (n && ocm_submit(region, batch, n) != n)
			err(1, "ocm_submit");
		n = ocm_reap(region, ends, depth, MAX((sent - done) / 2, 1), -1);
		if (n < 0)
			err(1, "ocm_reap");
		for (int i = 0; i < n; i++, done++) {
			errno = ends[i].error;
			if (errno || ends[i].done != size)
				err(1, "a transfer ended after %ju bytes", ends[i].done);
		}
	}
	return (double)(size * count) / MIB / (now() - start);
}

static double latency(void)
{
	double *times = map_local(count * sizeof(*times));

	for (size_t n = 0; n < count; n++) {
		struct ocm_xfer xfer = block(OCM_GET, n);
		double start = now();

		if (ocm_transfer(region, &xfer, 1, NULL))
			err(1, "ocm_transfer");
		times[n] = now() - start;
	}
	return quantile(times, count, 50) * 1e6;
}

int main(int argc, char **argv)
{
	size_t total;

	if (argc != 4)
		errx(2, "usage: transfer SIZE COUNT DEPTH");
	size = number(argv[1]);
	count = number(argv[2]);
	depth = MIN(number(argv[3]), OCM_BATCH_MAX);
	total = size * count;

	buffer = map_local(total);
	fill_words((uint64_t *)buffer, total / sizeof(uint64_t));
	region = ocm_create(total, NULL);
	if (region < 0 || ocm_pin(region, buffer, total, &pin))
		err(1, "cannot set up a region");

	if (depth)
		printf("put %.4f\n", stream(OCM_PUT));
	else if (ocm_put(region, 0, buffer, total, NULL))
		err(1, "ocm_put");
	memset(buffer, 0, total);
	if (depth)
		printf("get %.4f\n", stream(OCM_GET));
	else
		printf("latency %.2f\n", latency());
	check_words((uint64_t *)buffer, total / sizeof(uint64_t));
	return 0;
}

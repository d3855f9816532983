// SPDX-License-Identifier: MIT
/*
 * Double-buffered streaming: work on one block while the next one arrives.
 *
 *	cc stream.c -locm -o stream && ./stream [MiB]
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <oncillamem.h>
#include <stdio.h>
#include <unistd.h>

#define BLOCK	(1 << 20)
#define WORDS	(BLOCK / sizeof(uint64_t))

static _Alignas(4096) uint64_t buffers[2][WORDS];
static uint32_t pin;
static int region;

static void start(enum ocm_op op, size_t block)
{
	struct ocm_xfer xfer = {
		.op = op,
		.offset = (uint64_t)block * BLOCK,
		.buf = buffers[block % 2],
		.length = BLOCK,
		.pin = pin,
		.user_data = block,
	};

	if (ocm_submit(region, &xfer, 1) != 1)
		err(1, "ocm_submit");
}

/* Waits for the transfer in flight, if there is one. */
static void finish(void)
{
	struct ocm_completion end;
	int count = ocm_reap(region, &end, 1, 1, -1);

	if (count < 0)
		err(1, "ocm_reap");
	if (count && end.error) {
		errno = end.error;
		err(1, "block %" PRIu64, end.user_data);
	}
}

int main(int argc, char **argv)
{
	size_t blocks = argc > 1 ? strtoul(argv[1], NULL, 10) : 64;
	uint64_t sum = 0;

	region = ocm_create((uint64_t)blocks * BLOCK, NULL);
	if (region < 0)
		err(1, "ocm_create (OCM_VERBOSE=1 says more)");
	/* Pinning only saves time: past RLIMIT_MEMLOCK, go on without it. */
	if (ocm_pin(region, buffers, sizeof(buffers), &pin) && errno != ENOMEM)
		err(1, "ocm_pin");

	for (size_t block = 0; block < blocks; block++) {
		for (size_t i = 0; i < WORDS; i++)
			buffers[block % 2][i] = block * WORDS + i;
		finish();
		start(OCM_PUT, block);
	}
	finish();

	start(OCM_GET, 0);
	for (size_t block = 0; block < blocks; block++) {
		finish();
		if (block + 1 < blocks)
			start(OCM_GET, block + 1);
		for (size_t i = 0; i < WORDS; i++)
			sum += buffers[block % 2][i];
	}

	printf("%zu numbers sum to %" PRIu64 "\n", blocks * WORDS, sum);
	return close(region) ? 1 : 0;
}

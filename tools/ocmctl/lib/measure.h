/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEASURE_H
#define OCMCTL_MEASURE_H

#include <stdint.h>

struct measurement {
	uint64_t latency_ns;	/* the median time to read 4 KiB */
	uint64_t bandwidth;	/* bytes a second, of large reads */
};

/* Times reads from a small region on one node. Returns 0, or an errno: EILSEQ for wrong data. */
int measure_node(uint32_t rank, struct measurement *result);
/*
 * Creates a region with this node's defaults, writes it, reads it back and frees it. Returns as
 * measure_node().
 */
int measure_defaults(void);

#endif

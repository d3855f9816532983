/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_POOL_SWAP_H
#define OCMCTL_POOL_SWAP_H

#include <stdbool.h>
#include <stdint.h>

/* Of the module's devices that this node swaps to. */
struct pool_swap {
	uint64_t copies;	/* the most that one keeps; 0 if there is none */
	uint64_t read;
	uint64_t written;
	bool other_areas;	/* the node swaps to something else as well */
};

struct pool_swap pool_swap_now(void);

#endif

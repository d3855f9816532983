/* SPDX-License-Identifier: GPL-2.0-only */
/* What caps mean for a node that swaps to the pool. */
#ifndef OCMCTL_SWAP_LIMIT_H
#define OCMCTL_SWAP_LIMIT_H

#include "../lib/record.h"

/* Call after a change of the caps, or of the swap areas. Warns of what it cannot set. */
void swap_limits_update(void);

/*
 * Gives the cgroups among @caps OCM_A_SWAPPED and FIELD_SWAP_LIMIT, and warns of those caps that
 * swap can get round. Does nothing unless the node swaps to the pool.
 */
void swap_limits_describe(struct records *caps);

#endif

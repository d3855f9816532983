/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_SWAP_H
#define OCMCTL_SWAP_H

#include <stddef.h>

/* Warns of each block device that keeps this node from leaving, and returns how many. */
size_t swap_warn_of_devices(void);

#endif

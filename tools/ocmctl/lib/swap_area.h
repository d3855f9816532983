/* SPDX-License-Identifier: GPL-2.0-only */
/* What mkswap(8) and swapon(8) do, for a device that is known by its name under /dev. */
#ifndef OCMCTL_SWAP_AREA_H
#define OCMCTL_SWAP_AREA_H

#include <stdbool.h>
#include <stdint.h>

#define SWAP_PRIORITY_MAX	32767

/* The header counts pages in 32 bits. */
uint64_t swap_area_max_size(void);

/* These return 0 or an errno. ENXIO means that /dev/@name is not that block device. */
int swap_area_check(const char *name);
int swap_area_format(const char *name, uint64_t size);
int swap_area_start(const char *name, unsigned int priority);
int swap_area_stop(const char *name);

struct swap_usage {
	bool active;
	uint64_t swapped;
	/* Where those bytes could go instead: memory, and the other swap areas. */
	uint64_t room;
};

struct swap_usage swap_area_usage(const char *name);
/* How many areas of any kind the node swaps to. */
unsigned int swap_area_count(void);

#endif

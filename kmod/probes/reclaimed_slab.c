// SPDX-License-Identifier: GPL-2.0-only
#include <linux/swap.h>

size_t probe = offsetof(struct reclaim_state, reclaimed_slab);

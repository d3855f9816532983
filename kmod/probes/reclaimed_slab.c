// SPDX-License-Identifier: GPL-2.0-only
#include <linux/swap.h>

#ifdef OCM_HAVE_RECLAIMED_SLAB
HAS_FIELD(reclaim_state, reclaimed_slab);
#else
HAS_FIELD(reclaim_state, reclaimed);
#endif

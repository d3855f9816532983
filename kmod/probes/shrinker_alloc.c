// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#ifdef OCM_HAVE_SHRINKER_ALLOC
HAS(shrinker_alloc);
#else
LACKS(shrinker_alloc);
HAS(register_shrinker);
#endif

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#ifdef OCM_HAVE_SHRINKER_TRY_GET
HAS(shrinker_try_get);
#else
LACKS(shrinker_try_get);
#endif

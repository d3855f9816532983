// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#ifdef OCM_HAVE_GUP_VMAS
CALLS(get_user_pages_remote(NULL, 0, 0, 0, NULL, NULL, NULL));
#else
CALLS(get_user_pages_remote(NULL, 0, 0, 0, NULL, NULL));
#endif

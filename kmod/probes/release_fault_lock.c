// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#ifdef OCM_HAVE_RELEASE_FAULT_LOCK
HAS(release_fault_lock);
#else
LACKS(release_fault_lock);
#endif

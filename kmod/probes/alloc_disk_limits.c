// SPDX-License-Identifier: GPL-2.0-only
#include <linux/blk-mq.h>

#ifdef OCM_HAVE_ALLOC_DISK_LIMITS
CALLS(blk_mq_alloc_disk(NULL, NULL, NULL));
#else
CALLS(blk_mq_alloc_disk(NULL, NULL));
#endif

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/blkdev.h>

#ifdef OCM_HAVE_BLK_FEATURES
HAS_FIELD(queue_limits, features);
HAS(BLK_FEAT_STABLE_WRITES);
#else
HAS(QUEUE_FLAG_NONROT);
HAS(QUEUE_FLAG_STABLE_WRITES);
#endif

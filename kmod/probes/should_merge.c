// SPDX-License-Identifier: GPL-2.0-only
#include <linux/blk-mq.h>

#ifdef OCM_HAVE_SHOULD_MERGE
HAS(BLK_MQ_F_SHOULD_MERGE);
#else
LACKS(BLK_MQ_F_SHOULD_MERGE);
#endif

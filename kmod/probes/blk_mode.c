// SPDX-License-Identifier: GPL-2.0-only
#include <linux/blkdev.h>

#ifdef OCM_HAVE_BLK_MODE
HAS_METHOD(block_device_operations, open, struct gendisk *, blk_mode_t);
#else
HAS_METHOD(block_device_operations, open, struct block_device *, fmode_t);
#endif

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/blkdev.h>

typeof(queue_limits_set) *probe;

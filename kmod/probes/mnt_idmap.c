// SPDX-License-Identifier: GPL-2.0-only
#include <linux/fs.h>

typeof(nop_mnt_idmap) *probe;

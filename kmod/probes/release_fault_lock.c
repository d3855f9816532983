// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

typeof(release_fault_lock) *probe;

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/list_lru.h>

typeof(list_lru_add_obj) *probe;

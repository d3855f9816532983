// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

typeof(shrinker_alloc) *probe;

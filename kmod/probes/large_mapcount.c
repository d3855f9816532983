// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

typeof(folio_large_mapcount) *probe;

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#ifdef OCM_HAVE_LARGE_MAPCOUNT
HAS(folio_large_mapcount);
#else
LACKS(folio_large_mapcount);
HAS(page_mapcount);
#endif

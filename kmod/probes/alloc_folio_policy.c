// SPDX-License-Identifier: GPL-2.0-only
#include <linux/pagemap.h>

#ifdef OCM_HAVE_ALLOC_FOLIO_POLICY
CALLS(filemap_alloc_folio(GFP_KERNEL, 0, NULL));
#else
CALLS(filemap_alloc_folio(GFP_KERNEL, 0));
#endif

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/pagemap.h>

#ifdef OCM_HAVE_FOLIO_ORDER_RANGE
HAS(mapping_set_folio_order_range);
#else
LACKS(mapping_set_folio_order_range);
HAS(mapping_set_large_folios);
#endif

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#ifdef OCM_HAVE_EXPECTED_REF_COUNT
HAS(folio_expected_ref_count);
#else
LACKS(folio_expected_ref_count);
#endif

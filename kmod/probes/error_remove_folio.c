// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#ifdef OCM_HAVE_ERROR_REMOVE_FOLIO
HAS(generic_error_remove_folio);
#else
LACKS(generic_error_remove_folio);
HAS(generic_error_remove_page);
#endif

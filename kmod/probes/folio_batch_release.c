// SPDX-License-Identifier: GPL-2.0-only
#if __has_include("linux/folio_batch.h")
#include <linux/folio_batch.h>
#else
#include <linux/pagevec.h>
#endif

#ifdef OCM_HAVE_FOLIO_BATCH_RELEASE
HAS(__folio_batch_release);
#else
LACKS(__folio_batch_release);
HAS(__pagevec_release);
#endif

// SPDX-License-Identifier: GPL-2.0-only
#ifdef OCM_HAVE_FOLIO_BATCH_H
#include <linux/folio_batch.h>
#else
#include <linux/pagevec.h>
#endif

HAS(folio_batch_init);

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/pagevec.h>

typeof(__folio_batch_release) *probe;

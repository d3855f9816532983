/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_TEXT_H
#define OCMCTL_MEMLOG_TEXT_H

#include "../lib/units.h"
#include "format.h"

/* A copy in UTF-8 of at most @limit characters, with '?' for any that does not print. */
char *text_clean(const char *text, size_t limit);

struct label kib_label(uint64_t kib);
/* Formats a time within a run, to at least the second however long the run is. */
struct label time_label(uint64_t ms);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_REGIONS_H
#define OCMCTL_MEMLOG_REGIONS_H

#include "tree.h"

/* Adds the regions that @pids have open or mapped to @usage, each once. */
void regions_measure(const struct pids *pids, struct usage *usage);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_PSS_H
#define OCMCTL_MEMLOG_PSS_H

#include "tree.h"

/* The sum of the proportional set sizes of @threads, one of each process, in KiB. */
uint64_t pss_measure(const struct pids *threads);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* A workload to interrupt. */
#ifndef SELFTESTS_CHURN_H
#define SELFTESTS_CHURN_H

#include "util.h"

/* A cgroup of this size keeps churn() reclaiming. */
#define CHURN_LIMIT	(4 * MiB)

/* Creates, fills, evicts, verifies, discards and frees regions for ever. */
_Noreturn void churn(uint64_t random);
/* Sleeps for anything from microseconds to a whole round of churn(). */
void churn_wait(uint64_t *random);

#endif

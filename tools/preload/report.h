/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells ocmctl what its summary needs. Nothing depends on being heard. */
#ifndef PRELOAD_REPORT_H
#define PRELOAD_REPORT_H

#include <stdbool.h>

#include "contract.h"

void report_setup(void);
/* Starts a new connection, with RUN_CREATED or RUN_FORKED. */
void report_region(enum run_event event, int region, uint64_t shared);
void report(enum run_event event, uint64_t value);
/* Whether ocmctl has now let go of the regions of processes that have ended. */
bool report_settle(void);

#endif

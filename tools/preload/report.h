/* SPDX-License-Identifier: GPL-2.0-only */
/* Sends ocmctl the figures for its summary. The program runs on if a message is lost. */
#ifndef PRELOAD_REPORT_H
#define PRELOAD_REPORT_H

#include <stdbool.h>

#include "contract.h"

void report_setup(void);
/* Starts a new connection, with RUN_CREATED or RUN_FORKED. */
void report_region(enum run_event event, int region, uint64_t shared);
void report(enum run_event event, uint64_t value);
/* Asks ocmctl to close the regions of processes that have ended. Returns whether it answered. */
bool report_reclaim(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_REPORT_H
#define OCMCTL_MEMLOG_REPORT_H

#include <stdio.h>

#include "history.h"

void report_summary(FILE *out, const struct history *history);
/* @show is a set of SHOW_ flags. */
void report_csv(FILE *out, const struct history *history, unsigned int show);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_LEND_H
#define OCMCTL_LEND_H

#include "../lib/record.h"

void set_offer(uint64_t bytes);
/* Says what follows from the offer in @status, if it is more or less than can be met. */
void report_offer(const struct record *status);

#endif

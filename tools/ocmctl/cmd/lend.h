/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_LEND_H
#define OCMCTL_LEND_H

#include "../lib/record.h"

void set_offer(uint64_t bytes);
/* Prints a note if the offer in @status is below what is lent, or above this machine's memory. */
void report_offer(const struct record *status);

#endif

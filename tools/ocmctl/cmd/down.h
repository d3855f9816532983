/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_DOWN_H
#define OCMCTL_DOWN_H

#include <stdbool.h>

#include "../lib/record.h"

/* How long the module may take to let go of a region whose program has just ended. */
#define SETTLE_MS	2000

/* Warns of the programs and swap devices that borrow here, and returns whether there are any. */
bool warn_of_borrowing(const struct record *status);

#endif

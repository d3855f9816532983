/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Chooses addresses for heap memory. The kernel would put each mapping below the last. A program
 * tends to read its memory in the order of allocation, which is one long run only if they rise.
 */
#ifndef PRELOAD_PLACE_H
#define PRELOAD_PLACE_H

#include "process.h"

/* A hint for mmap() that leaves @remainder when divided by @unit, or NULL. */
char *place_hint(size_t length, size_t unit, size_t remainder);
/* Likewise, but it maps the addresses, without access. NULL means that there are none. */
char *place_take(size_t length, size_t unit, size_t remainder);
/* Call after a range has been unmapped. It releases the range's heap memory too. */
void place_give(void *address, size_t length);

#endif

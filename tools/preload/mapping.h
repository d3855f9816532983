/* SPDX-License-Identifier: GPL-2.0-only */
/* What the C library's wrappers and syscall() share. @real makes the call that was overridden. */
#ifndef PRELOAD_MAPPING_H
#define PRELOAD_MAPPING_H

#include "next.h"

void *mapping_remap(void *old, size_t old_length, size_t length, int flags, void *to,
		    __typeof__(mremap) *real);

/* advice.c */
int mapping_advise(void *address, size_t length, int advice, __typeof__(madvise) *real);
/* Prepares a range for mprotect(), and returns as that does. */
int mapping_before_protect(void *address, size_t length, int prot);

#endif

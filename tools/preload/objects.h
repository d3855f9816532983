/* SPDX-License-Identifier: GPL-2.0-only */
/* The program and its libraries. */
#ifndef PRELOAD_OBJECTS_H
#define PRELOAD_OBJECTS_H

#include <link.h>

#include "process.h"

/* Returns the segment that holds @address, or NULL. */
const ElfW(Phdr) *objects_find(const void *address, struct dl_phdr_info *object);
bool objects_is_libc(const void *address);

/* Moves the static arrays to the heap. Call before the program's, or the library's, constructors. */
void objects_add_program(void);
void objects_add_library(const void *address);

/*
 * Whether @code is in the userspace driver of a card. Those allocate their queues in whole pages,
 * and have the kernel pin them through calls of their own, which verbs.c cannot read.
 */
bool objects_is_driver(const void *code);

#endif

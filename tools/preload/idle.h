/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Idle blocks: a cache of freed blocks. Without it, a program that allocates and frees
 * a temporary in a loop would fault all of its pages in each time, which glibc's
 * malloc() also avoids. A block is kept only if one of about its size was freed shortly
 * before it was allocated.
 */
#ifndef PRELOAD_IDLE_H
#define PRELOAD_IDLE_H

#include "process.h"

void idle_note_free(size_t length);
bool idle_recurs(size_t length);

/* Returns whether it took the block. */
bool idle_add(void *block, size_t length);
bool idle_holds(const void *block);
void *idle_take(size_t length, size_t alignment);
/* Removes and returns a block if the cache is over its limit, or if @all. */
void *idle_evict(bool all);

#endif

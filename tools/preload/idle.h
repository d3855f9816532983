/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Idle blocks: a cache of freed blocks. Without it, a program that allocates and frees
 * a temporary in a loop would fault all of its pages in each time, which glibc's
 * malloc() also avoids. A block is kept only if one of about its size was freed shortly
 * before it was allocated.
 */
#ifndef PRELOAD_IDLE_H
#define PRELOAD_IDLE_H

#include "block.h"

void idle_note_free(size_t size);
bool idle_recurs(size_t size);
bool idle_can_keep(const struct block *block);

void idle_add(struct block *block);
struct block *idle_take(size_t size, size_t alignment);
/* Removes and returns the oldest block if the cache is over its limits, or if @all. */
struct block *idle_evict(bool all);

#endif

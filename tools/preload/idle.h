/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Freed blocks that are kept for reuse. A program that allocates and frees a
 * temporary in a loop would otherwise fault all of it in each time, which the C
 * library spares it too. A size is kept only once it has been seen to recur.
 */
#ifndef PRELOAD_IDLE_H
#define PRELOAD_IDLE_H

#include "block.h"

void idle_note_free(size_t size);
bool idle_recurs(size_t size);
bool idle_suits(const struct block *block);

void idle_add(struct block *block);
struct block *idle_take(size_t size, size_t alignment);
/* The oldest block, while there are too many or if @all. */
struct block *idle_evict(bool all);

#endif

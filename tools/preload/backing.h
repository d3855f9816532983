/* SPDX-License-Identifier: GPL-2.0-only */
/* The process's region. Functions that return an int return 0 or an errno. */
#ifndef PRELOAD_BACKING_H
#define PRELOAD_BACKING_H

#include <stdbool.h>
#include <stddef.h>

void backing_setup(void);
int backing_create(size_t length);
/* Whether the descriptor is still the region's. Call it before any of those below. */
bool backing_check(void);
/* Whether no page crossed the network lately. */
bool backing_is_calm(void);
int backing_fd(void);

int backing_reserve(size_t offset, size_t length);
/* Both leave zeros. The first also gives the memory back. */
int backing_release(size_t offset, size_t length);
int backing_clear(size_t offset, size_t length);

int backing_snapshot(void);
/* After fork(): the parent lets go of the snapshot, and the child of all else. */
void backing_drop_snapshot(void);
void backing_enter_snapshot(void);
void backing_forget(void);

#endif

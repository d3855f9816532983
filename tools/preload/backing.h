/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The thin region behind the process's large blocks. Unless it is a descriptor, an int
 * result is 0 or an errno.
 */
#ifndef PRELOAD_BACKING_H
#define PRELOAD_BACKING_H

#include <stdbool.h>
#include <stddef.h>

void backing_setup(void);
int backing_create(size_t length);
/*
 * Returns whether the region's descriptor is still open, and refreshes the region's
 * counters. Call it before the functions below.
 */
bool backing_check(void);
/* Whether no page was read or written between the last two queries. */
bool backing_is_quiet(void);
int backing_fd(void);

int backing_reserve(size_t offset, size_t length);
/* Both zero the range. backing_release() also returns its memory to the donors. */
int backing_release(size_t offset, size_t length);
int backing_clear(size_t offset, size_t length);

int backing_snapshot(void);
/*
 * After fork(), the parent drops the snapshot and the child makes it its region. A
 * child without a snapshot calls backing_forget() to close the parent's descriptors.
 */
void backing_drop_snapshot(void);
void backing_enter_snapshot(void);
void backing_forget(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef PRELOAD_LOCAL_H
#define PRELOAD_LOCAL_H

#include "process.h"

/*
 * Turns the heap memory in the pages that a range touches into anonymous memory, with the same
 * bytes and protection. No store of another thread is lost. Returns 0 or an errno.
 */
int make_local(const void *address, size_t length);

/* Copies whole pages into memory that reads as zeros, and leaves alone those that would stay so. */
void copy_nonzero_pages(char *to, const char *from, size_t length);

#endif

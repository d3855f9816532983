/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Threads that keep reading, writing and discarding a region's pages, and check
 * each against a model. A wrong byte, a SIGBUS or an error fails the test case.
 */
#ifndef SELFTESTS_LOAD_H
#define SELFTESTS_LOAD_H

#include "region.h"

struct load;

/* @r holds the pattern @seed, and nothing else may use it until load_stop(). */
struct load *load_start(const struct region *r, unsigned int seed, uint64_t random_seed);
/* Sets the pause between a thread's operations, which leaves the CPU to others. */
void load_pace(struct load *load, unsigned int ms);
/* Returns once every thread has made a few more round trips. */
void load_advance(struct load *load);
/* The longest that an access or a call took since the last time, in ms. */
uint64_t load_stall(struct load *load);
/* Pauses the threads, and compares every page as the donors have it. */
void load_verify(struct load *load);
/* Verifies, and returns the number of operations done. */
uint64_t load_stop(struct load *load);

#endif

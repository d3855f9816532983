/* SPDX-License-Identifier: GPL-2.0-only */
/* The run in progress. */
#ifndef AGREEMENT_RUN_H
#define AGREEMENT_RUN_H

#include "simulation.h"

extern struct simulation *simulation;

static inline void count(enum counter counter)
{
	simulation->count[counter]++;
}

/* Ends the run, if @invariant is being checked. */
void violation(enum invariant invariant, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif

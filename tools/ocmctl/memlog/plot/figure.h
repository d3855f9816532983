/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_FIGURE_H
#define OCMCTL_MEMLOG_FIGURE_H

#include <stdio.h>

#include "history.h"

enum medium {
	MEDIUM_PICTURE,
	MEDIUM_LINES,	/* no heat map */
	MEDIUM_TEXT,
};

/* In hundredths of an inch. @show is a set of SHOW_ flags. */
#define FIGURE_WIDTH	1100
unsigned int figure_height(unsigned int show);

/* The gnuplot commands that draw @history, on whatever terminal has been set. */
void figure_write(FILE *out, const struct history *history, unsigned int show, enum medium medium);

#endif

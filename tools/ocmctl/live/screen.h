/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_LIVE_SCREEN_H
#define OCMCTL_LIVE_SCREEN_H

#include "rates.h"

enum pane { PANE_PROCESSES, PANE_JOBS, PANE_NODES };

struct view {
	enum pane pane;
	int sort;		/* a field */
	long first;		/* the row that the pane is scrolled to; drawing keeps it in range */
};

/* False if the terminal is of no known type. It is restored when the program ends. */
bool screen_open(void);
void screen_draw(const struct survey *survey, const struct rates *rates, struct view *view);

#endif

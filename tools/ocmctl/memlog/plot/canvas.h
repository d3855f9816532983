/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_CANVAS_H
#define OCMCTL_MEMLOG_CANVAS_H

#include <stdio.h>

#include "history.h"

struct unit {
	const char *name;
	double size;
};

/* A gnuplot script that is being written. */
struct canvas {
	FILE *out;
	const struct history *history;
	bool is_text;		/* for a terminal: no colour, and little room */
	uint64_t width_ms;
	struct unit time;	/* in ms */
	struct unit size;	/* in KiB; of the current panel */
};

enum statistic { STEP_MAX, STEP_MEAN, STEP_MIN, STEP_TOTAL };

void canvas_init(struct canvas *canvas, FILE *out, const struct history *history, bool is_text);
/* Chooses the unit for sizes up to @kib, and returns where their axis should end. */
double canvas_scale(struct canvas *canvas, uint64_t kib);
void canvas_put_point(const struct canvas *canvas, struct point point, const char *between);
/* Writes @text, which has been through text_clean(), as a literal gnuplot string. */
void canvas_put_string(const struct canvas *canvas, const char *text);

/* Data blocks: $NAME, and $map. */
void canvas_put_tasks(const struct canvas *canvas, const char *name,
		      const struct task *const *tasks, size_t count);
void canvas_put_statistic(const struct canvas *canvas, const char *name, enum statistic which);
/* Each row has the highest values of @group tasks, or -1. Returns the width of a column. */
double canvas_put_map(const struct canvas *canvas, size_t group);

#endif

// SPDX-License-Identifier: GPL-2.0-only
/* Writes a run's numbers as gnuplot data blocks, downsampled to what a picture can show. */
#include "canvas.h"

#define CURVE_COLUMNS	800
#define SHARED_COLUMNS	12000	/* for all the curves of one block */
#define MIN_COLUMNS	20
#define MAP_COLUMNS	400
#define HEADROOM	1.2

/* Keeps the lowest and the highest point of each column, so that no spike is lost. */
struct curve {
	const struct canvas *canvas;
	size_t columns, column;
	bool pending;
	struct point low, high;
};

void canvas_init(struct canvas *canvas, FILE *out, const struct history *history, bool is_text)
{
	static const struct unit times[] = {
		{ "seconds", 1e3 }, { "minutes", 6e4 }, { "hours", 3.6e6 }, { "days", 8.64e7 },
	};

	*canvas = (struct canvas){ out, history, is_text, history->span_ms, times[0], {} };
	for (size_t i = 0; i < history->count; i++)
		raise_to(canvas->width_ms,
			 task_offset(history, &history->tasks[i]) + history->tasks[i].peak.ms);
	raise_to(canvas->width_ms, 1);
	for (size_t i = 1; i < ARRAY_SIZE(times); i++)
		if (canvas->width_ms >= 5 * times[i].size)
			canvas->time = times[i];
}

double canvas_scale(struct canvas *canvas, uint64_t kib)
{
	static const char *const names[] = { "KiB", "MiB", "GiB", "TiB", "PiB" };

	canvas->size = (struct unit){ names[0], 1 };
	for (size_t i = 1; i < ARRAY_SIZE(names) && kib >= 1024 * canvas->size.size; i++)
		canvas->size = (struct unit){ names[i], 1024 * canvas->size.size };
	return kib ? HEADROOM * kib / canvas->size.size : 1;
}

void canvas_put_point(const struct canvas *canvas, struct point point, const char *between)
{
	fprintf(canvas->out, "%.7g%s%.6g", point.ms / canvas->time.size, between,
		point.kib / canvas->size.size);
}

static void put_row(const struct canvas *canvas, struct point point)
{
	canvas_put_point(canvas, point, " ");
	putc('\n', canvas->out);
}

/*
 * gnuplot expands nothing between single quotes, but misparses doubled quotes at the
 * start of a string or in a row. So each quote is concatenated as a string of its own.
 */
void canvas_put_string(const struct canvas *canvas, const char *text)
{
	putc('\'', canvas->out);
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'.\"\\047\".'", canvas->out);
		else
			putc(*text, canvas->out);
	}
	putc('\'', canvas->out);
}

static void curve_flush(struct curve *curve)
{
	bool rises = curve->low.ms <= curve->high.ms;

	if (!curve->pending)
		return;
	put_row(curve->canvas, rises ? curve->low : curve->high);
	if (curve->low.kib != curve->high.kib)
		put_row(curve->canvas, rises ? curve->high : curve->low);
	curve->pending = false;
}

static void curve_add(struct curve *curve, struct point point)
{
	size_t column = point.ms * curve->columns / curve->canvas->width_ms;

	if (column != curve->column)
		curve_flush(curve);
	if (!curve->pending || point.kib < curve->low.kib)
		curve->low = point;
	if (!curve->pending || point.kib > curve->high.kib)
		curve->high = point;
	curve->column = column;
	curve->pending = true;
}

void canvas_put_tasks(const struct canvas *canvas, const char *name,
		      const struct task *const *tasks, size_t count)
{
	size_t columns = count == 1 ? CURVE_COLUMNS : SHARED_COLUMNS / count + MIN_COLUMNS;

	fprintf(canvas->out, "$%s << END\n", name);
	for (size_t i = 0; i < count; i++) {
		struct curve curve = { .canvas = canvas, .columns = columns };
		uint64_t offset = task_offset(canvas->history, tasks[i]);
		struct cursor cursor = { .track = &tasks[i]->track };

		while (cursor_next(&cursor))
			curve_add(&curve, (struct point){ offset + cursor.point.ms, cursor.point.kib });
		curve_flush(&curve);
		putc('\n', canvas->out);
	}
	fputs("END\n", canvas->out);
}

void canvas_put_statistic(const struct canvas *canvas, const char *name, enum statistic which)
{
	struct curve curve = { .canvas = canvas, .columns = CURVE_COLUMNS };
	const struct history *history = canvas->history;

	fprintf(canvas->out, "$%s << END\n", name);
	for (size_t i = 0; i < history->step_count; i++) {
		const struct step *step = &history->steps[i];
		const uint64_t values[] = {
			[STEP_MAX] = step->max,
			[STEP_MEAN] = step->total / (step->running ?: 1),
			[STEP_MIN] = step->min,
			[STEP_TOTAL] = step->total,
		};

		curve_add(&curve, (struct point){ step_time(history, i), values[which] });
	}
	curve_flush(&curve);
	fputs("END\n", canvas->out);
}

double canvas_put_map(const struct canvas *canvas, size_t group)
{
	const struct history *history = canvas->history;
	size_t steps = (history->step_count + MAP_COLUMNS - 1) / MAP_COLUMNS;
	/* gnuplot needs at least two columns. */
	size_t columns = (history->step_count - 1) / steps + 1 + (history->step_count == 1);

	fputs("$map << END\n", canvas->out);
	for (size_t first = 0; first < history->count; first += group) {
		uint64_t cells[MAP_COLUMNS] = {};	/* value + 1, or 0 if no task is running */

		for (size_t i = first; i < first + group && i < history->count; i++) {
			struct walk walk;

			walk_start(&walk, history, &history->tasks[i]);
			for (size_t step = walk.first; step <= walk.last; step++)
				raise_to(cells[step / steps], walk_value(&walk, step) + 1);
		}
		for (size_t column = 0; column < columns; column++) {
			if (cells[column])
				fprintf(canvas->out, "%.4g ", (cells[column] - 1) / canvas->size.size);
			else
				fputs("-1 ", canvas->out);
		}
		putc('\n', canvas->out);
	}
	fputs("END\n", canvas->out);
	return steps * history->step_ms / canvas->time.size;
}

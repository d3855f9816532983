// SPDX-License-Identifier: GPL-2.0-only
/*
 * The plot's layout: panels for the tasks, the maximum and the total, over one time
 * axis. Up to MAX_COLOURED tasks get a colour each. Up to MAX_LINES are grey, except
 * for those with the highest peaks. More become the rows of a heat map.
 */
#include "../text.h"
#include "canvas.h"
#include "figure.h"

#define MAX_COLOURED	8
#define MAX_IN_TEXT	4
#define HIGHLIGHTED	5
#define MAX_LINES	64
#define MAP_ROWS	128
#define MAP_TICS	8
#define MAX_DOTS	40
#define MAX_LABELS	14
#define TITLE_CHARS	90

/* Heights, in hundredths of an inch. */
#define HEAD		15
#define FOOT		62
#define CAPTION		58
#define TASKS_HEIGHT	290
#define OTHER_HEIGHT	170

#define BLUE		0x0072b2
#define RED		0xb2182b
#define PALE_BLUE	0xdceaf5
#define PALE_GREY	0xe4e4e4
#define GREY		0xb8bec6
#define DARK_GREY	0x555555

/* Based on Okabe and Ito's palette, which colour-blind readers can tell apart. */
static const unsigned int colours[MAX_COLOURED] = {
	BLUE, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x8c6d31,
};

struct figure {
	struct canvas canvas;
	const struct history *history;
	FILE *out;
	unsigned int height;
	unsigned int used;	/* of the height, from the top */
};

unsigned int figure_height(unsigned int show)
{
	return HEAD + CAPTION + TASKS_HEIGHT + __builtin_popcount(show) * (CAPTION + OTHER_HEIGHT) +
	       FOOT;
}

/* Frees @caption. It is not escaped, so it must hold no text from a log. */
static void start_panel(struct figure *figure, unsigned int height, char *caption)
{
	double top = 1 - (double)(figure->used + CAPTION) / figure->height;

	figure->used += CAPTION + height;
	fputs("unset label\n", figure->out);
	if (figure->canvas.is_text) {
		fprintf(figure->out, "set title '%s'\n", caption);
	} else {
		fprintf(figure->out, "set tmargin at screen %.4f\nset bmargin at screen %.4f\n", top,
			1 - (double)figure->used / figure->height);
		fprintf(figure->out, "set label '%s' at graph 0,1 left offset 0,0.7\n", caption);
	}
	if (figure->used + FOOT == figure->height)
		fprintf(figure->out, "set xlabel 'time (%s)'\n", figure->canvas.time.name);
	free(caption);
}

static void set_size_axis(struct figure *figure, uint64_t kib)
{
	double end = canvas_scale(&figure->canvas, kib);

	fprintf(figure->out, "set yrange [0:%g]\nset ytics autofreq\nset ylabel '%s'\n", end,
		figure->canvas.size.name);
	if (!figure->canvas.is_text)
		fprintf(figure->out, "set grid back ytics lt 1 lw 0.5 lc rgb '#%06x'\n", PALE_GREY);
}

/* One curve of a plot command, up to its title. A line needs two points to be seen. */
static void put_style(const struct figure *figure, size_t points, unsigned int colour)
{
	bool is_faint = colour == GREY || colour == DARK_GREY;

	if (figure->canvas.is_text)
		fputs(points > 1 ? " with lines" : " with points", figure->out);
	else
		fprintf(figure->out, " with %s lw %s lc rgb '#%06x'",
			points <= (is_faint ? 1 : MAX_DOTS) ? "linespoints pt 7 ps 0.5" : "lines",
			is_faint ? "1" : "1.6", colour);
}

/* The data block of a statistic has its title as its name. */
static void plot_statistic(const struct figure *figure, const char *name, unsigned int colour)
{
	fprintf(figure->out, "$%s", name);
	put_style(figure, figure->history->step_count, colour);
	fprintf(figure->out, " title '%s', ", name);
}

/* The colour that draw_lines() gives to history->by_peak[@place]. */
static unsigned int colour_of(const struct history *history, size_t place)
{
	if (history->count <= MAX_COLOURED)
		return colours[history->by_peak[place] - history->tasks];
	return place < HIGHLIGHTED ? colours[place] : GREY;
}

/* Defines $peaks: those of the @highest that fell between samples. Returns whether any did. */
static bool put_peaks(const struct figure *figure, size_t highest, bool by_task)
{
	const struct history *history = figure->history;
	bool any = false;

	fputs("$peaks << END\n", figure->out);
	while (highest--) {
		const struct task *task = history->by_peak[highest];
		struct point peak = { task_offset(history, task) + task->peak.ms, task->peak.kib };

		if (!peak_is_hidden(task))
			continue;
		canvas_put_point(&figure->canvas, peak, " ");
		fprintf(figure->out, " %u\n", by_task ? colour_of(history, highest) : RED);
		any = true;
	}
	fputs("END\n", figure->out);
	return any;
}

/* Ends a plot command, marking $peaks if there are @any. */
static void plot_peaks(const struct figure *figure, bool any)
{
	if (any)
		fprintf(figure->out, "$peaks using %s title 'peak between samples'\n",
			figure->canvas.is_text ? "1:2 with points pt '^'" :
						 "1:2:3 with points pt 9 ps 1.3 lc rgb variable");
	else
		fputs("NaN notitle\n", figure->out);
}

static void draw_lines(struct figure *figure)
{
	const struct history *history = figure->history;
	size_t coloured = history->count <= MAX_COLOURED ? history->count : HIGHLIGHTED;
	size_t others = history->count - coloured, fewest = SIZE_MAX;
	const struct task *named[MAX_COLOURED];
	bool peaks;

	start_panel(figure, TASKS_HEIGHT, xasprintf("%s of each task%s", keys[history->key].name,
						    others ? "; the highest peaks in colour" : ""));
	set_size_axis(figure, history->by_peak[0]->peak.kib);
	for (size_t i = 0; i < coloured; i++) {
		char name[16];

		named[i] = others ? history->by_peak[i] : &history->tasks[i];
		snprintf(name, sizeof(name), "task%u", named[i]->rank);
		canvas_put_tasks(&figure->canvas, name, &named[i], 1);
	}
	for (size_t i = coloured; i < history->count; i++)
		if (history->by_peak[i]->track.count < fewest)
			fewest = history->by_peak[i]->track.count;

	peaks = put_peaks(figure, history->count, true);
	if (others) {
		canvas_put_tasks(&figure->canvas, "others", history->by_peak + coloured, others);
		fputs("plot $others", figure->out);
		put_style(figure, fewest, GREY);
		fprintf(figure->out, " title '%zu others', ", others);
	} else {
		fputs("plot ", figure->out);
	}
	for (size_t i = 0; i < coloured; i++) {
		fprintf(figure->out, "$task%u", named[i]->rank);
		put_style(figure, named[i]->track.count, colours[i]);
		fprintf(figure->out, " title 'task %u', ", named[i]->rank);
	}
	plot_peaks(figure, peaks);
}

static void draw_map(struct figure *figure)
{
	const struct history *history = figure->history;
	size_t group = (history->count + MAP_ROWS - 1) / MAP_ROWS;
	const char *key = keys[history->key].name;
	size_t tic_gap = 1;
	uint64_t max = 1;
	double width;

	start_panel(figure, TASKS_HEIGHT,
		    group == 1 ? xasprintf("%s of each task", key) :
				 xasprintf("%s of each task; a row shows the highest of %zu", key, group));
	for (size_t i = 0; i < history->count; i++)
		raise_to(max, history->tasks[i].track.max_kib);
	canvas_scale(&figure->canvas, max);
	width = canvas_put_map(&figure->canvas, group);

	/* PostScript gives the first colour to a task that is not running. */
	fputs("set palette defined (0 'white', 0.05 '#f3f0c3', 1 '#a1dab4', 2 '#41b6c4',"
	      " 3 '#225ea8', 4 '#081d58')\n", figure->out);
	while (tic_gap * MAP_TICS < history->count)
		tic_gap *= 2;
	fputs("set ytics (", figure->out);
	for (size_t i = 0; i < history->count; i += tic_gap)
		fprintf(figure->out, "%s'%u' %zu", i ? ", " : "", history->tasks[i].rank, i);
	fprintf(figure->out,
		")\nset yrange [-0.5:%zu.5]\nset ylabel 'task'\nset cbrange [0:%g]\nset cblabel '%s' offset 1\n"
		"plot $map matrix using ($1*%g+%g):(($2+0.5)*%zu-0.5):($3 < 0 ? NaN : $3)"
		" with image notitle\n",
		history->count - 1, max / figure->canvas.size.size, figure->canvas.size.name,
		width, (width - history->step_ms / figure->canvas.time.size) / 2, group);
}

static void plot_range(struct figure *figure, bool with_others)
{
	bool peaks = put_peaks(figure, 1, false);

	canvas_put_statistic(&figure->canvas, "maximum", STEP_MAX);
	if (with_others) {
		canvas_put_statistic(&figure->canvas, "mean", STEP_MEAN);
		canvas_put_statistic(&figure->canvas, "minimum", STEP_MIN);
	}
	fputs("plot ", figure->out);
	if (with_others) {
		plot_statistic(figure, "minimum", GREY);
		plot_statistic(figure, "mean", DARK_GREY);
	}
	plot_statistic(figure, "maximum", RED);
	plot_peaks(figure, peaks);
}

/* In a terminal, more than a few lines are a blur. */
static void draw_range(struct figure *figure)
{
	const struct history *history = figure->history;

	start_panel(figure, TASKS_HEIGHT,
		    xasprintf("%s of %zu tasks", keys[history->key].name, history->count));
	set_size_axis(figure, history->by_peak[0]->peak.kib);
	plot_range(figure, true);
}

static void put_label(const struct figure *figure, struct point point, uint32_t rank)
{
	double place = (double)point.ms / figure->canvas.width_ms;

	fprintf(figure->out, "set label 'task %u' at ", rank);
	canvas_put_point(&figure->canvas, point, ",");
	fprintf(figure->out, " %s front %s\n", place < 0.04 ? "left" : place > 0.96 ? "right" : "center",
		figure->canvas.is_text ? "offset 0,1" : "point pt 7 ps 0.6 offset 0,0.8");
}

/* The step from @first to before @end with the highest maximum. */
static size_t highest_step(const struct history *history, size_t first, size_t end)
{
	size_t best = first;

	for (size_t i = first; i < end; i++)
		if (history->steps[i].max > history->steps[best].max)
			best = i;
	return best;
}

/*
 * Labels the maximum with its task in steps [@first, @end), wherever that task changes
 * and the value is over an eighth of the peak. Labels are about @room steps apart.
 */
static void label_changes(const struct figure *figure, size_t first, size_t end, size_t room,
			  uint32_t named)
{
	const struct history *history = figure->history;

	for (size_t i = first; i < end; i++) {
		const struct step *step = &history->steps[i];

		if (step->holder == named || step->max <= history->by_peak[0]->track.max_kib / 8)
			continue;
		/* Use the highest of the next @room steps, so that a spike gets its label. */
		i = highest_step(history, i, i + room < end ? i + room : end);
		step = &history->steps[i];
		if (step->holder == named)
			continue;
		named = step->holder;
		put_label(figure, (struct point){ step_time(history, i), step->max },
			  history->tasks[named].rank);
		i += room - 1;
	}
}

static void label_holders(const struct figure *figure)
{
	const struct history *history = figure->history;
	const struct task *task = history->by_peak[0];
	size_t room = history->step_count / (MAX_LABELS >> figure->canvas.is_text) + 1;
	size_t top = highest_step(history, 0, history->step_count);
	struct point peak = { step_time(history, top), history->steps[top].max };

	if (peak_is_hidden(task)) {
		peak = (struct point){ task_offset(history, task) + task->peak.ms, task->peak.kib };
		top = nearest_step(history, peak.ms < history->span_ms ? peak.ms : history->span_ms);
	} else if (history->steps[top].running) {
		task = &history->tasks[history->steps[top].holder];
	}
	label_changes(figure, 0, top < room ? 0 : top - room + 1, room, UINT32_MAX);
	put_label(figure, peak, task->rank);
	label_changes(figure, top + room, history->step_count, room, task - history->tasks);
}

static void draw_max(struct figure *figure)
{
	const struct task *top = figure->history->by_peak[0];

	start_panel(figure, OTHER_HEIGHT,
		    xasprintf("Maximum, and the task that holds it: peak %s in task %u",
			      kib_label(top->peak.kib).text, top->rank));
	set_size_axis(figure, top->peak.kib);
	label_holders(figure);
	plot_range(figure, !figure->canvas.is_text);
}

static void draw_total(struct figure *figure)
{
	const struct history *history = figure->history;
	uint64_t top = history->steps[history->top_step].total;

	start_panel(figure, OTHER_HEIGHT,
		    xasprintf("Total of %zu task%s: highest %s at %s", history->count,
			      plural(history->count), kib_label(top).text,
			      time_label(step_time(history, history->top_step)).text));
	set_size_axis(figure, top);
	canvas_put_statistic(&figure->canvas, "total", STEP_TOTAL);
	fputs("plot ", figure->out);
	if (!figure->canvas.is_text)
		fprintf(figure->out,
			"$total with filledcurves x1 fs solid noborder lc rgb '#%06x' notitle, ",
			PALE_BLUE);
	plot_statistic(figure, "total", BLUE);
	plot_peaks(figure, false);
}

/* xfig output can use only the colours that line types have when the page starts. */
static void declare_colours(FILE *out)
{
	static const unsigned int others[] = { RED, PALE_BLUE, PALE_GREY, GREY, DARK_GREY };

	for (size_t i = 0; i < MAX_COLOURED + ARRAY_SIZE(others); i++)
		fprintf(out, "set linetype %zu lc rgb '#%06x'\n", i + 1,
			i < MAX_COLOURED ? colours[i] : others[i - MAX_COLOURED]);
}

static void start_page(const struct figure *figure)
{
	const struct task *first = figure->history->tasks;
	char *whole = *first->job ? xasprintf("Job %s: %s", first->job, first->command) :
				    xstrdup(first->command);
	char *title = text_clean(whole, TITLE_CHARS);

	declare_colours(figure->out);
	fputs("set lmargin at screen 0.075\nset rmargin at screen 0.8\n"
	      "set key at screen 0.81, graph 1 left top Left reverse samplen 2\n"
	      "set border 3 lc rgb '#555555'\nset tics nomirror out scale 0.5\n"
	      "set multiplot title ", figure->out);
	canvas_put_string(&figure->canvas, title);
	fputs(" noenhanced\n", figure->out);
	free(title);
	free(whole);
}

void figure_write(FILE *out, const struct history *history, unsigned int show, enum medium medium)
{
	struct figure figure = { .history = history, .out = out, .height = figure_height(show),
				 .used = HEAD };
	bool is_text = medium == MEDIUM_TEXT;

	canvas_init(&figure.canvas, out, history, is_text);
	fprintf(out, "set xrange [0:%g]\n", figure.canvas.width_ms / figure.canvas.time.size);
	if (is_text)
		fputs("set key below Left reverse samplen 1 width 2\nset tics nomirror scale 0\n"
		      "set border 3\nset lmargin 12\n", out);
	else
		start_page(&figure);

	if (is_text && history->count > MAX_IN_TEXT)
		draw_range(&figure);
	else if (medium == MEDIUM_PICTURE && history->count > MAX_LINES)
		draw_map(&figure);
	else
		draw_lines(&figure);
	if (show & SHOW_MAX)
		draw_max(&figure);
	if (show & SHOW_TOTAL)
		draw_total(&figure);
	if (!is_text)
		fputs("unset multiplot\n", out);
}

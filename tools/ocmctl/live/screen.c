// SPDX-License-Identifier: GPL-2.0-only
/* Draws "top". A narrow window drops whole columns, those of the lowest priority first. */
#include <string.h>
#include <time.h>
#include <wchar.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "screen.h"

#define MAX_COLUMNS	20
#define MAX_TEXT	24	/* cells for a name */
#define MIN_TEXT	10	/* cells for a name in a narrow window */

struct column {
	const char *heading;
	int field;
	int priority;
};

#define RATE_COLUMNS(...)				\
	{ "FAULT/s", FIELD_FAULT_RATE, 17 },		\
	{ "HIT", FIELD_HIT_PCT, 14 },			\
	{ "PREF", FIELD_PREFETCH_PCT, 10 },		\
	__VA_ARGS__,					\
	{ "STALL", FIELD_STALL_PCT, 7 },		\
	{ "READ/s", FIELD_READ_RATE, 9 },		\
	{ "WRITE/s", FIELD_WRITE_RATE, 8 }

static const struct column node_columns[] = {
	{ "NODE", FIELD_NODE, 20 },
	{ "BORROWED", OCM_A_BORROWED, 16 },
	{ "SWAP", OCM_A_SWAP_USED, 15 },
	{ "LENT", OCM_A_LENT, 6 },
	{ "RESIDENT", OCM_A_RESIDENT, 5 },
	{ "DIRTY", OCM_A_DIRTY, 2 },
	RATE_COLUMNS({ "MEDIAN", FIELD_MEDIAN_NS, 11 }, { "P99", FIELD_P99_NS, 13 }),
	{}
};

static const struct column process_columns[] = {
	{ "NODE", FIELD_NODE, 20 },
	{ "PID", OCM_A_PID, 19 },
	{ "USER", FIELD_USER, 12 },
	{ "JOB", OCM_A_JOB, 12 },
	{ "RANK", OCM_A_TASK_RANK, 11 },
	{ "REMOTE", OCM_A_REMOTE, 16 },
	{ "SWAPPED", OCM_A_SWAPPED, 16 },
	{ "RESIDENT", OCM_A_RESIDENT, 5 },
	{ "DIRTY", OCM_A_DIRTY, 2 },
	RATE_COLUMNS({ "MEAN", FIELD_MEAN_NS, 6 }),
	{ "EXECUTABLE", OCM_A_EXECUTABLE, 15 },
	{}
};

static const struct column job_columns[] = {
	{ "JOB", OCM_A_JOB, 20 },
	{ "USER", FIELD_USER, 15 },
	{ "NODES", OCM_A_NODES, 4 },
	{ "PROCS", OCM_A_PROCESSES, 12 },
	{ "REMOTE", OCM_A_REMOTE, 16 },
	{ "SWAPPED", OCM_A_SWAPPED, 16 },
	{ "RESIDENT", OCM_A_RESIDENT, 5 },
	{ "DIRTY", OCM_A_DIRTY, 2 },
	RATE_COLUMNS({ "MEAN", FIELD_MEAN_NS, 6 }),
	{}
};

static FILE *real_stderr;
static char *held_stderr;
static size_t held_stderr_size;

static void screen_close(void)
{
	endwin();
	fflush(stderr);
	fputs(held_stderr, real_stderr);
}

bool screen_open(void)
{
	if (!newterm(NULL, stdout, stdin))
		return false;
	/* An error message would vanish with the screen, so it is held back. */
	real_stderr = stderr;
	stderr = must(open_memstream(&held_stderr, &held_stderr_size));
	atexit(screen_close);
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	curs_set(0);
	return true;
}

/* Reads one character, or '?' for an invalid or unprintable one. Returns its width in cells. */
static int next_character(const char **text, wchar_t *character)
{
	size_t len = mbrtowc(character, *text, strlen(*text), &(mbstate_t){});

	if (len >= (size_t)-2 || wcwidth(*character) <= 0)
		*character = L'?';
	*text += len >= (size_t)-2 ? 1 : len;
	return wcwidth(*character);
}

static int width_of(const char *text)
{
	wchar_t character;
	int width = 0;

	while (*text)
		width += next_character(&text, &character);
	return width;
}

/* What does not fit in @room ends in '+'. */
static void put_text(int y, int x, int room, const char *text)
{
	bool cut;

	if (room > COLS - x)
		room = COLS - x;
	if (room <= 0 || move(y, x) == ERR)
		return;
	cut = width_of(text) > room;
	for (room -= cut; *text;) {
		wchar_t character;

		room -= next_character(&text, &character);
		if (room < 0)
			break;
		addnwstr(&character, 1);
	}
	if (cut)
		addch('+');
}

static char *cell_of(const struct record *row, int field)
{
	return field_format(row, field, false) ?: xstrdup("-");
}

static bool is_text(const struct column *column)
{
	return fields[column->field].kind == KIND_TEXT;
}

static int measure(const struct column *column, const struct record *rows, long count)
{
	/* Leave room for most values, so that column widths rarely change. */
	int width = fields[column->field].kind == KIND_PERCENT ? 4 :
		    fields[column->field].kind == KIND_NS ? 7 : 0;

	if (width < width_of(column->heading))
		width = width_of(column->heading);
	for (long i = 0; i < count; i++) {
		char *text = cell_of(&rows[i], column->field);

		if (width < width_of(text))
			width = width_of(text);
		free(text);
	}
	return width < MAX_TEXT ? width : MAX_TEXT;
}

static bool is_unused_swap(int field, const struct record *rows, long count)
{
	if (field != OCM_A_SWAP_USED && field != OCM_A_SWAPPED)
		return false;
	for (long i = 0; i < count; i++)
		if (rows[i].has[field])
			return false;
	return true;
}

/* A width of 0 leaves the column out. */
static void lay_out(const struct column *columns, const struct record *rows, long count, int sort,
		    int *widths)
{
	int wanted[MAX_COLUMNS], left = COLS + 1, total;

	for (total = 0; columns[total].field; total++) {
		widths[total] = 0;
		if (is_unused_swap(columns[total].field, rows, count))
			continue;
		wanted[total] = measure(&columns[total], rows, count);
		widths[total] = is_text(&columns[total]) && wanted[total] > MIN_TEXT ?
				MIN_TEXT : wanted[total];
		left -= widths[total] + 1;
	}
	while (left < 0) {
		int least = 0;

		for (int i = 1; i < total; i++)
			if (widths[i] && columns[i].field != sort &&
			    columns[i].priority <= columns[least].priority)
				least = i;
		if (!least)
			return;
		left += widths[least] + 1;
		widths[least] = 0;
	}
	for (int i = 0; i < total; i++)
		for (; widths[i] && widths[i] < wanted[i] && left; left--)
			widths[i]++;
}

/* With no @row, the headings. */
static void draw_row(int y, const struct column *columns, const int *widths,
		     const struct record *row)
{
	for (int i = 0, x = 0; columns[i].field; i++) {
		char *text;
		int indent;

		if (!widths[i])
			continue;
		text = row ? cell_of(row, columns[i].field) : xstrdup(columns[i].heading);
		indent = is_text(&columns[i]) ? 0 : widths[i] - width_of(text);
		put_text(y, x + indent, widths[i] - indent, text);
		x += widths[i] + 1;
		free(text);
	}
}

static void draw_silent(int y, const struct record *node)
{
	char *text = xasprintf("%s is silent: it %s", text_of(node, FIELD_NODE),
			       text_of(node, FIELD_REASON));

	attron(A_BOLD);
	put_text(y, 0, COLS, text);
	attroff(A_BOLD);
	free(text);
}

struct list {
	const struct column *columns;
	const struct records *rows;
	const struct records *silent;	/* listed before @rows */
};

static long length_of(const struct list *list)
{
	return list->silent->count + list->rows->count;
}

/* Draws on the lines from @y to before @end, and returns how many rows did not fit. */
static long draw_list(const struct list *list, int y, int end, long *first, int sort)
{
	long count = length_of(list), silent = list->silent->count, room = end - y - 1;
	int widths[MAX_COLUMNS] = {};

	if (room < 0)
		return count;
	if (*first > count - room)
		*first = count - room;
	if (*first < 0)
		*first = 0;
	lay_out(list->columns, list->rows->at, list->rows->count, sort, widths);
	draw_row(y, list->columns, widths, NULL);
	mvchgat(y, 0, -1, A_REVERSE, 0, NULL);
	for (long i = *first; i < count && ++y < end; i++) {
		if (i < silent)
			draw_silent(y, &list->silent->at[i]);
		else
			draw_row(y, list->columns, widths, &list->rows->at[i - silent]);
	}
	return count > room ? count - room : 0;
}

static void draw_title(const struct survey *survey, const struct rates *rates)
{
	size_t processes = rates->processes.count;
	time_t now = time(NULL);
	char clock[16], *text;

	text = xasprintf("%zu node%s, %zu silent, %zu process%s", survey->asked,
			 plural(survey->asked), survey->silent.count, processes,
			 processes == 1 ? "" : "es");
	put_text(0, 0, COLS, text);
	strftime(clock, sizeof(clock), "%T", localtime(&now));
	if (width_of(text) + width_of(clock) < COLS)
		put_text(0, COLS - width_of(clock), COLS, clock);
	free(text);
}

static void draw_keys(const struct view *view, long hidden)
{
	char more[48] = "", *text;

	if (hidden)
		snprintf(more, sizeof(more), "  up/down %ld more", hidden);
	text = xasprintf("q quit  p processes  j jobs  n nodes  s sort (%s)%s",
			 fields[view->sort].key, more);
	put_text(LINES - 1, 0, COLS, text);
	free(text);
}

/*
 * Draws the nodes in a third of the window, or more if @below is short. Returns the
 * line at which @below starts.
 */
static int draw_nodes_above(const struct list *nodes, const struct list *below, int sort)
{
	long height = length_of(nodes) + 1, room = LINES - 4 - length_of(below), hidden;
	char text[64];

	if (room < LINES / 3)
		room = LINES / 3;
	if (height > room)
		height = room;
	hidden = draw_list(nodes, 1, 1 + height, &(long){ 0 }, sort);
	snprintf(text, sizeof(text), "(%ld more node%s: press n)", hidden, plural(hidden));
	if (hidden)
		put_text(1 + height, 0, COLS, text);
	return 2 + height;
}

void screen_draw(const struct survey *survey, const struct rates *rates, struct view *view)
{
	static const struct records none;
	const struct list lists[] = {
		[PANE_PROCESSES] = { process_columns, &rates->processes, &none },
		[PANE_JOBS] = { job_columns, &rates->jobs, &none },
		[PANE_NODES] = { node_columns, &rates->nodes, &survey->silent },
	};
	int y = 1;

	erase();
	if (survey->asked)
		draw_title(survey, rates);
	else
		put_text(0, 0, COLS, "Asking the nodes...");
	if (view->pane != PANE_NODES && LINES >= 9)
		y = draw_nodes_above(&lists[PANE_NODES], &lists[view->pane], view->sort);
	draw_keys(view, draw_list(&lists[view->pane], y, LINES - 1, &view->first, view->sort));
	refresh();
}

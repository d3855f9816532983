// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl top: rates as they change, on a screen or printed for scripts. */
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <curses.h>

#include "../lib/units.h"
#include "screen.h"

#define DELAY_MS	2000
#define MIN_DELAY_MS	100
#define KEY_WAIT_MS	100

#define RATE_COLUMNS(...) \
	FIELD_FAULT_RATE, FIELD_HIT_PCT, FIELD_PREFETCH_PCT, __VA_ARGS__, FIELD_STALL_PCT, \
	FIELD_READ_RATE, FIELD_WRITE_RATE
#define NODE_COLUMNS \
	OCM_A_BORROWED, OCM_A_SWAP_USED, OCM_A_LENT, OCM_A_RESIDENT, \
	RATE_COLUMNS(FIELD_MEDIAN_NS, FIELD_P99_NS), FIELD_MEAN_NS, OCM_A_DIRTY, OCM_A_LEND

static const int swap_columns[] = { OCM_A_SWAP_USED, OCM_A_SWAPPED, 0 };

static const struct table cluster_table = {
	.name = "cluster",
	.columns = (const int[]){ NODE_COLUMNS, 0 },
	.single = true,
};

static const struct table nodes_table = {
	.name = "nodes",
	.columns = (const int[]){ FIELD_NODE, NODE_COLUMNS, 0 },
	.shown = 13,
	.optional = swap_columns,
};

static const struct table processes_table = {
	.name = "processes",
	.columns = (const int[]){
		FIELD_NODE, OCM_A_PID, FIELD_USER, OCM_A_JOB, OCM_A_TASK_RANK, OCM_A_REMOTE,
		OCM_A_SWAPPED, OCM_A_RESIDENT, RATE_COLUMNS(FIELD_MEAN_NS), OCM_A_EXECUTABLE,
		OCM_A_DIRTY, OCM_A_UID, 0
	},
	.shown = 16,
	.optional = swap_columns,
};

static const struct table jobs_table = {
	.name = "jobs",
	.columns = (const int[]){
		OCM_A_JOB, FIELD_USER, OCM_A_NODES, OCM_A_PROCESSES, OCM_A_REMOTE, OCM_A_SWAPPED,
		OCM_A_RESIDENT, RATE_COLUMNS(FIELD_MEAN_NS), OCM_A_DIRTY, OCM_A_UID, 0
	},
	.shown = 14,
	.optional = swap_columns,
};

static const struct table all_tables = {
	.name = "top",
	.columns = (const int[]){
		FIELD_NODE, NODE_COLUMNS, OCM_A_PID, FIELD_USER, OCM_A_UID, OCM_A_JOB,
		OCM_A_TASK_RANK, OCM_A_REMOTE, OCM_A_SWAPPED, OCM_A_EXECUTABLE, OCM_A_NODES,
		OCM_A_PROCESSES, 0
	},
};

static const int sorts[] = {
	FIELD_FAULT_RATE, OCM_A_REMOTE, OCM_A_RESIDENT, FIELD_STALL_PCT, FIELD_MEAN_NS,
	FIELD_READ_RATE, FIELD_WRITE_RATE,
};

struct top {
	struct scope scope;
	uint32_t delay_ms;
	uint64_t count;		/* intervals to show; 0 for no end */
	struct view view;
	size_t sort;
	struct survey last;
	struct rates rates;

	/* Owned by take_next() while it runs. */
	struct survey next;
	uint64_t due_ms;
};

static void *take_next(void *context)
{
	struct top *top = context;

	for (uint64_t now = now_ms(); now < top->due_ms; now = now_ms())
		sleep_ms(top->due_ms - now);
	top->due_ms = now_ms() + top->delay_ms;
	survey_take(&top->next, &top->scope, RATES_TOPICS);
	return NULL;
}

static void advance(struct top *top)
{
	rates_between(&top->last, &top->next, &top->rates);
	rates_sort(&top->rates, top->view.sort);
	survey_free(&top->last);
	top->last = top->next;
	top->next = (struct survey){};
}

static void print_rates(const struct top *top)
{
	const struct records *all = &top->rates.nodes;
	const struct records cluster = { all->at, 1 }, nodes = { all->at + 1, all->count - 1 };
	const struct listing processes = { &processes_table, &top->rates.processes };
	const struct listing jobs = { &jobs_table, &top->rates.jobs };
	const struct listing json[] = {
		{ &cluster_table, &cluster }, { &nodes_table, &nodes }, processes, jobs
	};
	const struct listing text[] = {
		{ &nodes_table, all }, top->view.pane == PANE_JOBS ? jobs : processes
	};

	if (table_format.json)
		survey_print(&top->last, json, ARRAY_SIZE(json));
	else
		survey_print(&top->last, text, ARRAY_SIZE(text));
}

static void run_batch(struct top *top)
{
	for (uint64_t taken = 0; (!top->count || taken <= top->count) && !ferror(stdout); taken++) {
		take_next(top);
		advance(top);
		if (taken > 1 && table_is_plain())
			putchar('\n');
		if (taken)
			print_rates(top);
	}
}

static void show_pane(struct view *view, enum pane pane)
{
	view->pane = pane;
	view->first = 0;
}

/* Returns false to quit. */
static bool handle_key(struct top *top, int key)
{
	struct view *view = &top->view;

	switch (key) {
	case 'q':
	case 'Q':
		return false;
	case 'p':
		show_pane(view, PANE_PROCESSES);
		break;
	case 'j':
		show_pane(view, PANE_JOBS);
		break;
	case 'n':
		show_pane(view, PANE_NODES);
		break;
	case 's':
		view->sort = sorts[++top->sort % ARRAY_SIZE(sorts)];
		rates_sort(&top->rates, view->sort);
		break;
	case KEY_UP:
	case KEY_DOWN:
		view->first += key == KEY_UP ? -1 : 1;
		break;
	case KEY_PPAGE:
	case KEY_NPAGE:
		view->first += (key == KEY_PPAGE ? -LINES : LINES) / 2;
		break;
	case KEY_HOME:
	case KEY_END:
		view->first = key == KEY_HOME ? 0 : INT_MAX;
		break;
	default:
		break;
	}
	return true;
}

static bool terminal_is_gone(void)
{
	struct pollfd input = { .fd = STDIN_FILENO };

	return poll(&input, 1, 0) > 0;
}

/* Another thread runs the survey, so that a silent node never delays a key press. */
static void run_screen(struct top *top)
{
	if (!screen_open())
		die("this terminal is of no known type: set TERM, or use --batch");
	timeout(KEY_WAIT_MS);
	for (uint64_t taken = 0; !top->count || taken <= top->count; taken++) {
		pthread_t thread;

		screen_draw(&top->last, &top->rates, &top->view);
		if (pthread_create(&thread, NULL, take_next, top))
			die("cannot start a thread");
		while (pthread_tryjoin_np(thread, NULL)) {
			int key = getch();

			if (key == ERR ? terminal_is_gone() : !handle_key(top, key))
				return;
			if (key != ERR)
				screen_draw(&top->last, &top->rates, &top->view);
		}
		advance(top);
	}
}

static int run_top(int argc, char **argv)
{
	enum { OPT_BATCH = OPT_AFTER_SCOPE, OPT_COUNT, OPT_JOBS };
	static const struct option options[] = {
		SCOPE_OPTIONS,
		{ "batch", no_argument, NULL, OPT_BATCH },
		{ "count", required_argument, NULL, OPT_COUNT },
		{ "delay", required_argument, NULL, 'd' },
		{ "jobs", no_argument, NULL, OPT_JOBS },
		{}
	};
	/* The asking thread may outlive this function. */
	static struct top top = {
		.scope.timeout_ms = DELAY_MS,
		.delay_ms = DELAY_MS,
		.view.sort = FIELD_FAULT_RATE,
	};
	bool batch = !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO), counted = false;
	int option;

	while ((option = scope_next_option(&top.scope, argc, argv, options)) != -1) {
		if (option == OPT_BATCH)
			batch = true;
		else if (option == OPT_JOBS)
			top.view.pane = PANE_JOBS;
		else if (option == OPT_COUNT)
			top.count = parse_count("--count", optarg, 0, UINT32_MAX);
		else
			top.delay_ms = parse_seconds("--delay", optarg, MIN_DELAY_MS, MS_PER_DAY);
		counted |= option == OPT_COUNT;
	}
	expect_no_arguments(argc, argv);

	if (batch || !table_is_plain() || table_format.raw) {
		top.count = counted ? top.count : 1;
		run_batch(&top);
	} else {
		run_screen(&top);
	}
	return EXIT_SUCCESS;
}

const struct command top_command = {
	.name = "top",
	.summary = "Watch the cluster's fault rates, hit ratios and fault times",
	.arguments = "[OPTION...]",
	.help = "Keys: q quits; p, j and n show processes, jobs and nodes; s sorts; arrows scroll.\n"
		"Off a terminal, or with any of -J, -o, -n and -b, it acts as with --batch.\n\n"
		"  -d, --delay SECONDS  the length of an interval (2)\n"
		"  --batch              print tables instead of using the screen\n"
		"  --count N            end after N intervals; 0 never does (1 in a batch, else 0)\n"
		"  --jobs               show jobs instead of processes\n"
		SCOPE_HELP("2"),
	.example = "ocmctl top --json --delay 10 --count 0",
	.table = &all_tables,
	.letters = "d:",
	.run = run_top,
};

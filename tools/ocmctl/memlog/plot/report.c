// SPDX-License-Identifier: GPL-2.0-only
/* A run as text: the summary for people, and CSV. */
#include <inttypes.h>
#include <search.h>
#include <string.h>
#include <time.h>

#include "../text.h"
#include "report.h"

#define MAX_ROWS	10

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

static size_t count_hosts(const struct history *history)
{
	void *seen = NULL;
	size_t count = 0;

	for (size_t i = 0; i < history->count; i++) {
		char *host = history->tasks[i].host;

		count += *(char **)must(tsearch(host, &seen, compare_texts)) == host;
	}
	tdestroy(seen, free_nothing);
	return count;
}

static void print_run(FILE *out, const struct history *history)
{
	const struct task *first = history->tasks;
	size_t hosts = count_hosts(history), others = 0;
	time_t start = history->start_ms / 1000;
	char date[64] = "";
	struct tm local;

	for (size_t i = 1; i < history->count; i++)
		others += !!strcmp(history->tasks[i].command, first->command);
	if (localtime_r(&start, &local))
		strftime(date, sizeof(date), "%F %T %Z", &local);
	if (*first->job)
		fprintf(out, "Job:           %s\n", first->job);
	fprintf(out, "Command:       %s\n", first->command);
	if (others)
		fprintf(out, "               (another in %zu task%s)\n", others, plural(others));
	fprintf(out, "Tasks:         %zu", history->count);
	if (first->size > history->count)
		fprintf(out, " of %u", first->size);
	fprintf(out, ", on %zu host%s", hosts, plural(hosts));
	if (history->left_out)
		fprintf(out, "; %zu log%s left out", history->left_out, plural(history->left_out));
	fprintf(out, "\nTime:          %s from %s, sampled every %s", time_label(history->span_ms).text,
		date, ms_label(history->interval_ms).text);
	if (history->step_ms > history->interval_ms)
		fprintf(out, " and compared every %s", ms_label(history->step_ms).text);
	fprintf(out, "\nKey:           %s (%s)\n", keys[history->key].name, keys[history->key].meaning);
}

static void print_size(FILE *out, const char *name, uint64_t kib)
{
	fprintf(out, "%-14s %s (%" PRIu64 " KiB)", name, kib_label(kib).text, kib);
}

static void print_peak(FILE *out, const char *name, const struct history *history,
		       const struct task *task)
{
	print_size(out, name, task->peak.kib);
	fprintf(out, " in task %u on %s, %s %s%s\n", task->rank, task->host,
		peak_is_hidden(task) ? "by" : "at",
		time_label(task_offset(history, task) + task->peak.ms).text,
		peak_is_hidden(task) ? ", between samples" : "");
}

static void print_figures(FILE *out, const struct history *history)
{
	const struct task *highest = history->by_peak[0];
	uint64_t sum = 0;

	for (size_t i = 0; i < history->count; i++)
		sum += history->tasks[i].peak.kib;
	print_peak(out, "Highest peak:", history, highest);
	print_peak(out, "Lowest peak:", history, history->by_peak[history->count - 1]);
	print_size(out, "Mean peak:", sum / history->count);
	fprintf(out, "\nImbalance:     %.2f (the highest peak over the mean)\n",
		sum ? (double)highest->peak.kib * history->count / sum : 1);
	print_size(out, "Highest total:", history->steps[history->top_step].total);
	fprintf(out, " in the samples at %s\n", time_label(step_time(history, history->top_step)).text);
	print_size(out, "Sum of peaks:", sum);
	putc('\n', out);
}

static struct label ending_label(const struct task *task)
{
	struct label label = { "unknown" };

	if (task->ending)
		snprintf(label.text, sizeof(label.text), "%s %u",
			 task->ending == END_EXIT ? "exit" : "signal", task->end_code);
	return label;
}

static void print_tasks(FILE *out, const struct history *history)
{
	size_t rows = history->count < MAX_ROWS ? history->count : MAX_ROWS;

	fprintf(out, "%7s %8s %9s %9s %9s  %-10s %s\n", "TASK", "PEAK", "AT", "FROM", "TO", "END",
		"HOST");
	for (size_t i = 0; i < rows; i++) {
		const struct task *task = history->by_peak[i];
		uint64_t offset = task_offset(history, task);

		fprintf(out, "%7u %8s %9s %9s %9s  %-10s %s\n", task->rank,
			kib_label(task->peak.kib).text, time_label(offset + task->peak.ms).text,
			time_label(offset).text, time_label(offset + task->track.last.ms).text,
			ending_label(task).text, task->host);
	}
	if (rows < history->count)
		fprintf(out, "and %zu more, with peaks no higher\n", history->count - rows);
}

static void print_endings(FILE *out, const struct history *history)
{
	const struct task *failure = NULL;
	size_t failed = 0, unknown = 0;

	for (size_t i = 0; i < history->count; i++) {
		const struct task *task = &history->tasks[i];

		unknown += !task->ending;
		if (task->end_code && !failed++)
			failure = task;
	}
	if (failure)
		fprintf(out, "%zu task%s failed, such as task %u with %s.\n", failed, plural(failed),
			failure->rank, ending_label(failure).text);
	if (unknown)
		fprintf(out, "No end is logged for %zu task%s: still running, killed, or out of disk space.\n",
			unknown, plural(unknown));
}

void report_summary(FILE *out, const struct history *history)
{
	print_run(out, history);
	putc('\n', out);
	print_figures(out, history);
	putc('\n', out);
	print_tasks(out, history);
	print_endings(out, history);
}

static void put_csv_text(FILE *out, const char *text)
{
	putc('"', out);
	/* A spreadsheet would take it for a formula. */
	if (*text && strchr("=+-@", *text))
		putc('\'', out);
	for (; *text; text++) {
		if (*text == '"')
			putc('"', out);
		putc(*text, out);
	}
	putc('"', out);
}

static void put_csv_statistics(FILE *out, const struct history *history, const struct step *step,
			       unsigned int show)
{
	const struct task *holder = &history->tasks[step->holder];

	if (show & SHOW_MAX && step->running) {
		fprintf(out, ",%" PRIu64 ",%u,", step->max, holder->rank);
		put_csv_text(out, holder->host);
	} else if (show & SHOW_MAX) {
		fputs(",,,", out);
	}
	if (show & SHOW_TOTAL)
		fprintf(out, ",%" PRIu64 ",%u", step->total, step->running);
}

void report_csv(FILE *out, const struct history *history, unsigned int show)
{
	struct walk *walks = xcalloc(history->count, sizeof(*walks));

	fprintf(out, "time_s%s%s", show & SHOW_MAX ? ",max_KiB,max_task,max_host" : "",
		show & SHOW_TOTAL ? ",total_KiB,running" : "");
	for (size_t i = 0; i < history->count; i++) {
		fprintf(out, ",task%u_KiB", history->tasks[i].rank);
		walk_start(&walks[i], history, &history->tasks[i]);
	}
	putc('\n', out);
	for (size_t step = 0; step < history->step_count && !ferror(out); step++) {
		fprintf(out, "%.3f", step_time(history, step) / 1e3);
		put_csv_statistics(out, history, &history->steps[step], show);
		for (struct walk *walk = walks; walk < walks + history->count; walk++) {
			if (step >= walk->first && step <= walk->last)
				fprintf(out, ",%" PRIu64, walk_value(walk, step));
			else
				putc(',', out);
		}
		putc('\n', out);
	}
	free(walks);
}

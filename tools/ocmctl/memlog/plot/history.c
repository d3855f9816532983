// SPDX-License-Identifier: GPL-2.0-only
/*
 * Puts the logs of a run on one time axis. Ranks do not sample at the same moments, so
 * time is cut into steps of one interval, and each sample goes to the nearest step. A
 * task's value in a step is its highest sample there, or else its latest earlier one;
 * values are never interpolated. A task counts only from its first sample to its last.
 */
#include <string.h>

#include "history.h"

#define MAX_STEPS	1000000
#define SPARE_STEPS	20000

uint64_t step_time(const struct history *history, size_t step)
{
	uint64_t ms = step * history->step_ms;

	return ms < history->span_ms ? ms : history->span_ms;
}

uint64_t task_offset(const struct history *history, const struct task *task)
{
	return task->start_ms - history->start_ms;
}

bool peak_is_hidden(const struct task *task)
{
	return task->peak.kib - task->track.max_kib > task->peak.kib / 50;
}

size_t nearest_step(const struct history *history, uint64_t ms)
{
	return (ms + history->step_ms / 2) / history->step_ms;
}

static void walk_advance(struct walk *walk)
{
	walk->next = cursor_next(&walk->cursor) ?
		     nearest_step(walk->history, walk->offset_ms + walk->cursor.point.ms) : SIZE_MAX;
}

void walk_start(struct walk *walk, const struct history *history, const struct task *task)
{
	*walk = (struct walk){ .history = history, .offset_ms = task_offset(history, task),
			       .cursor.track = &task->track };
	walk_advance(walk);
	walk->first = walk->next;
	walk->last = nearest_step(history, walk->offset_ms + task->track.last.ms);
}

uint64_t walk_value(struct walk *walk, size_t step)
{
	uint64_t kib = walk->next == step ? 0 : walk->held;

	for (; walk->next == step; walk_advance(walk)) {
		walk->held = walk->cursor.point.kib;
		raise_to(kib, walk->held);
	}
	return kib;
}

static void read_tasks(struct history *history, const char *directory)
{
	struct ranks ranks;
	int error = log_list(directory, &ranks);

	if (error)
		die("cannot read the logs in %s: %s; -w names their directory", directory,
		    strerror(error));
	if (!ranks.count)
		die("%s holds no task<rank>.log: 'ocmctl memlog' writes them, and -w names their directory",
		    directory);
	history->tasks = xcalloc(ranks.count, sizeof(*history->tasks));
	for (size_t i = 0; i < ranks.count; i++) {
		struct task *task = &history->tasks[history->count];
		char *path = log_path(directory, ranks.at[i]);

		if (!task_read(task, path, ranks.at[i], history->key)) {
			warnx("%s", task->error);
			history->left_out++;
		} else if (!task->track.count) {
			warnx("%s: the log ends before its first sample", path);
		} else if (task->cut_line) {
			warnx("%s:%zu: the last line is cut off, and is not used", path,
			      task->cut_line);
		}
		if (task->error || !task->track.count)
			task_free(task);
		else
			history->count++;
		free(path);
	}
	free(ranks.at);
	if (!history->count)
		die("no log in %s has a sample that can be used", directory);
}

static void keep_latest_run(struct history *history, const char *directory)
{
	struct task latest = history->tasks[0];
	size_t kept = 0;

	for (size_t i = 1; i < history->count; i++)
		if (history->tasks[i].start_ms > latest.start_ms)
			latest = history->tasks[i];
	for (size_t i = 0; i < history->count; i++) {
		struct task *task = &history->tasks[i];

		if (!strcmp(task->run, latest.run)) {
			history->tasks[kept++] = *task;
			continue;
		}
		warnx("%s/task%u.log: left out, as it is from an earlier run than task%u.log",
		      directory, task->rank, latest.rank);
		history->left_out++;
		task_free(task);
	}
	history->count = kept;
}

static void choose_steps(struct history *history)
{
	uint64_t end = 0, most = 0, limit;

	history->start_ms = history->interval_ms = UINT64_MAX;
	for (size_t i = 0; i < history->count; i++) {
		const struct task *task = &history->tasks[i];

		if (task->start_ms < history->start_ms)
			history->start_ms = task->start_ms;
		if (task->interval_ms < history->interval_ms)
			history->interval_ms = task->interval_ms;
		raise_to(end, task->start_ms + task->track.last.ms);
		raise_to(most, task->track.count);
	}
	history->span_ms = end - history->start_ms;

	/* Lengthen the steps if there would be too many, as when one host's clock is years off. */
	limit = 2 * most + SPARE_STEPS < MAX_STEPS ? 2 * most + SPARE_STEPS : MAX_STEPS;
	history->step_ms = history->interval_ms * (history->span_ms / history->interval_ms / limit + 1);
	if (history->span_ms && history->span_ms < history->step_ms)
		history->step_ms = history->span_ms;
	history->step_count = nearest_step(history, history->span_ms) + 1;
}

static void add_to_steps(struct history *history, size_t index)
{
	struct walk walk;

	walk_start(&walk, history, &history->tasks[index]);
	for (size_t i = walk.first; i <= walk.last; i++) {
		struct step *step = &history->steps[i];
		uint64_t kib = walk_value(&walk, i);

		if (!step->running || kib > step->max) {
			step->max = kib;
			step->holder = index;
		}
		if (!step->running || kib < step->min)
			step->min = kib;
		step->total += kib;
		step->running++;
	}
}

static int compare_peaks(const void *a, const void *b)
{
	const struct task *x = *(const struct task *const *)a, *y = *(const struct task *const *)b;

	if (x->peak.kib != y->peak.kib)
		return x->peak.kib > y->peak.kib ? -1 : 1;
	return (x > y) - (x < y);
}

void history_load(struct history *history, const char *directory, enum key key)
{
	*history = (struct history){ .key = key };
	read_tasks(history, directory);
	keep_latest_run(history, directory);
	choose_steps(history);

	history->steps = xcalloc(history->step_count, sizeof(*history->steps));
	history->by_peak = xcalloc(history->count, sizeof(const struct task *));
	for (size_t i = 0; i < history->count; i++) {
		add_to_steps(history, i);
		history->by_peak[i] = &history->tasks[i];
	}
	qsort(history->by_peak, history->count, sizeof(const struct task *), compare_peaks);
	for (size_t i = 0; i < history->step_count; i++)
		if (history->steps[i].total > history->steps[history->top_step].total)
			history->top_step = i;
}

void history_free(struct history *history)
{
	for (size_t i = 0; i < history->count; i++)
		task_free(&history->tasks[i]);
	free(history->tasks);
	free(history->by_peak);
	free(history->steps);
}

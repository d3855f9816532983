/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_HISTORY_H
#define OCMCTL_MEMLOG_HISTORY_H

#include "../reader.h"

enum { SHOW_MAX = 1, SHOW_TOTAL = 2 };

/* All tasks at about one time. */
struct step {
	uint64_t total, max, min;
	uint32_t running;
	uint32_t holder;	/* the index of the task that has @max */
};

/* One key over one run. Times count from the first task's start. */
struct history {
	enum key key;
	struct task *tasks;	/* by rank; there is at least one, and each has a sample */
	size_t count;
	const struct task **by_peak;	/* highest first */
	size_t left_out;	/* logs that are damaged, or from another run */

	uint64_t start_ms;	/* since 1970 */
	uint64_t span_ms;	/* to the last sample */
	uint64_t interval_ms;	/* the shortest */
	uint64_t step_ms;
	struct step *steps;
	size_t step_count;
	size_t top_step;	/* the step with the highest total */
};

/* Goes through one task's values step by step. */
struct walk {
	const struct history *history;
	uint64_t offset_ms;
	struct cursor cursor;
	size_t first, last;	/* the steps in which it runs */
	size_t next;		/* the step of the cursor's sample, or SIZE_MAX */
	uint64_t held;
};

/* Warns of each log that it leaves out, and exits if none is left. */
void history_load(struct history *history, const char *directory, enum key key);
void history_free(struct history *history);

uint64_t step_time(const struct history *history, size_t step);
size_t nearest_step(const struct history *history, uint64_t ms);
/* When @task started. */
uint64_t task_offset(const struct history *history, const struct task *task);
/* Whether @task's peak is more than 2% above all of its samples. */
bool peak_is_hidden(const struct task *task);

void walk_start(struct walk *walk, const struct history *history, const struct task *task);
/* To be called for each step from @first to @last in turn. */
uint64_t walk_value(struct walk *walk, size_t step);

#endif

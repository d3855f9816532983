// SPDX-License-Identifier: GPL-2.0-only
/*
 * Judges a pool from a machine that need not be in it. One node runs "doctor --pool", which connects
 * to all the others. Those only prove that they can borrow, so that no full mesh of links is made.
 */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "../lib/table.h"
#include "remote_check.h"

#define MAX_PRINTED	8
#define MAX_JUDGES	8

/* Release 1.0.0 does not know the options. */
static bool is_older(const struct outcome *outcome)
{
	return WIFEXITED(outcome->status) && WEXITSTATUS(outcome->status) == EXIT_USAGE &&
	       strstr(outcome->output, "unknown option");
}

static void print_findings(const struct outcome *outcome)
{
	/* A script that asked for JSON or for columns expects no other lines. */
	FILE *out = table_is_plain() ? stdout : stderr;
	char *output = xstrdup(outcome->output), *rest, *line;

	for (line = strtok_r(output, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
		fprintf(out, "%s\n", make_printable(line));
	free(output);
}

struct tally {
	struct words older;
	size_t failed;		/* nodes that found a problem */
	size_t unchecked;	/* nodes on which the check did not run to its end */
};

static void count_outcome(struct tally *tally, const struct outcome *outcome)
{
	bool prints = tally->failed + tally->unchecked < MAX_PRINTED;
	char *message;

	if (is_older(outcome)) {
		words_add(&tally->older, outcome->name);
	} else if (!outcome->timeout_ms && outcome->status == W_EXITCODE(EXIT_FAILURE, 0)) {
		tally->failed++;
		if (prints)
			print_findings(outcome);
	} else if (outcome_failed(outcome)) {
		tally->unchecked++;
		message = outcome_message(outcome);
		if (prints)
			warnx("cannot check %s: %s", outcome->name, message);
		free(message);
	}
}

bool check_remote_pool(const struct remote *remote, const struct nodefile *file)
{
	struct outcomes outcomes;
	struct tally tally = {};
	size_t asked = 0;
	char *names;

	if (table_is_plain())
		putchar('\n');
	/* The judge is the first node that can be. */
	while (asked == tally.older.count && asked < file->count && asked < MAX_JUDGES) {
		outcomes = remote_run(remote, &file->nodes[asked++], 1, WORDS("doctor", "--pool"), NULL);
		count_outcome(&tally, outcomes.at);
		if (!outcomes.failed)
			print_findings(outcomes.at);
		outcomes_free(&outcomes);
	}
	if (!tally.failed && !tally.unchecked && asked < file->count) {
		outcomes = remote_run(remote, &file->nodes[asked], file->count - asked,
				      WORDS("doctor", "--borrow"), NULL);
		for (size_t i = 0; i < outcomes.count; i++)
			count_outcome(&tally, &outcomes.at[i]);
		outcomes_free(&outcomes);
	}

	names = words_brief(&tally.older);
	if (tally.older.count)
		warnx("not checked on %s, where ocmctl is older", names);
	if (tally.failed)
		warnx("the nodes are up, but the pool fails its check: see the fixes above");
	else if (tally.unchecked)
		warnx("the nodes are up, but %zu could not be checked: run 'ocmctl doctor' there",
		      tally.unchecked);
	else if (!tally.older.count && table_is_plain())
		puts("Every node has borrowed with its defaults.");
	free(names);
	words_free(&tally.older);
	return !tally.failed && !tally.unchecked;
}

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_TARGETS_H
#define OCMCTL_TARGETS_H

#include "../lib/table.h"
#include "remote.h"

/* The nodes that a command is to run on, and how to reach them. */
struct targets {
	struct remote remote;
	bool has_remote_option;
	int chosen_by;		/* the option, or 0 for this node alone */
	char *value;		/* its value */
	struct nodefile file;	/* set by targets_load() */
};

enum {
	OPT_NODES = OPT_TARGETS,
	OPT_NODEFILE,
	OPT_ALL,
};

#define TARGET_OPTIONS \
	{ "nodes", required_argument, NULL, OPT_NODES }, \
	{ "nodefile", required_argument, NULL, OPT_NODEFILE }, \
	{ "all", no_argument, NULL, OPT_ALL }, \
	REMOTE_OPTIONS

#define TARGET_HELP(deadline) \
	"  --nodes LIST         on these nodes, such as lx[01-08],lx12\n" \
	"  --nodefile FILE      on the nodes in FILE\n" \
	"  --all                on every node of the pool\n" \
	REMOTE_HELP(deadline)

/* The table of a command that has a result for each node. */
#define RESULT_TABLE(command) { \
	.name = (command), \
	.columns = (const int[]){ OCM_A_NAME, FIELD_RESULT, FIELD_MESSAGE, 0 }, \
	.shown = 3, \
}

/* As next_option(), but deals with TARGET_OPTIONS too. */
int targets_next_option(struct targets *targets, int argc, char **argv,
			const struct option *options);
/* As expect_no_arguments(), for those who take the arguments for nodes. */
void targets_expect_no_arguments(int argc, char **argv);
/* Ends the program if the nodes cannot be told. Returns false if none were asked for. */
bool targets_load(struct targets *targets);
/* For a command that prints no table on this node alone. */
void targets_refuse_table_options(void);
void targets_free(struct targets *targets);

struct outcomes targets_run(const struct targets *targets, const char *const *args);
/* Runs "ocmctl @args" on the nodes, and prints the results. Returns how many failed. */
size_t targets_report(const struct targets *targets, const char *const *args,
		      const struct table *table, const char *success);

#endif

// SPDX-License-Identifier: GPL-2.0-only
/* Choosing the nodes that a command runs on, and printing a result for each. */
#include <string.h>

#include "../lib/kernel.h"
#include "../nodefile/source.h"
#include "targets.h"

static void choose(struct targets *targets, int option, const char *value)
{
	char *before = targets->value;

	if (option == OPT_NODES && !strcmp(value, "all"))
		option = OPT_ALL;
	if (targets->chosen_by && (targets->chosen_by != option || option == OPT_NODEFILE))
		usage_error("choose the nodes with --nodes, with one --nodefile, or with --all");
	targets->chosen_by = option;
	if (option == OPT_ALL)
		return;
	targets->value = before ? xasprintf("%s\n%s", before, value) : xstrdup(value);
	free(before);
}

int targets_next_option(struct targets *targets, int argc, char **argv,
			const struct option *options)
{
	for (;;) {
		int option = next_option(argc, argv, options);

		if (option == OPT_NODES || option == OPT_NODEFILE || option == OPT_ALL)
			choose(targets, option, optarg);
		else if (remote_set_option(&targets->remote, option, optarg))
			targets->has_remote_option = true;
		else
			return option;
	}
}

void targets_expect_no_arguments(int argc, char **argv)
{
	if (optind < argc)
		usage_error("unexpected argument '%s'; nodes are named with --nodes or --all",
			    argv[optind]);
}

/* The list that this node came up with, or else the one that "up" would read. */
static void load_pool(struct nodefile *file)
{
	struct records nodes = {};

	if (module_is_loaded())
		kernel_dump(OCM_CMD_NODE_GET, &nodes);
	if (nodes.count)
		source_from_records(file, &nodes);
	else if (source_has_default())
		source_load(file, NULL);
	else
		die("this machine is not up and has no " DEFAULT_NODES_PATH ", so it does not know the pool: name the nodes with --nodes or --nodefile");
	records_free(&nodes);
}

bool targets_load(struct targets *targets)
{
	if (targets->chosen_by == OPT_ALL)
		load_pool(&targets->file);
	else if (targets->chosen_by == OPT_NODEFILE)
		source_load(&targets->file, targets->value);
	else if (!targets->chosen_by && targets->has_remote_option)
		usage_error("say which nodes to reach, with --nodes, --nodefile or --all");
	else if (targets->chosen_by &&
		 !nodefile_parse(&targets->file, "--nodes", targets->value, strlen(targets->value)))
		usage_error("%s", targets->file.error);
	return targets->chosen_by;
}

void targets_refuse_table_options(void)
{
	if (!table_is_plain())
		usage_error("there is a table of results only with --nodes, --nodefile or --all");
}

void targets_free(struct targets *targets)
{
	nodefile_free(&targets->file);
	free(targets->value);
}

struct outcomes targets_run(const struct targets *targets, const char *const *args)
{
	return remote_run(&targets->remote, targets->file.nodes, targets->file.count, args, NULL);
}

size_t targets_report(const struct targets *targets, const char *const *args,
		      const struct table *table, const char *success)
{
	struct outcomes outcomes = targets_run(targets, args);
	size_t failed = outcomes.failed;
	struct records rows = {};

	for (size_t i = 0; i < outcomes.count; i++)
		outcome_describe(&outcomes.at[i], success, records_add(&rows));
	table_print(table, &rows);
	if (failed)
		warnx("%s failed on %zu of %zu node%s", table->name, failed, outcomes.count,
		      plural(outcomes.count));
	records_free(&rows);
	outcomes_free(&outcomes);
	return failed;
}

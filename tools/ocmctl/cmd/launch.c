// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl launch: runs "ocmctl up" on every node in parallel, with the node list as its input. */
#include <string.h>

#include "../doctor/remote_check.h"
#include "../lib/table.h"
#include "../nodefile/source.h"
#include "key.h"
#include "remote.h"
#include "settings.h"

enum {
	OPT_SEND_KEY = OPT_OWN,
	OPT_NO_CHECK,
};

static const struct option options[] = {
	{ "send-key", no_argument, NULL, OPT_SEND_KEY },
	{ "no-check", no_argument, NULL, OPT_NO_CHECK },
	REMOTE_OPTIONS,
	SETTINGS_OPTIONS,
	{}
};

struct launch {
	struct nodefile file;
	struct settings settings;
	struct remote remote;
	bool send_key, no_check;
	struct words up;	/* the arguments of ocmctl on each node */
};

static const struct table launch_table = {
	.name = "launch",
	.columns = (const int[]){ OCM_A_RANK, OCM_A_NAME, FIELD_RESULT, FIELD_MESSAGE, 0 },
	.shown = 4,
};

/* The value is passed on as typed, since "25%" refers to each node's own memory. */
static void pass_option(struct launch *launch, int id, const char *value)
{
	const struct option *option = options;

	settings_set_option(&launch->settings, id, value);
	if (id == OPT_KEY)
		return;
	while (option->val != id)
		option++;
	words_add_option(&launch->up, option->name, option->has_arg ? value : NULL);
}

static void parse_options(struct launch *launch, int argc, char **argv)
{
	const char *key_path;
	int option;

	words_add_list(&launch->up, WORDS("up", "-", "--quiet"));
	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == OPT_SEND_KEY)
			launch->send_key = true;
		else if (option == OPT_NO_CHECK)
			launch->no_check = true;
		else if (!remote_set_option(&launch->remote, option, optarg))
			pass_option(launch, option, optarg);
	}
	key_path = launch->settings.key_path;
	if (key_path && !strcmp(key_path, "-"))
		launch->send_key = true;
	if (launch->send_key || key_path)
		words_add_list(&launch->up, WORDS("--key", launch->send_key ? "-" : key_path));
}

static char *build_input(const struct nodefile *file, const struct key *key)
{
	char key_text[KEY_TEXT_SIZE + 1], *text = NULL;
	size_t len;
	FILE *out = must(open_memstream(&text, &len));

	if (key) {
		key_format(key, key_text);
		fputs(key_text, out);
	}
	nodefile_print(file, out);
	fclose(out);
	return must(text);
}

static void print_results(const struct outcomes *outcomes)
{
	struct records rows = {};

	for (size_t rank = 0; rank < outcomes->count; rank++) {
		struct record *row = records_add(&rows);

		set_number(row, OCM_A_RANK, rank);
		outcome_describe(&outcomes->at[rank], "up", row);
	}
	table_print(&launch_table, &rows);
	records_free(&rows);
}

static int run_launch(int argc, char **argv)
{
	struct launch launch = {};
	struct outcomes outcomes;
	size_t failed;
	struct key key;
	char *input;

	parse_options(&launch, argc, argv);
	/* On standard input, the key comes before the nodes. */
	if (launch.send_key)
		key_load(&key, launch.settings.key_path ?: DEFAULT_KEY_PATH);
	source_load(&launch.file, optional_argument_of(argc, argv));
	input = build_input(&launch.file, launch.send_key ? &key : NULL);

	outcomes = remote_run(&launch.remote, launch.file.nodes, launch.file.count,
			      words_list(&launch.up), input);
	print_results(&outcomes);
	failed = outcomes.failed;
	if (failed)
		warnx("%zu of %zu node%s did not come up; launching again does not disturb those that did",
		      failed, outcomes.count, plural(outcomes.count));
	else if (!launch.no_check)
		failed = !check_remote_pool(&launch.remote, &launch.file);

	outcomes_free(&outcomes);
	free(input);
	words_free(&launch.up);
	nodefile_free(&launch.file);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command launch_command = {
	.name = "launch",
	.summary = "Run 'ocmctl up' on every node at once",
	.arguments = "[NODEFILE] [--ssh COMMAND | --srun] [OPTION...]",
	.help = SOURCE_HELP
		"The nodes need ocmctl on their PATH, but not the node file. The options of\n"
		"'ocmctl up' are passed on. Then the first node judges the pool as 'ocmctl doctor'\n"
		"does, and each node uses a region. Fails unless all can borrow with their defaults.\n\n"
		"  --send-key           send this machine's key, rather than use each node's file\n"
		"  --no-check           do not judge the pool\n"
		REMOTE_HELP("120"),
	.example = "ocmctl launch hosts.txt --send-key --lend 25%",
	.table = &launch_table,
	.run = run_launch,
};

// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl upgrade: runs "ocmctl upgrade --local" on one node after another. */
#include <string.h>

#include "../cmd/targets.h"
#include "../lib/kernel.h"
#include "../lib/units.h"
#include "../nodefile/source.h"
#include "upgrade.h"

enum {
	OPT_LOCAL = OPT_OWN,
	OPT_KEY,
	OPT_SEND_KEY,
	OPT_TIMEOUT,
	OPT_STALL_TIMEOUT,
	OPT_ALWAYS,
	OPT_DRY_RUN,
};

static const struct option options[] = {
	{ "local", no_argument, NULL, OPT_LOCAL },
	{ "key", required_argument, NULL, OPT_KEY },
	{ "send-key", no_argument, NULL, OPT_SEND_KEY },
	{ "timeout", required_argument, NULL, OPT_TIMEOUT },
	{ "stall-timeout", required_argument, NULL, OPT_STALL_TIMEOUT },
	{ "always", no_argument, NULL, OPT_ALWAYS },
	{ "dry-run", no_argument, NULL, OPT_DRY_RUN },
	TARGET_OPTIONS,
	{}
};

static const struct table upgrade_table = RESULT_TABLE("upgrade");

struct upgrade {
	struct upgrade_options options;
	struct targets targets;
	bool local, send_key;
	struct words args;			/* of ocmctl on each node */
	char input[KEY_TEXT_SIZE + 1];
	struct records results;
};

static void set_option(struct upgrade *upgrade, int option, const char *value)
{
	const struct option *known = &options[option - OPT_LOCAL];

	switch (option) {
	case OPT_LOCAL:
		upgrade->local = true;
		return;
	case OPT_KEY:
		upgrade->options.key_path = value;
		upgrade->send_key |= !strcmp(value, "-");
		return;
	case OPT_SEND_KEY:
		upgrade->send_key = true;
		return;
	case OPT_TIMEOUT:
		upgrade->options.timeout_ms = parse_seconds("--timeout", value, 0, MS_PER_DAY);
		break;
	case OPT_STALL_TIMEOUT:
		upgrade->options.stall_timeout_ms = parse_seconds("--stall-timeout", value, 0, MS_PER_DAY);
		break;
	case OPT_ALWAYS:
		upgrade->options.always = true;
		break;
	default:
		upgrade->options.dry_run = true;
	}
	words_add_option(&upgrade->args, known->name, known->has_arg ? value : NULL);
}

static void pass_key(struct upgrade *upgrade)
{
	const char *path = upgrade->options.key_path;
	struct key key;

	if (upgrade->send_key) {
		key_load(&key, path ?: DEFAULT_KEY_PATH);
		key_format(&key, upgrade->input);
		explicit_bzero(&key, sizeof(key));
	}
	if (upgrade->send_key || path)
		words_add_option(&upgrade->args, "key", upgrade->send_key ? "-" : path);
}

/* If this machine's own upgrade left it down, its module no longer knows the pool. */
static void choose_nodes(struct targets *targets)
{
	struct record status = {};
	struct saved saved = {};

	if (module_is_loaded())
		kernel_status(&status);
	targets->chosen_by = targets->chosen_by ?: OPT_ALL;
	if (targets->chosen_by == OPT_ALL && !is_up(&status) && saved_read(&saved) && saved.nodes.count)
		source_from_records(&targets->file, &saved.nodes);
	else
		targets_load(targets);
	saved_free(&saved);
	record_free(&status);
}

/* Runs the next @count nodes together. Returns how many failed. */
static size_t run_nodes(struct upgrade *upgrade, size_t count)
{
	const struct node *nodes = &upgrade->targets.file.nodes[upgrade->results.count];
	const char *done = upgrade->options.dry_run ? "ready" : "upgraded";
	struct outcomes outcomes = remote_run(&upgrade->targets.remote, nodes, count,
					      words_list(&upgrade->args), upgrade->input);
	size_t failed = outcomes.failed;

	for (const struct outcome *each = outcomes.at; each < outcomes.at + count; each++)
		outcome_describe(each, strstr(each->output, CURRENT_MESSAGE) ? "current" : done,
				 records_add(&upgrade->results));
	outcomes_free(&outcomes);
	return failed;
}

static bool check_all(struct upgrade *upgrade)
{
	size_t count = upgrade->targets.file.count, failed = run_nodes(upgrade, count);

	table_print(&upgrade_table, &upgrade->results);
	if (failed)
		warnx("an upgrade would stop at %zu of %zu node%s", failed, count, plural(count));
	return !failed;
}

static bool upgrade_all(struct upgrade *upgrade)
{
	const struct nodefile *file = &upgrade->targets.file;
	const char *stopped_at = NULL;

	for (size_t i = 0; i < file->count; i++) {
		const char *name = file->nodes[i].name;
		struct record *skipped;

		if (!stopped_at) {
			fprintf(stderr, "Upgrading %s (%zu of %zu)\n", name, i + 1, file->count);
			stopped_at = run_nodes(upgrade, 1) ? name : NULL;
			continue;
		}
		skipped = records_add(&upgrade->results);
		set_text(skipped, OCM_A_NAME, name);
		set_text(skipped, FIELD_RESULT, "skipped");
	}
	table_print(&upgrade_table, &upgrade->results);
	if (stopped_at)
		warnx("stopped at %s: mend that and run the same command again, which goes on from there; or name the other nodes with --nodes",
		      stopped_at);
	return !stopped_at;
}

static int run_upgrade(int argc, char **argv)
{
	struct upgrade upgrade = { .options = { .timeout_ms = 120000, .stall_timeout_ms = 60000 } };
	struct targets *targets = &upgrade.targets;
	bool done = true;
	int option;

	words_add_list(&upgrade.args, WORDS("upgrade", "--local"));
	while ((option = targets_next_option(targets, argc, argv, options)) != -1)
		set_option(&upgrade, option, optarg);
	targets_expect_no_arguments(argc, argv);
	if (upgrade.local && (targets->chosen_by || targets->has_remote_option))
		usage_error("--local reaches no other node");

	if (upgrade.local) {
		targets_refuse_table_options();
		upgrade_node(&upgrade.options);
	} else {
		pass_key(&upgrade);
		choose_nodes(targets);
		targets->remote.deadline_ms = targets->remote.deadline_ms ?: MS_PER_DAY;
		done = upgrade.options.dry_run ? check_all(&upgrade) : upgrade_all(&upgrade);
	}
	records_free(&upgrade.results);
	words_free(&upgrade.args);
	targets_free(targets);
	return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command upgrade_command = {
	.name = "upgrade",
	.summary = "Load the installed module on one node after another",
	.arguments = "[--nodes LIST | --local] [--send-key] [OPTION...]",
	.help = "Drains each node, reloads its module, rejoins it with the same settings, nodes\n"
		"and caps, and waits until the pool is healthy. Programs on other nodes keep\n"
		"running. Stops at the first node that fails or is itself borrowing; running it\n"
		"again goes on from there. Install the new release on the nodes first.\n\n"
		"  --key FILE           the key that the pool uses (" DEFAULT_KEY_PATH ")\n"
		"  --send-key           send this machine's key, rather than use each node's file\n"
		"  --dry-run            only say which nodes would stop it; asks several at a time\n"
		"  --always             also reload a module that is the installed one\n"
		"  --timeout SECONDS    how long the pool may take to become healthy (120)\n"
		"  --stall-timeout SECONDS\n"
		"                       give up a drain once nothing has moved for this long (60)\n"
		"  --local              on this node alone, and not on all\n"
		TARGET_HELP("a day"),
	.example = "ocmctl upgrade --send-key",
	.table = &upgrade_table,
	.run = run_upgrade,
};

// SPDX-License-Identifier: GPL-2.0-only
/*
 * ocmctl launch: runs "ocmctl up" on every node in parallel.
 *
 * Each node gets the node list on standard input, so no host name reaches a shell, and
 * the node file parser rejects names that start with '-'. Options are quoted for ssh's
 * remote shell.
 */
#include <string.h>
#include <sys/wait.h>
#include <wordexp.h>

#include "../lib/parallel.h"
#include "../lib/table.h"
#include "../nodefile/source.h"
#include "key.h"
#include "settings.h"

#define DEFAULT_SSH	"ssh -o BatchMode=yes -o ConnectTimeout=10"
#define MAX_PARALLEL	512
/* sudo searches its secure_path, which may lack /usr/local/bin. So give it the node's own path. */
#define SUDO_SCRIPT	"exec sudo -n \"$(command -v \"$0\" || echo \"$0\")\" \"$@\""

enum {
	OPT_SSH = OPT_OWN,
	OPT_SRUN,
	OPT_SUDO,
	OPT_SEND_KEY,
	OPT_PARALLEL,
	OPT_DEADLINE,
};

static const struct option options[] = {
	{ "ssh", required_argument, NULL, OPT_SSH },
	{ "srun", no_argument, NULL, OPT_SRUN },
	{ "sudo", no_argument, NULL, OPT_SUDO },
	{ "send-key", no_argument, NULL, OPT_SEND_KEY },
	{ "parallel", required_argument, NULL, OPT_PARALLEL },
	{ "deadline", required_argument, NULL, OPT_DEADLINE },
	SETTINGS_OPTIONS,
	{}
};

/* A NULL-terminated list of allocated strings. */
struct words {
	char **at;
	size_t count;
};

struct launch {
	struct nodefile file;
	struct settings settings;
	const char *ssh;
	bool srun, sudo, send_key;
	struct words up_options;
	struct words command;
	size_t host_word;	/* the word of @command that names the node */
};

static const struct table launch_table = {
	.name = "launch",
	.columns = (const int[]){ OCM_A_RANK, OCM_A_NAME, FIELD_RESULT, FIELD_MESSAGE, 0 },
	.shown = 4,
};

static void add_word(struct words *words, const char *word)
{
	words->at = must(reallocarray(words->at, words->count + 2, sizeof(char *)));
	words->at[words->count++] = xstrdup(word);
	words->at[words->count] = NULL;
}

static void words_free(struct words *words)
{
	while (words->count)
		free(words->at[--words->count]);
	free(words->at);
}

/* The value is passed on as typed, since "25%" refers to each node's own memory. */
static void pass_option(struct launch *launch, int id, const char *value)
{
	const struct option *option = options;
	char *word;

	settings_set_option(&launch->settings, id, value);
	if (id == OPT_KEY)
		return;
	while (option->val != id)
		option++;
	word = xasprintf("--%s%s%s", option->name, option->has_arg ? "=" : "",
			 option->has_arg ? value : "");
	add_word(&launch->up_options, word);
	free(word);
}

static void add_up_command(const struct launch *launch, struct words *words)
{
	if (launch->sudo) {
		add_word(words, "sh");
		add_word(words, "-c");
		add_word(words, SUDO_SCRIPT);
	}
	add_word(words, "ocmctl");
	add_word(words, "up");
	add_word(words, "-");
	add_word(words, "--quiet");
	for (size_t i = 0; i < launch->up_options.count; i++)
		add_word(words, launch->up_options.at[i]);
	if (launch->send_key || launch->settings.key_path) {
		add_word(words, "--key");
		add_word(words, launch->send_key ? "-" : launch->settings.key_path);
	}
}

/* One string that a shell splits into exactly @words. */
static char *quote_words(const struct words *words)
{
	char *text = NULL;
	size_t len;
	FILE *out = must(open_memstream(&text, &len));

	for (size_t i = 0; i < words->count; i++) {
		fputs(i ? " '" : "'", out);
		for (const char *c = words->at[i]; *c; c++) {
			/* csh acts on '!' even inside quotes. */
			if (*c == '\'' || *c == '!')
				fprintf(out, "'\\%c'", *c);
			else
				fputc(*c, out);
		}
		fputc('\'', out);
	}
	fclose(out);
	return must(text);
}

static void build_ssh_command(struct launch *launch)
{
	const char *ssh = launch->ssh ?: DEFAULT_SSH;
	struct words remote = {};
	wordexp_t split;
	char *quoted;

	if (wordexp(ssh, &split, WRDE_NOCMD) || !split.we_wordc)
		usage_error("--ssh: '%s' is not a plain command with its arguments", ssh);
	for (size_t i = 0; i < split.we_wordc; i++)
		add_word(&launch->command, split.we_wordv[i]);
	wordfree(&split);
	launch->host_word = launch->command.count;
	add_word(&launch->command, "");

	add_up_command(launch, &remote);
	quoted = quote_words(&remote);
	add_word(&launch->command, quoted);
	free(quoted);
	words_free(&remote);
}

static void build_srun_command(struct launch *launch)
{
	static const char *const srun[] = { "srun", "--nodes=1", "--ntasks=1", "--overlap",
					    "--nodelist", "" };

	for (size_t i = 0; i < ARRAY_SIZE(srun); i++)
		add_word(&launch->command, srun[i]);
	launch->host_word = launch->command.count - 1;
	add_up_command(launch, &launch->command);
}

static char *const *command_for(size_t rank, void *context)
{
	struct launch *launch = context;
	char **host = &launch->command.at[launch->host_word];

	free(*host);
	*host = xstrdup(launch->file.nodes[rank].name);
	return launch->command.at;
}

static char *build_input(const struct nodefile *file, const struct key *key, size_t *len)
{
	char key_text[KEY_TEXT_SIZE + 1], *text = NULL;
	FILE *out = must(open_memstream(&text, len));

	if (key) {
		key_format(key, key_text);
		fputs(key_text, out);
	}
	nodefile_print(file, out);
	fclose(out);
	return must(text);
}

/* What a job printed, as one line. */
static char *message_of(const struct job *job, uint32_t limit_ms)
{
	const char *separator = "";
	char *text = NULL, *rest, *line;
	size_t len;
	FILE *out = must(open_memstream(&text, &len));

	if (job->timed_out) {
		fprintf(out, "no result after %s", ms_label(limit_ms).text);
		separator = "; ";
	}
	for (line = strtok_r(job->output, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
		if (!strncmp(line, "ocmctl: ", strlen("ocmctl: ")))
			line += strlen("ocmctl: ");
		fprintf(out, "%s%s", separator, make_printable(line));
		separator = *line && line[strlen(line) - 1] == '.' ? " " : "; ";
	}
	if (!*separator && WIFSIGNALED(job->status))
		fprintf(out, "killed by signal %d", WTERMSIG(job->status));
	else if (!*separator && job->status)
		fprintf(out, "exit status %d", WEXITSTATUS(job->status));
	fclose(out);
	return must(text);
}

/* Returns how many nodes failed. */
static size_t print_results(const struct launch *launch, const struct job_batch *batch)
{
	struct records rows = {};
	size_t failed = 0;

	for (size_t rank = 0; rank < batch->count; rank++) {
		const struct job *job = &batch->jobs[rank];
		char *message = message_of(job, batch->limit_ms);
		struct record *row = records_add(&rows);

		failed += job->status || job->timed_out;
		set_number(row, OCM_A_RANK, rank);
		set_text(row, OCM_A_NAME, launch->file.nodes[rank].name);
		set_text(row, FIELD_RESULT, job->timed_out ? "timeout" : job->status ? "failed" : "up");
		set_text(row, FIELD_MESSAGE, message);
		free(message);
		free(job->output);
	}
	table_print(&launch_table, &rows);
	records_free(&rows);
	return failed;
}

static void parse_options(struct launch *launch, struct job_batch *batch, int argc, char **argv)
{
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == OPT_SSH)
			launch->ssh = optarg;
		else if (option == OPT_SRUN)
			launch->srun = true;
		else if (option == OPT_SUDO)
			launch->sudo = true;
		else if (option == OPT_SEND_KEY)
			launch->send_key = true;
		else if (option == OPT_PARALLEL)
			batch->parallel = parse_count("--parallel", optarg, 1, MAX_PARALLEL);
		else if (option == OPT_DEADLINE)
			batch->limit_ms = parse_seconds("--deadline", optarg, 1, MS_PER_DAY);
		else
			pass_option(launch, option, optarg);
	}
	if (launch->ssh && launch->srun)
		usage_error("choose one of --ssh and --srun");
	if (launch->settings.key_path && !strcmp(launch->settings.key_path, "-"))
		launch->send_key = true;
}

static int run_launch(int argc, char **argv)
{
	struct launch launch = {};
	struct job_batch batch = {
		.parallel = 64,
		.limit_ms = 120000,
		.argv_of = command_for,
		.context = &launch,
	};
	size_t failed;
	struct key key;
	char *input;

	parse_options(&launch, &batch, argc, argv);
	if (launch.srun)
		build_srun_command(&launch);
	else
		build_ssh_command(&launch);
	/* On standard input, the key comes before the nodes. */
	if (launch.send_key)
		key_load(&key, launch.settings.key_path ?: DEFAULT_KEY_PATH);
	source_load(&launch.file, optional_argument_of(argc, argv));
	input = build_input(&launch.file, launch.send_key ? &key : NULL, &batch.input_len);

	batch.input = input;
	batch.count = launch.file.count;
	batch.jobs = xcalloc(batch.count, sizeof(*batch.jobs));
	jobs_run(&batch);
	failed = print_results(&launch, &batch);
	if (failed)
		warnx("%zu of %zu node%s did not come up; launching again does not disturb those that did",
		      failed, batch.count, plural(batch.count));

	free(batch.jobs);
	free(input);
	words_free(&launch.command);
	words_free(&launch.up_options);
	nodefile_free(&launch.file);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command launch_command = {
	.name = "launch",
	.summary = "Run 'ocmctl up' on every node at once",
	.arguments = "[NODEFILE] [--ssh COMMAND | --srun] [OPTION...]",
	.help = SOURCE_HELP
		"The nodes need ocmctl on their PATH, but not the node file. The options of\n"
		"'ocmctl up' are passed on.\n\n"
		"  --ssh COMMAND        reach a node as COMMAND HOST ... (ssh, in batch mode)\n"
		"  --srun               reach the nodes through Slurm\n"
		"  --sudo               run 'sudo -n ocmctl' there\n"
		"  --send-key           send this machine's key, rather than use each node's file\n"
		"  --parallel N         nodes at a time, up to 512 (64)\n"
		"  --deadline SECONDS   give up on a node after this long (120)\n",
	.example = "ocmctl launch hosts.txt --send-key --lend 25% --copies 2",
	.table = &launch_table,
	.run = run_launch,
};

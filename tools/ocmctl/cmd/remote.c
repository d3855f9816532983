// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs ocmctl on other nodes, through ssh or srun.
 *
 * A host's name never reaches a shell, and the node file parser rejects names that start
 * with '-'. The arguments are quoted for ssh's remote shell.
 */
#include <string.h>
#include <sys/wait.h>
#include <wordexp.h>

#include "../lib/parallel.h"
#include "../lib/units.h"
#include "remote.h"

#define DEFAULT_SSH		"ssh -o BatchMode=yes -o ConnectTimeout=10"
#define MAX_PARALLEL		512
#define MAX_MESSAGE		4096
/* sudo searches its secure_path, which may lack /usr/local/bin. So give it the node's own path. */
#define SUDO_SCRIPT	"exec sudo -n \"$(command -v \"$0\" || echo \"$0\")\" \"$@\""

struct fan_out {
	const struct node *nodes;
	struct words command;
	size_t host_word;	/* the word of @command that names the node */
};

static void add_ssh(struct words *words, const char *ssh)
{
	wordexp_t split;

	if (wordexp(ssh, &split, WRDE_NOCMD) || !split.we_wordc)
		usage_error("--ssh: '%s' is not a plain command with its arguments", ssh);
	words_add_list(words, (const char *const *)split.we_wordv);
	wordfree(&split);
}

static const char *check_ssh(const char *ssh)
{
	struct words words = {};

	add_ssh(&words, ssh);
	words_free(&words);
	return ssh;
}

bool remote_set_option(struct remote *remote, int option, const char *value)
{
	if (option == OPT_SSH)
		remote->ssh = check_ssh(value);
	else if (option == OPT_SRUN)
		remote->srun = true;
	else if (option == OPT_SUDO)
		remote->sudo = true;
	else if (option == OPT_PARALLEL)
		remote->parallel = parse_count("--parallel", value, 1, MAX_PARALLEL);
	else if (option == OPT_DEADLINE)
		remote->deadline_ms = parse_seconds("--deadline", value, 1, MS_PER_DAY);
	else
		return false;
	if (remote->ssh && remote->srun)
		usage_error("choose one of --ssh and --srun");
	return true;
}

static void add_ocmctl(struct words *words, const struct remote *remote, const char *const *args)
{
	if (remote->sudo)
		words_add_list(words, WORDS("sh", "-c", SUDO_SCRIPT));
	words_add(words, "ocmctl");
	words_add_list(words, args);
}

static void build_ssh_command(struct fan_out *fan, const struct remote *remote,
			      const char *const *args)
{
	struct words there = {};
	char *quoted;

	add_ssh(&fan->command, remote->ssh ?: DEFAULT_SSH);
	fan->host_word = fan->command.count;
	words_add(&fan->command, "");

	add_ocmctl(&there, remote, args);
	quoted = words_quote(&there);
	words_add(&fan->command, quoted);
	free(quoted);
	words_free(&there);
}

static void build_srun_command(struct fan_out *fan, const struct remote *remote,
			       const char *const *args)
{
	words_add_list(&fan->command,
		       WORDS("srun", "--nodes=1", "--ntasks=1", "--overlap", "--nodelist", ""));
	fan->host_word = fan->command.count - 1;
	add_ocmctl(&fan->command, remote, args);
}

static char *const *command_for(size_t index, void *context)
{
	struct fan_out *fan = context;
	char **host = &fan->command.at[fan->host_word];

	free(*host);
	*host = xstrdup(fan->nodes[index].name);
	return fan->command.at;
}

struct outcomes remote_run(const struct remote *remote, const struct node *nodes, size_t count,
			   const char *const *args, const char *input)
{
	struct outcomes outcomes = { .at = xcalloc(count, sizeof(*outcomes.at)), .count = count };
	struct fan_out fan = { .nodes = nodes };
	struct job_batch batch = {
		.jobs = xcalloc(count, sizeof(*batch.jobs)),
		.count = count,
		.parallel = remote->parallel ?: DEFAULT_PARALLEL,
		.limit_ms = remote->deadline_ms ?: DEFAULT_DEADLINE_MS,
		.input = input ?: "",
		.input_len = strlen(input ?: ""),
		.argv_of = command_for,
		.context = &fan,
	};

	if (remote->srun)
		build_srun_command(&fan, remote, args);
	else
		build_ssh_command(&fan, remote, args);
	jobs_run(&batch);
	for (size_t i = 0; i < count; i++) {
		outcomes.at[i] = (struct outcome){
			.name = nodes[i].name,
			.output = batch.jobs[i].output,
			.status = batch.jobs[i].status,
			.timeout_ms = batch.jobs[i].timed_out ? batch.limit_ms : 0,
		};
		outcomes.failed += outcome_failed(&outcomes.at[i]);
	}
	words_free(&fan.command);
	free(batch.jobs);
	return outcomes;
}

void outcomes_free(struct outcomes *outcomes)
{
	for (size_t i = 0; i < outcomes->count; i++)
		free(outcomes->at[i].output);
	free(outcomes->at);
	*outcomes = (struct outcomes){};
}

char *outcome_message(const struct outcome *outcome)
{
	size_t len = strlen(outcome->output);
	char *output = xstrdup(outcome->output + (len > MAX_MESSAGE ? len - MAX_MESSAGE : 0));
	char *text = NULL, *rest, *line;
	const char *separator = "";
	FILE *out = must(open_memstream(&text, &len));

	if (outcome->timeout_ms) {
		fprintf(out, "no result after %s", ms_label(outcome->timeout_ms).text);
		separator = "; ";
	}
	for (line = strtok_r(output, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
		if (!strncmp(line, "ocmctl: ", strlen("ocmctl: ")))
			line += strlen("ocmctl: ");
		fprintf(out, "%s%s", separator, make_printable(line));
		separator = *line && line[strlen(line) - 1] == '.' ? " " : "; ";
	}
	if (!*separator && WIFSIGNALED(outcome->status))
		fprintf(out, "killed by signal %d", WTERMSIG(outcome->status));
	else if (!*separator && outcome->status)
		fprintf(out, "exit status %d", WEXITSTATUS(outcome->status));
	fclose(out);
	free(output);
	return must(text);
}

void outcome_describe(const struct outcome *outcome, const char *success, struct record *row)
{
	char *message = outcome_message(outcome);

	set_text(row, OCM_A_NAME, outcome->name);
	set_text(row, FIELD_RESULT,
		 outcome->timeout_ms ? "timeout" : outcome->status ? "failed" : success);
	set_text(row, FIELD_MESSAGE, message);
	free(message);
}

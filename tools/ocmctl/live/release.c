// SPDX-License-Identifier: GPL-2.0-only
/* Freeing what a job left behind: the processes that hold its regions, and its named regions. */
#include <errno.h>
#include <string.h>

#include <oncillamem.h>

#include "../lib/units.h"
#include "sums.h"
#include "survey.h"

#define WAIT_MS		30000
#define PAUSE_MS	200

static const struct table released_table = {
	.name = "released",
	.columns = (const int[]){
		FIELD_KIND, FIELD_NODE, OCM_A_PID, FIELD_USER, OCM_A_LENGTH, FIELD_RESULT, OCM_A_NAME,
		OCM_A_UID, 0
	},
	.shown = 7,
};

struct release {
	struct scope scope;
	const char *job;
	uint32_t wait_ms;
	bool dry_run;
	bool persistent;

	struct survey survey;	/* the latest, of this job only */
	struct records rows;
	bool failed;
};

static struct record *find_process(const struct records *records, const struct record *process)
{
	for_each_record(record, records)
		if (!compare_field(record, process, OCM_A_RANK) &&
		    !compare_field(record, process, OCM_A_PID))
			return record;
	return NULL;
}

/* Adds the job's newly found processes to release->rows. Returns whether any process is left. */
static bool look_for_processes(struct release *release)
{
	struct records *uses = &release->survey.found[OCM_TOPIC_USES], processes = {};
	struct records known = { .count = release->rows.count };

	survey_take(&release->survey, &release->scope, TOPIC(OCM_TOPIC_USES));
	keep_job(uses, release->job);
	sum_uses(uses, BY_PROCESS, &processes);
	for_each_record(process, &processes) {
		known.at = release->rows.at;
		if (find_process(&known, process))
			continue;
		set_text(process, FIELD_KIND, "process");
		set_text(process, OCM_A_NAME, text_of(process, OCM_A_EXECUTABLE));
		records_move(&release->rows, process);
	}
	records_free(&processes);
	return uses->count;
}

static const char *result_of(const struct release *release, const struct record *process)
{
	if (release->dry_run)
		return "would kill";
	for_each_record(node, &release->survey.silent)
		if (!compare_field(node, process, OCM_A_RANK))
			return "unknown";
	return find_process(&release->survey.found[OCM_TOPIC_USES], process) ? "remains" : "killed";
}

static void end_processes(struct release *release)
{
	uint64_t deadline = now_ms() + release->wait_ms;
	bool left = look_for_processes(release);
	struct survey answers = {};

	/* Each round also kills the processes that were forked during the previous round. */
	while (left && !release->dry_run) {
		survey_release(&answers, &release->scope, release->job);
		sleep_ms(PAUSE_MS);
		left = look_for_processes(release);
		if (left && now_ms() >= deadline) {
			warnx("some processes still hold regions after %s",
			      ms_label(release->wait_ms).text);
			release->failed = true;
			break;
		}
	}
	survey_free(&answers);
	for_each_record(process, &release->rows)
		set_text(process, FIELD_RESULT, result_of(release, process));
	release->failed |= release->survey.silent.count;
}

static const char *remove_name(struct release *release, const struct ocm_name *name)
{
	int error;
	char *text;

	if (!release->persistent)
		return "kept";
	if (release->dry_run)
		return "would remove";
	/* Another node's epilog may have been quicker. */
	if (!ocm_unlink(name->name) || errno == ENOENT)
		return "removed";
	error = errno;
	text = make_printable(xstrdup(name->name));
	warnx("cannot remove '%s': %s", text, strerror(error));
	free(text);
	release->failed = true;
	return "remains";
}

/* Regions that are not persistent end by themselves, with their last process. */
static void end_persistent_regions(struct release *release)
{
	struct ocm_name *names = NULL;
	unsigned int silent = 0;
	int count = ocm_list(&names, sizeof(*names), &silent);

	if (release->persistent && (count < 0 || silent)) {
		warnx("cannot list all named regions: %s",
		      count < 0 ? strerror(errno) : "a node is silent");
		release->failed = true;
	}
	for (int i = 0; i < count; i++) {
		struct record *row;

		if (!(names[i].flags & OCM_ATTR_PERSISTENT) || strcmp(names[i].job, release->job) != 0)
			continue;
		row = records_add(&release->rows);
		set_text(row, FIELD_KIND, "region");
		set_text(row, OCM_A_NAME, names[i].name);
		set_number(row, OCM_A_UID, names[i].uid);
		set_text(row, FIELD_USER, user_name(names[i].uid));
		set_number(row, OCM_A_LENGTH, names[i].length);
		set_text(row, FIELD_RESULT, remove_name(release, &names[i]));
	}
	free(names);
}

static int run_release(int argc, char **argv)
{
	enum { OPT_DRY_RUN = OPT_AFTER_SCOPE, OPT_PERSISTENT, OPT_WAIT };
	static const struct option options[] = {
		SCOPE_OPTIONS,
		{ "dry-run", no_argument, NULL, OPT_DRY_RUN },
		{ "persistent", no_argument, NULL, OPT_PERSISTENT },
		{ "wait", required_argument, NULL, OPT_WAIT },
		{}
	};
	static struct release release = { .scope.timeout_ms = SURVEY_TIMEOUT_MS, .wait_ms = WAIT_MS };
	int option;

	while ((option = scope_next_option(&release.scope, argc, argv, options)) != -1) {
		if (option == OPT_WAIT)
			release.wait_ms = parse_seconds("--wait", optarg, 0, MS_PER_DAY);
		release.dry_run |= option == OPT_DRY_RUN;
		release.persistent |= option == OPT_PERSISTENT;
	}
	release.job = optional_argument_of(argc, argv);
	if (!release.job)
		usage_error("say which job to release");
	parse_job(release.job);
	survey_require_admin();

	end_processes(&release);
	/*
	 * Listing names asks every node, which an epilog with --local or --node must
	 * not wait for.
	 */
	if (release.persistent || !(release.scope.local || release.scope.count))
		end_persistent_regions(&release);
	survey_print(&release.survey, &(struct listing){ &released_table, &release.rows }, 1);
	records_free(&release.rows);
	survey_free(&release.survey);
	return release.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command release_command = {
	.name = "release",
	.summary = "Free what a finished job left behind",
	.arguments = "[OPTION...] JOB",
	.help = "Kills the job's processes that still use regions, on every node, and waits for\n"
		"them to let go. It takes root, and fails if a node is silent.\n\n"
		"  --persistent         also remove the persistent regions that the job created\n"
		"  --dry-run            only show what would be done\n"
		"  --wait SECONDS       how long the processes may take to end (30)\n"
		SCOPE_HELP("3"),
	.example = "ocmctl release --local -- \"$SLURM_JOB_ID\"",
	.table = &released_table,
	.run = run_release,
};

// SPDX-License-Identifier: GPL-2.0-only
/* Who uses the cluster's memory, by process and by job. */
#include "sums.h"
#include "survey.h"

#define MORE_COLUMNS									\
	OCM_A_UID, OCM_A_LENGTH, OCM_A_HEALTH, OCM_A_HITS, OCM_A_WAITS, OCM_A_READ,	\
	OCM_A_WRITTEN, OCM_A_PREFETCHED, OCM_A_PREFETCH_USED

#define SWAPPED_HELP										\
	"SWAPPED is listed for nodes that swap to the pool. It includes their other swap\n"	\
	"areas, since the kernel does not say which area a process's pages are in.\n\n"

#define JOB_HELP	"  --job ID             show only this job\n"

static const struct table processes_table = {
	.name = "processes",
	.columns = (const int[]){
		FIELD_NODE, OCM_A_PID, FIELD_USER, OCM_A_JOB, OCM_A_TASK_RANK, OCM_A_REMOTE,
		OCM_A_SWAPPED, OCM_A_RESIDENT, OCM_A_DIRTY, OCM_A_FAULTS, OCM_A_STALL_NS,
		OCM_A_EXECUTABLE, OCM_A_REGIONS, MORE_COLUMNS, 0
	},
	.shown = 12,
	.optional = (const int[]){ OCM_A_SWAPPED, 0 },
};

static const struct table jobs_table = {
	.name = "jobs",
	.columns = (const int[]){
		OCM_A_JOB, FIELD_USER, OCM_A_NODES, OCM_A_PROCESSES, OCM_A_REGIONS, OCM_A_REMOTE,
		OCM_A_SWAPPED, OCM_A_RESIDENT, OCM_A_DIRTY, OCM_A_FAULTS, OCM_A_STALL_NS,
		MORE_COLUMNS, 0
	},
	.shown = 11,
	.optional = (const int[]){ OCM_A_SWAPPED, 0 },
};

static int list(int argc, char **argv, const struct table *table, enum grouping grouping)
{
	static const struct option options[] = {
		SCOPE_OPTIONS,
		{ "job", required_argument, NULL, OPT_AFTER_SCOPE },
		{}
	};
	static struct scope scope = { .timeout_ms = SURVEY_TIMEOUT_MS };
	struct survey survey = {};
	struct records rows = {};
	const char *job = NULL;

	while (scope_next_option(&scope, argc, argv, options) != -1)
		job = parse_job(optarg);
	expect_no_arguments(argc, argv);

	survey_take(&survey, &scope, ALL_USES);
	if (job)
		keep_job(&survey.found[OCM_TOPIC_USES], job);
	sum_uses(&survey.found[OCM_TOPIC_USES], grouping, &rows);
	survey_print(&survey, &(struct listing){ table, &rows }, 1);
	records_free(&rows);
	survey_free(&survey);
	return EXIT_SUCCESS;
}

static int run_ps(int argc, char **argv)
{
	return list(argc, argv, &processes_table, BY_PROCESS);
}

const struct command ps_command = {
	.name = "ps",
	.summary = "List the cluster's processes that use remote memory",
	.arguments = "[OPTION...]",
	.help = "Root sees all, and others their own. A row sums up the regions of a process, so\n"
		"one that is shared counts in several. STALL is the time that faults have waited.\n"
		SWAPPED_HELP JOB_HELP SCOPE_HELP("3"),
	.example = "ocmctl ps --job \"$SLURM_JOB_ID\" -o +read,written",
	.table = &processes_table,
	.run = run_ps,
};

static int run_jobs(int argc, char **argv)
{
	return list(argc, argv, &jobs_table, BY_JOB);
}

const struct command jobs_command = {
	.name = "jobs",
	.summary = "Sum up the cluster's remote memory by job",
	.arguments = "[OPTION...]",
	.help = "Root sees all, and others their own. A region counts once, however many of the\n"
		"job's processes share it. Each user's processes outside any job make one row.\n"
		SWAPPED_HELP JOB_HELP SCOPE_HELP("3"),
	.example = "ocmctl jobs --json",
	.table = &jobs_table,
	.run = run_jobs,
};

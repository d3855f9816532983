// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl queues: the operations in flight, and the threads that wait for them. */
#include "sums.h"
#include "survey.h"

#define QUEUES_TIMEOUT_MS	1000

#define LINK_COLUMNS \
	FIELD_NODE, FIELD_DONOR, OCM_A_STATE, OCM_A_LANE, OCM_A_IN_FLIGHT, OCM_A_QUEUED, \
	OCM_A_AGE_NS, OCM_A_SILENT_MS, OCM_A_BORROWED

static const struct table links_table = {
	.name = "links",
	.columns = (const int[]){ LINK_COLUMNS, OCM_A_READ, OCM_A_WRITTEN, 0 },
	.shown = 9,
};

static const struct table waiters_table = {
	.name = "waiters",
	.columns = (const int[]){
		FIELD_NODE, FIELD_DONOR, OCM_A_PID, FIELD_USER, OCM_A_WAIT, OCM_A_AGE_NS,
		FIELD_REGION, OCM_A_EXECUTABLE, OCM_A_TID, OCM_A_UID, OCM_A_OFFSET, 0
	},
	.shown = 8,
};

static const struct table both_tables = {
	.name = "queues",
	.columns = (const int[]){
		LINK_COLUMNS, OCM_A_READ, OCM_A_WRITTEN, OCM_A_PID, FIELD_USER, OCM_A_WAIT,
		FIELD_REGION, OCM_A_EXECUTABLE, OCM_A_TID, OCM_A_UID, OCM_A_OFFSET, 0
	},
};

static void complete(const struct records *records)
{
	for_each_record(record, records) {
		if (record->has[OCM_A_NAME])
			set_text(record, FIELD_DONOR, text_of(record, OCM_A_NAME));
		if (record->has[OCM_A_ID])
			set_number(record, FIELD_REGION, number_of(record, OCM_A_ID));
	}
}

static int oldest_first(const void *a, const void *b)
{
	return compare_field(b, a, OCM_A_AGE_NS);
}

static int run_queues(int argc, char **argv)
{
	static const struct option options[] = { SCOPE_OPTIONS, {} };
	static struct scope scope = { .timeout_ms = QUEUES_TIMEOUT_MS };
	struct survey survey = {};
	const struct records *links = &survey.found[OCM_TOPIC_LINKS];
	const struct records *waiters = &survey.found[OCM_TOPIC_WAITERS];
	const struct listing listings[] = { { &links_table, links }, { &waiters_table, waiters } };

	scope_next_option(&scope, argc, argv, options);
	expect_no_arguments(argc, argv);

	survey_take(&survey, &scope, TOPIC(OCM_TOPIC_LINKS) | TOPIC(OCM_TOPIC_WAITERS));
	complete(links);
	complete(waiters);
	if (waiters->count)
		qsort(waiters->at, waiters->count, sizeof(*waiters->at), oldest_first);
	survey_print(&survey, listings, ARRAY_SIZE(listings));
	survey_free(&survey);
	return EXIT_SUCCESS;
}

const struct command queues_command = {
	.name = "queues",
	.summary = "Show the operations in flight, and who waits for which donor",
	.arguments = "[OPTION...]",
	.help = "The first table has a row for each busy lane of a link, with the AGE of its oldest\n"
		"operation, or one row if the link is quiet. The second lists the waiting threads,\n"
		"longest first: all for root, and for others their own.\n\n"
		SCOPE_HELP("1"),
	.example = "ocmctl queues --local",
	.table = &both_tables,
	.run = run_queues,
};

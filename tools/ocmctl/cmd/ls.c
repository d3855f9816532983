// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl ls: the named regions, and the nodes that are silent. */
#include <errno.h>
#include <grp.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/table.h"
#include "named.h"

static const struct table names_table = {
	.name = "names",
	.columns = (const int[]){
		FIELD_MODE, FIELD_USER, FIELD_GROUP, OCM_A_LENGTH, OCM_A_COPIES, FIELD_PERSISTENT,
		FIELD_DRAFT, OCM_A_HEALTH, FIELD_AGE_MS, FIELD_EXPIRES_MS, FIELD_DONOR_NAMES,
		OCM_A_NAME, OCM_A_UID, OCM_A_GID, OCM_A_JOB, OCM_A_DEGRADED, FIELD_UNREACHABLE,
		OCM_A_LOST, 0
	},
	.shown = 12,
};

static const struct table silent_table = {
	.name = "silent",
	.columns = (const int[]){ OCM_A_RANK, FIELD_NODE, OCM_A_SILENT_MS, FIELD_WAIT_MS, 0 },
	.shown = 4,
	.fixed = true,
};

static void describe(struct record *row, const struct ocm_name *name, const struct records *nodes)
{
	const struct group *group = getgrgid(name->gid);
	char *donors = name_donors(name, nodes);
	char text[16];

	set_text(row, OCM_A_NAME, name->name);
	set_text(row, OCM_A_JOB, name->job[0] ? name->job : NULL);
	set_text(row, FIELD_USER, user_name(name->uid));
	snprintf(text, sizeof(text), "%u", name->gid);
	set_text(row, FIELD_GROUP, group ? group->gr_name : text);
	snprintf(text, sizeof(text), "%04o", name->mode);
	set_text(row, FIELD_MODE, text);
	set_number(row, OCM_A_UID, name->uid);
	set_number(row, OCM_A_GID, name->gid);
	set_number(row, OCM_A_LENGTH, name->length);
	set_number(row, OCM_A_COPIES, name->copies);
	set_number(row, FIELD_PERSISTENT, !!(name->flags & OCM_ATTR_PERSISTENT));
	set_number(row, FIELD_DRAFT, !!(name->flags & OCM_ATTR_DRAFT));
	/* The module of release 1.0.0 leaves all of these zero. */
	if (name->state || name->nr_donors) {
		set_number(row, OCM_A_HEALTH, name->state);
		set_number(row, OCM_A_DEGRADED, name->degraded);
		set_number(row, FIELD_UNREACHABLE, name->unreachable);
		set_number(row, OCM_A_LOST, name->lost);
	}
	if (name->age_ms)
		set_number(row, FIELD_AGE_MS, name->age_ms);
	if (name->expire_ms)
		set_number(row, FIELD_EXPIRES_MS, name->expire_ms);
	set_text(row, FIELD_DONOR_NAMES, donors);
	free(donors);
}

static void print_json(const struct records *names, const struct silence *silence)
{
	struct records silent = {};
	const struct listing listings[] = { { &names_table, names }, { &silent_table, &silent } };

	for (int i = 0; i < silence->count; i++) {
		const struct ocm_silent_node *node = &silence->nodes[i];
		struct record *row = records_add(&silent);

		if (node->rank != UINT32_MAX)
			set_number(row, OCM_A_RANK, node->rank);
		set_text(row, FIELD_NODE, node->name);
		set_number(row, OCM_A_SILENT_MS, node->silent_ms);
		if (node->wait_ms >= 0)
			set_number(row, FIELD_WAIT_MS, node->wait_ms);
	}
	table_print_several(listings, ARRAY_SIZE(listings));
	records_free(&silent);
}

static int run_ls(int argc, char **argv)
{
	struct records rows = {}, nodes = {};
	struct silence silence = {};
	struct ocm_name *names;
	unsigned int silent;
	char *why;
	int count;

	next_option(argc, argv, NULL);
	expect_no_arguments(argc, argv);
	check_device();
	count = ocm_list(&names, sizeof(*names), &silent);
	if (count < 0)
		die("cannot list the named regions: %s", named_error(errno));
	if (silent)
		silence = find_silence();
	/* A container may have only the device. Donors are then shown by rank. */
	if (count)
		kernel_try_dump(OCM_CMD_NODE_GET, &nodes);
	for (int i = 0; i < count; i++)
		describe(records_add(&rows), &names[i], &nodes);
	if (table_format.json)
		print_json(&rows, &silence);
	else
		table_print(&names_table, &rows);
	fflush(stdout);

	if (silent) {
		why = silence.count ? describe_silence(&silence) : xstrdup("a node answered too late");
		warnx("names may be missing: %s", why);
		free(why);
	}
	records_free(&rows);
	records_free(&nodes);
	free(silence.nodes);
	free(names);
	return silent ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command ls_command = {
	.name = "ls",
	.summary = "List the cluster's named regions",
	.arguments = "[OPTION...]",
	.help = "A PERSISTENT region stays until 'ocmctl rm', or until it EXPIRES; others end\n"
		"with their last user. A DRAFT is still being written. HEALTH is healthy,\n"
		"degraded (copies are missing), unreachable (for now) or lost. Fails after the\n"
		"list if a node is silent.\n\n",
	.example = "ocmctl ls -o name,length,job",
	.table = &names_table,
	.run = run_ls,
};

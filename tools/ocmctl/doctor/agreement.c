// SPDX-License-Identifier: GPL-2.0-only
/* Whether the nodes have the same release, node list and settings. */
#include <inttypes.h>
#include <stdio.h>

#include "verdict.h"

/* A pool in which more values than this occur is not described in full. */
#define MAX_VALUES	4

#define UPGRADE		"bring every node to one release: see 'ocmctl upgrade'"
#define RELAUNCH(option) "run 'ocmctl launch' with the " option " that all should have"

static const struct shared {
	int field;
	const char *check;
	const char *what;
	const char *fix;
} shared[] = {
	{ OCM_A_MODULE_VERSION, "versions", "the module's release", UPGRADE },
	{ OCM_A_VERSION_MAX, "versions", "the newest protocol", UPGRADE },
	{ OCM_A_LIST_HASH, "lists", "the node list",
	  "run 'ocmctl launch' with one node file; 'ocmctl nodes -o rank,addr,port,domain' shows a node's list" },
	{ OCM_A_COPIES, "settings", "--copies", RELAUNCH("--copies") },
	{ OCM_A_ENCRYPT, "settings", "--encrypt", RELAUNCH("--encrypt") },
	{ OCM_A_SUSPICION_MS, "settings", "--suspicion", RELAUNCH("--suspicion") },
	{ OCM_A_TIMEOUT_MS, "settings", "--timeout", RELAUNCH("--timeout") },
	{ OCM_A_LEASE_MS, "settings", "--lease", RELAUNCH("--lease") },
};

static char *value_of(const struct record *totals, int field)
{
	uint64_t number = number_of(totals, field), nodes = number_of(totals, OCM_A_NODES);

	if (field == OCM_A_LIST_HASH)
		return xasprintf("%" PRIu64 " node%s with hash %08" PRIx64, nodes, plural(nodes), number);
	/* The usual label rounds, and so would hide a small difference. */
	if (fields[field].kind == KIND_MS)
		return xasprintf("%.10gs", number / 1000.0);
	return field_format(totals, field, false) ?: xstrdup("unknown");
}

static void note_values(struct findings *findings, const struct shared *each,
			const struct node_groups *values)
{
	char *text = NULL;
	size_t len;
	FILE *out = must(open_memstream(&text, &len));

	for (size_t i = 0; i < values->count && i < MAX_VALUES; i++) {
		char *names = words_brief(&values->at[i].names);

		fprintf(out, "%s%s on %s", i ? "; " : "", values->at[i].text, names);
		free(names);
	}
	if (values->count > MAX_VALUES)
		fprintf(out, "; and %zu more", values->count - MAX_VALUES);
	fclose(out);
	note(findings, WARN, each->check, each->fix, "%s differs: %s", each->what, (char *)must(text));
	free(text);
}

static bool agree_in(struct findings *findings, const struct records *all_totals,
		     const struct shared *each)
{
	struct node_groups values = {};
	bool agree;

	for_each_record(totals, all_totals) {
		char *value = value_of(totals, each->field);

		if (tells_settings(totals))
			groups_add(&values, text_of(totals, FIELD_NODE), value, "");
		free(value);
	}
	agree = values.count <= 1;
	if (!agree)
		note_values(findings, each, &values);
	groups_free(&values);
	return agree;
}

void check_agreement(struct findings *findings, const struct records *all_totals)
{
	const struct record *own = own_totals(all_totals);
	struct node_groups older = {};
	bool agree;

	/* A module drops the fields that it does not know from other nodes' answers too. */
	if (own && !tells_settings(own)) {
		note(findings, WARN, "versions", UPGRADE,
		     "this node's module is older than ocmctl, so the nodes' settings and lists were not compared");
		return;
	}
	for_each_record(totals, all_totals)
		if (!tells_settings(totals))
			groups_add(&older, text_of(totals, FIELD_NODE),
				   "the module is older, and does not tell its settings or node list, so those were not checked",
				   UPGRADE);
	agree = !groups_note(&older, findings, WARN, "versions");
	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		agree &= agree_in(findings, all_totals, &shared[i]);
	if (agree && all_totals->count > 1)
		note(findings, OK, "settings", NULL, "the %zu nodes that answered have release %s, one node list and the same settings",
		     all_totals->count, text_of(all_totals->at, OCM_A_MODULE_VERSION));
}

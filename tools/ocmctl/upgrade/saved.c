// SPDX-License-Identifier: GPL-2.0-only
/*
 * A node's settings, nodes and caps, in a file for as long as its upgrade takes. A record is a
 * heading in brackets, and then a line of "KEY VALUE" for each of the module's attributes.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "../lib/util.h"
#include "upgrade.h"

static void print_record(FILE *out, const char *heading, const struct record *record)
{
	fprintf(out, "[%s]\n", heading);
	for (int field = 0; field <= OCM_A_MAX; field++) {
		char *text;

		if (!record->has[field] || fields[field].kind == KIND_HISTOGRAM)
			continue;
		if (fields[field].kind == KIND_TEXT || fields[field].kind == KIND_ADDR)
			text = make_printable(field_format(record, field, true));
		else
			text = xasprintf("%" PRIu64, number_of(record, field));
		fprintf(out, "%s %s\n", fields[field].key, text);
		free(text);
	}
}

void saved_write(const struct saved *saved)
{
	char *text = NULL;
	size_t len;
	FILE *out = must(open_memstream(&text, &len));
	int error;

	print_record(out, "status", &saved->status);
	for_each_record(node, &saved->nodes)
		print_record(out, "node", node);
	for_each_record(cap, &saved->caps)
		print_record(out, "cap", cap);
	fclose(out);
	error = write_whole_file(SAVED_PATH, must(text), 0644, true);
	if (error)
		die("cannot write " SAVED_PATH ": %s", strerror(error));
	free(text);
}

static bool parse_field(struct record *record, char *line)
{
	const char *key = strsep(&line, " ");
	struct addr addr;
	int field = 0;

	while (field <= OCM_A_MAX && (!fields[field].key || strcmp(fields[field].key, key) != 0))
		field++;
	if (!record || !line || field > OCM_A_MAX || fields[field].kind == KIND_HISTOGRAM)
		return false;
	if (fields[field].kind == KIND_TEXT)
		set_text(record, field, line);
	else if (fields[field].kind == KIND_ADDR && addr_parse(&addr, line))
		set_addr(record, &addr);
	else if (fields[field].kind != KIND_ADDR && is_number(line))
		set_number(record, field, strtoull(line, NULL, 10));
	return record->has[field];
}

bool saved_read(struct saved *saved)
{
	FILE *in = fopen(SAVED_PATH, "re");
	struct record *record = NULL;
	char *line = NULL;
	size_t size = 0;

	if (!in && errno == ENOENT)
		return false;
	if (!in)
		die_errno("cannot read " SAVED_PATH);
	for (unsigned int number = 1; getline(&line, &size, in) > 0; number++) {
		line[strcspn(line, "\n")] = '\0';
		if (!strcmp(line, "[status]"))
			record = &saved->status;
		else if (!strcmp(line, "[node]"))
			record = records_add(&saved->nodes);
		else if (!strcmp(line, "[cap]"))
			record = records_add(&saved->caps);
		else if (!parse_field(record, line))
			die(SAVED_PATH ":%u: this is not what 'ocmctl upgrade' wrote: remove the file, and bring the node up yourself",
			    number);
	}
	free(line);
	fclose(in);
	return true;
}

void saved_free(struct saved *saved)
{
	record_free(&saved->status);
	records_free(&saved->nodes);
	records_free(&saved->caps);
}

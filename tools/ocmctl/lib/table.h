/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_TABLE_H
#define OCMCTL_TABLE_H

#include <getopt.h>
#include <stdio.h>

#include "record.h"

struct table {
	const char *name;	/* its key in JSON */
	const int *columns;	/* fields, ending with 0 */
	size_t shown;		/* how many of the columns are shown by default */
	const int *optional;	/* of those, the ones that text leaves out if no row has them */
	bool single;		/* it has one row, so its JSON is an object rather than a list */
	bool fixed;		/* -o does not apply to it */
};

struct listing {
	const struct table *table;
	const struct records *rows;
};

/* What the command line asked for. */
struct table_format {
	bool json;
	bool raw;
	bool no_headings;
	bool adds;			/* -o +LIST: @columns add to the default ones */
	int columns[FIELD_COUNT + 1];	/* empty without -o */
};

extern struct table_format table_format;

#define TABLE_LETTERS	"Jbno:"
extern const struct option table_options[];
void table_set_option(const struct table *table, int option, const char *value);
void table_print_help(const struct table *table);
/* Whether none of --json, --noheadings and --output was given. */
bool table_is_plain(void);

void table_print(const struct table *table, const struct records *rows);
/* Prints each table with those of the chosen columns that it has. In JSON they form one object. */
void table_print_several(const struct listing *listings, size_t count);
/* As table_print(), but the JSON holds an object rather than a list. */
void table_print_one(const struct table *table, struct record *row);
/* One JSON object, on one line that the caller ends. */
void json_print_record(const struct record *record, const int *columns);
void json_print_string(const char *text);
/* Replaces the bytes that are not UTF-8 with '?'. */
char *make_utf8(char *text);

#endif

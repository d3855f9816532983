// SPDX-License-Identifier: GPL-2.0-only
/*
 * Prints tables, as text through libsmartcols or as JSON. libsmartcols' own JSON output
 * cannot print a single object, and passes invalid UTF-8 through.
 */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <libsmartcols.h>

#include "../command.h"
#include "table.h"

struct table_format table_format;

const struct option table_options[] = {
	{ "json", no_argument, NULL, 'J' },
	{ "bytes", no_argument, NULL, 'b' },
	{ "noheadings", no_argument, NULL, 'n' },
	{ "output", required_argument, NULL, 'o' },
	{}
};

/* The field's key in capitals. "_ms" and "_ns" are dropped unless values are @raw. */
static struct label heading_of(int field, bool raw)
{
	size_t len = strlen(fields[field].key);
	struct label heading = {};

	if (!raw && (fields[field].kind == KIND_MS || fields[field].kind == KIND_NS))
		len -= strlen("_ms");
	for (size_t i = 0; i < len; i++)
		heading.text[i] = toupper((unsigned char)fields[field].key[i]);
	return heading;
}

static void add_column(int *column, int field)
{
	while (*column && *column != field)
		column++;
	*column = field;
}

static int find_column(const struct table *table, const char *name)
{
	for (const int *column = table->columns; *column; column++)
		if (!strcasecmp(name, fields[*column].key) ||
		    !strcasecmp(name, heading_of(*column, false).text))
			return *column;
	usage_error("%s has no column '%s'", table->name, name);
}

static void choose_columns(const struct table *table, const char *list)
{
	char *copy = xstrdup(list), *rest = copy;

	if (*rest == '+') {
		table_format.adds = true;
		rest++;
	}
	while (rest)
		add_column(table_format.columns, find_column(table, strsep(&rest, ",")));
	free(copy);
}

void table_set_option(const struct table *table, int option, const char *value)
{
	if (option == 'J')
		table_format.json = true;
	else if (option == 'b')
		table_format.raw = true;
	else if (option == 'n')
		table_format.no_headings = true;
	else
		choose_columns(table, value);
}

bool table_is_plain(void)
{
	return !table_format.json && !table_format.no_headings && !table_format.columns[0];
}

void table_print_help(const struct table *table)
{
	int width;

	puts("  -J, --json           print JSON\n"
	     "  -o, --output LIST    print these columns; +LIST adds to the usual ones\n"
	     "  -n, --noheadings     print no heading\n"
	     "  -b, --bytes          print sizes and times as plain numbers\n");
	width = printf("Columns:");
	for (const int *column = table->columns; *column; column++) {
		if (width + strlen(fields[*column].key) > 78)
			width = printf("\n ");
		width += printf(" %s", fields[*column].key);
	}
	putchar('\n');
}

static bool is_numeric(int field)
{
	return fields[field].kind <= KIND_FLAG;
}

/* The length of the well-formed multibyte UTF-8 sequence at @c, or 0. */
static size_t utf8_length(const unsigned char *c)
{
	size_t len = c[0] >= 0xf0 ? 4 : c[0] >= 0xe0 ? 3 : 2;

	if (c[0] < 0xc2 || c[0] > 0xf4)
		return 0;
	for (size_t i = 1; i < len; i++)
		if ((c[i] & 0xc0) != 0x80)
			return 0;
	/* Overlong forms, surrogates, and what lies past U+10FFFF. */
	if ((c[0] == 0xe0 && c[1] < 0xa0) || (c[0] == 0xf0 && c[1] < 0x90) ||
	    (c[0] == 0xed && c[1] > 0x9f) || (c[0] == 0xf4 && c[1] > 0x8f))
		return 0;
	return len;
}

char *make_utf8(char *text)
{
	for (unsigned char *c = (unsigned char *)text; *c; c += utf8_length(c) ?: 1)
		if (*c >= 0x80 && !utf8_length(c))
			*c = '?';
	return text;
}

void json_print_string(const char *text)
{
	putchar('"');
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		size_t len = utf8_length(c);

		if (*c == '"' || *c == '\\')
			printf("\\%c", *c);
		else if (*c < ' ' || *c == 0x7f)
			printf("\\u%04x", *c);
		else if (*c < 0x80)
			putchar(*c);
		else if (len)
			fwrite(c, 1, len, stdout);
		else
			fputs("\\ufffd", stdout);
		c += len ? len - 1 : 0;
	}
	putchar('"');
}

void json_print_record(const struct record *record, const int *columns)
{
	putchar('{');
	for (const int *column = columns; *column; column++) {
		char *text = field_format(record, *column, true);

		printf("%s\"%s\": ", column == columns ? "" : ", ", fields[*column].key);
		if (text && !is_numeric(*column))
			json_print_string(text);
		else
			fputs(text ?: "null", stdout);
		free(text);
	}
	putchar('}');
}

static bool is_left_out(const struct listing *listing, int field)
{
	const int *optional = listing->table->optional;

	while (optional && *optional && *optional != field)
		optional++;
	if (!optional || !*optional || table_format.json)
		return false;
	for_each_record(row, listing->rows)
		if (row->has[field])
			return false;
	return true;
}

/* Fills in the zeroed @columns, and returns whether there are any. */
static bool columns_of(const struct listing *listing, int *columns)
{
	const struct table *table = listing->table;
	const int *chosen = table->fixed ? (const int[]){ 0 } : table_format.columns;
	size_t usual = table_format.json ? FIELD_COUNT : table->shown;

	if (*chosen)
		usual = table_format.adds ? table->shown : 0;
	for (size_t i = 0; i < usual && table->columns[i]; i++)
		if (!is_left_out(listing, table->columns[i]))
			add_column(columns, table->columns[i]);
	for (; *chosen; chosen++)
		for (const int *column = table->columns; *column; column++)
			if (*column == *chosen)
				add_column(columns, *chosen);
	return *columns;
}

static void print_text(const int *columns, const struct records *rows)
{
	struct libscols_table *out = must(scols_new_table());
	size_t count;

	scols_table_enable_noheadings(out, table_format.no_headings);
	for (count = 0; columns[count]; count++) {
		/* Scripts want no blanks in front of a number. */
		bool right = is_numeric(columns[count]) && !table_format.no_headings;

		must(scols_table_new_column(out, heading_of(columns[count], table_format.raw).text,
					    0, right ? SCOLS_FL_RIGHT : 0));
	}
	for_each_record(row, rows) {
		struct libscols_line *line = must(scols_table_new_line(out, NULL));

		for (size_t i = 0; i < count; i++)
			scols_line_refer_data(line, i,
					      field_format(row, columns[i], table_format.raw) ?:
					      xstrdup("-"));
	}
	scols_table_set_termforce(out, SCOLS_TERMFORCE_NEVER);
	if (scols_print_table(out))
		die("cannot print the table");
	scols_unref_table(out);
}

static void print_json(const struct table *table, const int *columns, const struct records *rows)
{
	printf("\"%s\": ", table->name);
	if (table->single) {
		json_print_record(rows->at, columns);
		return;
	}
	putchar('[');
	for_each_record(row, rows) {
		printf("%s\n  ", row == rows->at ? "" : ",");
		json_print_record(row, columns);
	}
	fputs(rows->count ? "\n]" : "]", stdout);
}

void table_print_several(const struct listing *listings, size_t count)
{
	bool first = true;

	for (const struct listing *each = listings; each < listings + count; each++) {
		int columns[FIELD_COUNT + 1] = {};

		if (!columns_of(each, columns))
			continue;
		if (table_format.json) {
			fputs(first ? "{" : ", ", stdout);
			print_json(each->table, columns, each->rows);
			first = false;
		} else if (each->rows->count) {
			if (!first && !table_format.no_headings)
				putchar('\n');
			print_text(columns, each->rows);
			first = false;
		}
	}
	if (table_format.json)
		puts("}");
}

void table_print(const struct table *table, const struct records *rows)
{
	table_print_several(&(struct listing){ table, rows }, 1);
}

void table_print_one(const struct table *table, struct record *row)
{
	struct table single = *table;

	single.single = true;
	table_print(&single, &(struct records){ row, 1 });
}

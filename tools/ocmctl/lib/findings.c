// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>

#include "findings.h"
#include "table.h"

struct record *note(struct findings *findings, enum severity severity, const char *check,
		    const char *fix, const char *format, ...)
{
	static const char *const words[] = { "info", "ok", "skip", "warn", "fail" };
	struct record *finding = records_add(&findings->rows);
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	findings->totals[severity]++;
	set_text(finding, FIELD_RESULT, words[severity]);
	set_text(finding, FIELD_CHECK, check);
	set_text(finding, FIELD_MESSAGE, make_printable(message));
	set_text(finding, FIELD_FIX, fix);
	if (table_is_plain())
		printf("%-5s %-12s %s\n", words[severity], check, message);
	if (table_is_plain() && fix)
		printf("%-18s fix: %s\n", "", fix);
	return finding;
}

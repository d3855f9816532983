// SPDX-License-Identifier: GPL-2.0-only

#ifdef __KERNEL__
#include <linux/string.h>
#else
#include <string.h>
#endif

#include "escape.h"

static int escape_ends_dots(const char *rest)
{
	return !strcmp(rest, "") || !strcmp(rest, ".");
}

/* Whether @at starts with %, any number of 25, and a code that means something there. */
static int escape_is_code(const char *at, const char *start)
{
	const char *code = at + 1;

	if (*at != '%')
		return 0;
	while (!strncmp(code, "25", 2))
		code += 2;
	return !strncmp(code, "2F", 2) ||
	       (at == start && !strncmp(code, "2E", 2) && escape_ends_dots(code + 2));
}

unsigned int ocm_escape_name(char *file, const char *name)
{
	unsigned int length = 0;
	const char *at;

	for (at = name; *at; at++) {
		char digit = 0;

		if (*at == '/')
			digit = 'F';
		else if (*at == '.' && at == name && escape_ends_dots(at + 1))
			digit = 'E';
		else if (escape_is_code(at, name))
			digit = '5';

		if (digit) {
			file[length++] = '%';
			file[length++] = '2';
			file[length++] = digit;
		} else {
			file[length++] = *at;
		}
	}
	return length;
}

int ocm_unescape_name(char *name, unsigned int size, const char *file)
{
	const char *at = file;

	for (; *at; size--) {
		if (size == 1)
			return -1;
		if (!escape_is_code(at, file)) {
			*name++ = *at++;
			continue;
		}
		if (at[2] == 'F')
			*name++ = '/';
		else if (at[2] == 'E')
			*name++ = '.';
		else
			*name++ = '%';
		at += OCM_ESCAPE_GROWTH;
	}
	*name = '\0';
	return 0;
}

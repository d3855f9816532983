// SPDX-License-Identifier: GPL-2.0-only
/* plant FILE: prints a source file of the module with the bugs of bugs.h in it. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct bug {
	const char *name;
	const char *file;
	const char *text;
	const char *replacement;
} bugs[] = {
#define BUG(name, faults, invariant, file, text, replacement) { #name, file, text, replacement },
#include "bugs.h"
};

/* Frees @source, and returns the result. */
static char *replace_once(char *source, const char *text, const char *replacement,
			  const struct bug *bug)
{
	const char *at = strstr(source, text);
	char *result;

	if (!at || strstr(at + 1, text))
		errx(1, "%s: the bug %s needs \"%s\" exactly once; update bugs.h", bug->file,
		     bug->name, text);
	if (asprintf(&result, "%.*s%s%s", (int)(at - source), source, replacement,
		     at + strlen(text)) < 0)
		err(1, "asprintf");
	free(source);
	return result;
}

int main(int argc, char **argv)
{
	FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
	char *source = NULL;
	char condition[32];
	size_t size;

	if (!file || getdelim(&source, &size, '\0', file) < 0)
		errx(1, "give one file that can be read");
	fclose(file);

	for (size_t i = 0; i < sizeof(bugs) / sizeof(*bugs); i++) {
		if (strcmp(bugs[i].file, argv[1]) != 0)
			continue;
		snprintf(condition, sizeof(condition), "(planted_bug == %zu)", i);
		source = replace_once(source, bugs[i].text, bugs[i].replacement, &bugs[i]);
		source = replace_once(source, "PLANTED", condition, &bugs[i]);
	}
	printf("extern int planted_bug;\n#line 1 \"%s\"\n%s", argv[1], source);
	free(source);
	return 0;
}

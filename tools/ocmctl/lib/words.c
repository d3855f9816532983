// SPDX-License-Identifier: GPL-2.0-only
/* Building command lines, and lists of names. */
#include <stdio.h>

#include "util.h"
#include "words.h"

#define MAX_BRIEF	4

void words_add(struct words *words, const char *word)
{
	words->at = must(reallocarray(words->at, words->count + 2, sizeof(char *)));
	words->at[words->count++] = xstrdup(word);
	words->at[words->count] = NULL;
}

void words_add_list(struct words *words, const char *const *list)
{
	while (list && *list)
		words_add(words, *list++);
}

void words_add_option(struct words *words, const char *name, const char *value)
{
	char *word = xasprintf("--%s%s%s", name, value ? "=" : "", value ?: "");

	words_add(words, word);
	free(word);
}

char *words_quote(const struct words *words)
{
	char *text = NULL;
	size_t len;
	FILE *out = must(open_memstream(&text, &len));

	for (size_t i = 0; i < words->count; i++) {
		fputs(i ? " '" : "'", out);
		for (const char *c = words->at[i]; *c; c++) {
			/* csh acts on '!' even inside quotes. */
			if (*c == '\'' || *c == '!')
				fprintf(out, "'\\%c'", *c);
			else
				fputc(*c, out);
		}
		fputc('\'', out);
	}
	fclose(out);
	return must(text);
}

char *words_brief(const struct words *words)
{
	char *text = NULL;
	size_t len;
	FILE *out = must(open_memstream(&text, &len));

	for (size_t i = 0; i < words->count && i < MAX_BRIEF; i++)
		fprintf(out, "%s%s", !i ? "" : i + 1 < words->count ? ", " : " and ", words->at[i]);
	if (words->count > MAX_BRIEF)
		fprintf(out, " and %zu more", words->count - MAX_BRIEF);
	fclose(out);
	return must(text);
}

void words_free(struct words *words)
{
	while (words->count)
		free(words->at[--words->count]);
	free(words->at);
	words->at = NULL;
}

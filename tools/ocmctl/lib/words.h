/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_WORDS_H
#define OCMCTL_WORDS_H

#include <stddef.h>

/* A command line, or some names: allocated strings, and a NULL after the last. */
struct words {
	char **at;
	size_t count;
};

void words_add(struct words *words, const char *word);
/* @list ends with NULL. */
void words_add_list(struct words *words, const char *const *list);
/* Adds "--@name=@value" as one word, or "--@name" if @value is NULL. */
void words_add_option(struct words *words, const char *name, const char *value);
/* One string that a shell splits into exactly @words, to be freed. */
char *words_quote(const struct words *words);
/* The first few, as "a, b, c, d and 5 more", to be freed. */
char *words_brief(const struct words *words);
void words_free(struct words *words);

static inline const char *const *words_list(const struct words *words)
{
	return (const char *const *)words->at;
}

#define WORDS(...)	((const char *const[]){ __VA_ARGS__, NULL })

#endif

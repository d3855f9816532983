/* SPDX-License-Identifier: GPL-2.0-only */
/* The words of a line. Inline, and without strtoull(), for logs of ten million lines. */
#ifndef OCMCTL_MEMLOG_WORDS_H
#define OCMCTL_MEMLOG_WORDS_H

#include <string.h>

#include "format.h"

#define MAX_SECONDS	9999999999ULL

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline const char *skip_blanks(const char *at)
{
	while (is_blank(*at))
		at++;
	return at;
}

static inline const char *scan_digits(const char *at, uint64_t max, uint64_t *number)
{
	const char *first = at;
	uint64_t value = 0;

	for (; *at >= '0' && *at <= '9' && value <= max; at++)
		value = value * 10 + (*at - '0');
	*number = value;
	return at > first && value <= max ? at : NULL;
}

/* If the next word matches, these three move *@at past it and its trailing blanks. */

static inline bool take_word(const char **at, const char *word)
{
	size_t len = strlen(word);

	if (strncmp(*at, word, len) != 0 || ((*at)[len] && !is_blank((*at)[len])))
		return false;
	*at = skip_blanks(*at + len);
	return true;
}

static inline bool take_number(const char **at, uint64_t max, uint64_t *number)
{
	const char *end = scan_digits(*at, max, number);

	if (!end || (*end && !is_blank(*end)))
		return false;
	*at = skip_blanks(end);
	return true;
}

static inline bool take_time(const char **at, uint64_t *ms)
{
	const char *end = scan_digits(*at, MAX_SECONDS, ms);

	if (!end)
		return false;
	*ms *= 1000;
	if (*end == '.')
		for (int place = 100; *++end >= '0' && *end <= '9'; place /= 10)
			*ms += (*end - '0') * place;
	if (*end && !is_blank(*end))
		return false;
	*at = skip_blanks(end);
	return true;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_UNITS_H
#define OCMCTL_UNITS_H

#include <stdint.h>

#define NS_PER_S	1000000000
#define MS_PER_DAY	86400000U

/* A short text, returned by value so that several fit in one printf(). */
struct label {
	char text[48];
};

/* Returns NULL, or what is wrong, to follow the text in a message. */
const char *read_size(const char *text, uint64_t *size);

/* Each ends the program with a usage error that names @what. */
uint64_t parse_count(const char *what, const char *text, uint64_t min, uint64_t max);
uint64_t parse_size(const char *what, const char *text);
uint32_t parse_seconds(const char *what, const char *text, uint32_t min_ms, uint32_t max_ms);
/* In milliseconds, or 0 for "never". */
uint64_t parse_expiry(const char *what, const char *text);
/* A size, or a percentage of this machine's memory. */
uint64_t parse_offer(const char *what, const char *text);

uint64_t total_memory(void);

struct label size_label(uint64_t bytes);
struct label ns_label(uint64_t ns);
struct label ms_label(uint64_t ms);

#endif

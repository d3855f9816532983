/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_COMMON_H
#define BENCH_COMMON_H

#include <err.h>
#include <stdio.h>
#include <string.h>

#include <oncillamem.h>

#define MIB		(1UL << 20)
#define PAGE		4096UL
#define PAGE_WORDS	(PAGE / sizeof(uint64_t))

/* What belongs in the word @index: never zero, and different for each. */
static inline uint64_t value(uint64_t index)
{
	return (index + 1) * 0x9e3779b97f4a7c15ULL;
}

static inline void check(uint64_t index, uint64_t got, uint64_t wanted)
{
	if (got != wanted)
		errx(1, "WRONG DATA in word %ju: %#jx, not %#jx", index, got, wanted);
}

/* Below @limit, which must fit in 32 bits. The same for every contender. */
static inline size_t next_random(uint64_t *state, size_t limit)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 32) * limit >> 32;
}

double now(void);
size_t number(const char *text);
void write_file(const char *path, const char *text);
void enter_cgroup(const char *procs_file);
void *map_local(size_t size);
void *map_memory(const char *kind, size_t size, int *region);
size_t read_field(const char *path, const char *field);
size_t meminfo(const char *field);
double quantile(double *values, size_t count, size_t percent);
void fill_words(uint64_t *words, size_t count);
void check_words(const uint64_t *words, size_t count);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_UTIL_H
#define OCMCTL_UTIL_H

#include <err.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define __printf(a, b)	__attribute__((format(printf, a, b)))

#define DIGITS		"0123456789"

/* The same as env(1)'s, and unlikely to be the status of a program that ocmctl runs. */
#define EXIT_NOT_STARTED	125
#define EXIT_NOT_EXECUTABLE	126
#define EXIT_NOT_FOUND		127

#define die(...)	errx(EXIT_FAILURE, __VA_ARGS__)
#define die_errno(...)	err(EXIT_FAILURE, __VA_ARGS__)

/* These end the program when memory runs out. */
void *must(void *allocation) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size);
char *xstrdup(const char *text);
char *xasprintf(const char *format, ...) __printf(1, 2);
/* Returns @array with room for entry @count, which is zeroed. */
void *grow(void *array, size_t count, size_t size);
/* For tdestroy(), when the tree does not own its items. */
void free_nothing(void *item);

bool is_number(const char *text);
const char *plural(uint64_t count);
/* Replaces the bytes that a terminal would act on. */
char *make_printable(char *text);

/* The name of a user, or else the number; valid until the next call. */
const char *user_name(uid_t uid);

uint64_t now_ns(void);
uint64_t now_ms(void);
void sleep_ms(uint64_t ms);

/* Reads a small file, less its final newline. False if it cannot be read. */
bool read_text(char *text, size_t size, const char *path_format, ...) __printf(3, 4);
/* These return false and set errno on failure. The file must exist. */
bool write_text(const char *directory, const char *file, const char *text);
bool write_all(int fd, const char *bytes, size_t length);
/* The file appears whole or not at all. Returns 0 or an errno: EEXIST, unless @replace. */
int write_whole_file(const char *path, const char *text, mode_t mode, bool replace);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The preload library serves a program's large allocations from one thin region.
 *
 *   malloc, fork, advice, verbs, fds   the functions that it replaces
 *   heap                               finds blocks, and keeps some for reuse
 *   block                              one allocation
 *   space, arena                       the region's offsets, and their addresses
 *   backing, report, device            the region, and what ocmctl hears of it
 *
 * One lock guards it all. Small allocations never take it.
 */
#ifndef PRELOAD_PROCESS_H
#define PRELOAD_PROCESS_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define EXPORT		__attribute__((visibility("default")))
#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define MIB		((size_t)1 << 20)

/* For the few variables that are read without the lock. */
#define READ_ONCE(x)		__atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define WRITE_ONCE(x, value)	__atomic_store_n(&(x), value, __ATOMIC_RELEASE)

struct settings {
	size_t threshold;	/* SIZE_MAX once all is left to the C library */
	size_t page;
	bool thin;
	unsigned int copies;
};

extern struct settings settings;

/* The C library's allocator, whatever the program uses. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void __libc_free(void *old);

/* Other libraries' constructors can run before ours, so entry points call this. */
void process_setup(void);
/* Leaves further allocations to the C library, and says why. */
void process_give_up(const char *why, int error);
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Fails in a child that raw clone() made, which must leave its parent's region
 * alone, and in a signal handler that interrupted the holder. Unlocking restores errno.
 */
bool process_lock(void);
void process_unlock(void);
/* In the child of a fork() that was made under the lock. */
void process_adopt(void);
/* False in a child of vfork(), which has our memory but descriptors of its own. */
bool process_is_self(void);

static inline size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

static inline size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}

#endif

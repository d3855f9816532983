/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The preload library serves a program's large allocations from one thin region. Its
 * layers, from the top:
 *
 *   malloc, fork, advice, verbs, fds   the C library functions that it overrides
 *   heap, idle                         the set of blocks, and freed ones kept for reuse
 *   block, pages                       one allocation
 *   space, arena                       the region's offsets, and their addresses
 *   backing, report, device            the region, and reports about it to ocmctl
 *
 * One lock, process_lock(), guards all of it. Small allocations never take the lock.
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
	size_t threshold;	/* SIZE_MAX if the C library serves every allocation */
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
 * Fails in a child of raw clone(), which must not touch its parent's region, and in a
 * signal handler that interrupted the lock's holder. Unlocking restores errno.
 */
bool process_lock(void);
void process_unlock(void);
/* Marks the region as this process's: at setup, and in the child of a fork() under the lock. */
void process_set_owner(void);
/* False in a child of vfork(), which shares our memory but has its own descriptors. */
bool process_is_owner(void);

static inline size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

static inline size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}

#endif

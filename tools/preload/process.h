/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The preload library puts a program's memory in a heap of the module: see struct ocm_heap_call.
 * Its layers, from the top:
 *
 *   malloc, mapping, advice, syscall, loader, fork, verbs   the functions that it overrides
 *   block, idle      large allocations, and freed ones kept for reuse
 *   arena            memory for the C library's allocator, which serves the small ones
 *   objects          static arrays, and the code of RDMA drivers
 *   remap, local     moving memory: to another address, or out of the heap
 *   place            addresses for new memory
 *   allowance        the first few MiB, which stay local
 *   control, table   calls to the module, and a map from addresses to numbers
 *
 * Only control.c has a lock, and it is free in a child. So nothing here needs a fork handler.
 */
#ifndef PRELOAD_PROCESS_H
#define PRELOAD_PROCESS_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <linux/oncilla.h>

#define EXPORT		__attribute__((visibility("default")))
#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define KIB		((size_t)1 << 10)
#define MIB		((size_t)1 << 20)
#define HUGE_PAGE	(2 * MIB)
#define ADDRESS_BITS	48

#define READ_ONCE(x)		__atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define WRITE_ONCE(x, value)	__atomic_store_n(&(x), value, __ATOMIC_RELEASE)
#define EXCHANGE(x, value)	__atomic_exchange_n(&(x), value, __ATOMIC_ACQ_REL)
#define ADD_FETCH(x, value)	__atomic_add_fetch(&(x), value, __ATOMIC_RELAXED)

/* Until process_setup(), and after process_give_up(), they leave everything local. */
struct settings {
	size_t threshold;	/* the least size of a block, or SIZE_MAX */
	bool arenas;		/* smaller allocations go remote too */
	bool mappings;		/* as do anonymous mappings and static arrays */
	bool thin;
	size_t allowance;
	size_t page;
	uintptr_t first_break;
	struct ocm_ioc_group group;
};

extern struct settings settings;

/* Runs before the first library's constructor. Later calls do nothing. */
void process_setup(void);
/* Leaves new memory local, and says why. */
void process_give_up(const char *why, int error);
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

static inline char *page_down(const void *address)
{
	return (char *)address - (uintptr_t)address % settings.page;
}

static inline char *page_up(const void *address)
{
	return page_down((const char *)address + settings.page - 1);
}

/* Whether the kernel would take the range, and a heap could hold it. */
static inline bool is_page_range(const void *address, size_t length)
{
	const size_t top = (size_t)1 << ADDRESS_BITS;

	return settings.page && address == page_down(address) && length &&
	       (uintptr_t)address < top && length <= top - (uintptr_t)address;
}

static inline size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* Turns 0 or an errno into the result of a C library function. */
static inline int result_of(int error)
{
	if (!error)
		return 0;
	errno = error;
	return -1;
}

#endif

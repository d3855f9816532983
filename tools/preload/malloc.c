// SPDX-License-Identifier: GPL-2.0-only
/*
 * The malloc family. Small or invalid requests go to the C library, so errors are the
 * same as without this library. reallocarray() and C++'s operators call these
 * functions.
 */
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "heap.h"
#include "next.h"

static bool is_power_of_two(size_t value)
{
	return value && !(value & (value - 1));
}

EXPORT void *malloc(size_t size)
{
	void *block;

	return heap_wants(size) && heap_alloc(&block, size, 0, false) ? block : NEXT(malloc)(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
	size_t total;
	void *block;

	if (!__builtin_mul_overflow(count, size, &total) && heap_wants(total) &&
	    heap_alloc(&block, total, 0, true))
		return block;
	return NEXT(calloc)(count, size);
}

EXPORT void free(void *address)
{
	if (arena_holds(address))
		heap_free(address);
	else
		NEXT(free)(address);
}

EXPORT size_t malloc_usable_size(void *address)
{
	return arena_holds(address) ? heap_size(address) : NEXT(malloc_usable_size)(address);
}

static void *realloc_small(void *old, size_t size)
{
	size_t had;
	void *block;

	if (!heap_wants(size))
		return NEXT(realloc)(old, size);
	had = NEXT(malloc_usable_size)(old);
	if (size <= had || !heap_alloc(&block, size, 0, false))
		return NEXT(realloc)(old, size);
	if (block && old) {
		memcpy(block, old, had);
		NEXT(free)(old);
	}
	return block;
}

EXPORT void *realloc(void *old, size_t size)
{
	size_t had;
	void *block;

	if (!arena_holds(old))
		return realloc_small(old, size);
	if (!size) {
		heap_free(old);
		return NULL;
	}
	if (heap_wants(size) && heap_resize(&block, old, size))
		return block;

	had = heap_size(old);
	block = malloc(size);
	if (!block)
		return size <= had ? old : NULL;
	memcpy(block, old, min_size(size, had));
	heap_free(old);
	return block;
}

/*
 * The userspace drivers of RDMA cards allocate their queues page-aligned, and have the
 * kernel pin them through card-specific calls that verbs.c cannot intercept. So their
 * aligned allocations stay local.
 */
static int match_driver(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *caller)
{
	static const char *const names[] = {
		"-rdmav", "libmlx4.", "libmlx5.", "libefa.", "libmana.", "libhns.", "libionic.",
		"libucs.", "libuct",
	};
	const char *file = strrchr(object->dlpi_name, '/') ?: object->dlpi_name;
	bool driver = false;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		driver |= !!strstr(file, names[i]);
	for (size_t i = 0; driver && i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)caller - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return 1;
	}
	return 0;
}

/* dladdr() could deadlock: dlopen() holds its lock while a constructor waits for this thread. */
static bool is_rdma_driver(const void *caller)
{
	return dl_iterate_phdr(match_driver, (void *)caller);
}

static bool alloc_aligned(void **block, size_t size, size_t alignment, const void *caller)
{
	if (!heap_wants(size) || !is_power_of_two(alignment))
		return false;
	if (alignment >= (size_t)getpagesize() && is_rdma_driver(caller))
		return false;
	return heap_alloc(block, size, alignment, false);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
	void *block;

	if (alignment < sizeof(void *) ||
	    !alloc_aligned(&block, size, alignment, __builtin_return_address(0)))
		return NEXT(posix_memalign)(result, alignment, size);
	if (!block)
		return ENOMEM;
	*result = block;
	return 0;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	void *block;

	if (alloc_aligned(&block, size, alignment, __builtin_return_address(0)))
		return block;
	return NEXT(memalign)(alignment, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	void *block;

	if (alloc_aligned(&block, size, alignment, __builtin_return_address(0)))
		return block;
	return NEXT(aligned_alloc)(alignment, size);
}

EXPORT void *valloc(size_t size)
{
	void *block;

	return heap_wants(size) && heap_alloc(&block, size, 0, false) ? block : NEXT(valloc)(size);
}

EXPORT void *pvalloc(size_t size)
{
	void *block;

	return heap_wants(size) && heap_alloc(&block, size, 0, false) ? block : NEXT(pvalloc)(size);
}

EXPORT int malloc_trim(size_t pad)
{
	bool any = heap_trim();

	return NEXT(malloc_trim)(pad) || any;
}

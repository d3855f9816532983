// SPDX-License-Identifier: GPL-2.0-only
/*
 * The malloc family. Small or invalid requests go to the C library, so errors are the
 * same as without this library. reallocarray() and C++'s operators call these
 * functions.
 */
#include <string.h>

#include "arena.h"
#include "block.h"
#include "local.h"
#include "next.h"
#include "objects.h"

EXPORT void *malloc(size_t size)
{
	void *block;

	if (block_is_wanted(size) && block_alloc(&block, size, 0, false))
		return block;
	return arena_check(NEXT(malloc)(size), size, 0);
}

EXPORT void *calloc(size_t count, size_t size)
{
	size_t total;
	void *block;

	if (!__builtin_mul_overflow(count, size, &total) && block_is_wanted(total) &&
	    block_alloc(&block, total, 0, true))
		return block;
	return arena_check(NEXT(calloc)(count, size), total, 0);
}

EXPORT void free(void *address)
{
	if (block_entry(address))
		block_free(address);
	else
		NEXT(free)(address);
}

EXPORT size_t malloc_usable_size(void *address)
{
	return block_length(address) ?: NEXT(malloc_usable_size)(address);
}

static void *realloc_small(void *old, size_t size)
{
	void *block;

	if (!block_is_wanted(size) || !block_alloc(&block, size, 0, false))
		return arena_check(NEXT(realloc)(old, size), size, 0);
	if (block && old) {
		memcpy(block, old, min_size(size, NEXT(malloc_usable_size)(old)));
		NEXT(free)(old);
	}
	return block;
}

EXPORT void *realloc(void *old, size_t size)
{
	size_t had = block_length(old);
	void *block;

	if (!had)
		return realloc_small(old, size);
	if (!size) {
		block_free(old);
		return NULL;
	}
	if (block_is_wanted(size) && block_resize(&block, old, size))
		return block;

	block = malloc(size);
	if (!block)
		return size <= had ? old : NULL;
	memcpy(block, old, min_size(size, had));
	block_free(old);
	return block;
}

static bool is_for_driver(size_t alignment, const void *caller)
{
	return alignment >= BLOCK_MIN_ALIGNMENT && objects_is_driver(caller);
}

static bool aligned_block(void **block, size_t size, size_t alignment, const void *caller)
{
	return block_is_wanted(size) && alignment && !(alignment & (alignment - 1)) &&
	       !is_for_driver(alignment, caller) && block_alloc(block, size, alignment, false);
}

static void *aligned_object(void *object, size_t size, size_t alignment, const void *caller)
{
	if (!is_for_driver(alignment, caller))
		return arena_check(object, size, alignment);
	if (object)
		make_local(object, size);
	return object;
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
	const void *caller = __builtin_return_address(0);
	void *block;
	int error;

	if (alignment >= sizeof(void *) && aligned_block(&block, size, alignment, caller)) {
		if (block)
			*result = block;
		return block ? 0 : ENOMEM;
	}
	error = NEXT(posix_memalign)(result, alignment, size);
	if (!error)
		*result = aligned_object(*result, size, alignment, caller);
	return error;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	const void *caller = __builtin_return_address(0);
	void *block;

	if (aligned_block(&block, size, alignment, caller))
		return block;
	return aligned_object(NEXT(memalign)(alignment, size), size, alignment, caller);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	const void *caller = __builtin_return_address(0);
	void *block;

	if (aligned_block(&block, size, alignment, caller))
		return block;
	return aligned_object(NEXT(aligned_alloc)(alignment, size), size, alignment, caller);
}

EXPORT void *valloc(size_t size)
{
	void *block;

	if (block_is_wanted(size) && block_alloc(&block, size, 0, false))
		return block;
	return arena_check(NEXT(valloc)(size), size, settings.page);
}

EXPORT void *pvalloc(size_t size)
{
	void *block;

	if (block_is_wanted(size) && block_alloc(&block, size, 0, false))
		return block;
	return arena_check(NEXT(pvalloc)(size), round_up(size, settings.page), settings.page);
}

EXPORT int malloc_trim(size_t pad)
{
	bool any = block_trim();

	return NEXT(malloc_trim)(pad) || any;
}

// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "arena.h"
#include "contract.h"
#include "control.h"

/* No allocation of the C library's is larger, so an arena with this much free has room for any. */
#define LARGEST		((size_t)RUN_DEFAULT_THRESHOLD)
/* Two of the largest fit in the 64 MiB by which a thread's arena grows. */
#define MIN_CHUNK	(4 * MIB)
#define MAX_CHUNK	(30 * MIB)
/* The most that M_MMAP_THRESHOLD can be. */
#define NEVER_MMAP	(32 * MIB)
#define LAST_TRY	(256 * KIB)
/* After the pool has refused a chunk, this many more granules stay local before the next try. */
#define REFUSAL_PAUSE	(int)(16 * MIB / GRANULE)

static size_t all_chunks;
static __thread size_t own_chunks;
static int paused;

static bool has_room(void)
{
	char *probe = NEXT(malloc)(LARGEST);
	bool room = probe && allowance_knows(probe) && allowance_knows(probe + LARGEST / 2) &&
		    allowance_knows(probe + LARGEST - 1);

	NEXT(free)(probe);
	return room;
}

/* Returns a chunk with an allocation straight after it, which is never freed; or NULL. */
static char *take_chunk(size_t size)
{
	char *chunk = NEXT(malloc)(size + LARGEST + GRANULE), *guard;

	if (!chunk)
		return NULL;
	/* The header that comes next would fault in a huge page, and keep all of it. */
	RAW(madvise, page_down(chunk + size), LARGEST, MADV_NOHUGEPAGE);
	/* This frees a tail that is the best fit for the next call, unless another thread takes it. */
	chunk = NEXT(realloc)(chunk, size) ?: chunk;
	guard = NEXT(malloc)(LARGEST);
	if (guard == chunk + NEXT(malloc_usable_size)(chunk) + sizeof(size_t) &&
	    NEXT(realloc)(guard, 1) == guard)
		return chunk;
	NEXT(free)(guard);
	NEXT(free)(chunk);
	return NULL;
}

static bool move_to_heap(char *start, size_t length)
{
	static bool complained;
	int error = 0;

	/* An MPI library may still have these pages registered, for an object that was freed. */
	NEXT(madvise)(start, length, MADV_DONTNEED);
	if (!heap_map(start, length, PROT_READ | PROT_WRITE, settings.thin ? OCM_HEAP_THIN : 0))
		return false;
	if (!settings.thin)
		error = heap_call(OCM_HEAP_RESERVE, OCM_HEAP_OPTIONAL, start, length);
	if (!error || !raw_map(start, length, PROT_READ | PROT_WRITE, MAP_FIXED))
		return true;
	heap_release(start, length);
	if (!EXCHANGE(complained, true))
		complain("the pool refused memory (%s), so small objects are local for now",
			 strerrordesc_np(error));
	return false;
}

/* Each chunk costs two VMAs, but a thread that needs little should not reserve much. */
static bool add_chunk(void)
{
	size_t size = max_size(own_chunks, READ_ONCE(all_chunks) / 64), length;
	char *chunk, *start;
	bool added;

	size = round_up(min_size(max_size(size, MIN_CHUNK), MAX_CHUNK), 2 * MIB);
	/* What does not fit in the rest of a thread's 64 MiB comes from another arena. */
	while (!(chunk = take_chunk(size)) && size > LAST_TRY)
		size /= 2;
	if (!chunk)
		return false;
	start = page_up(chunk);
	length = page_down(chunk + size) - start;
	added = move_to_heap(start, length);
	if (added) {
		allowance_exempt(start, length);
		own_chunks += size;
		ADD_FETCH(all_chunks, size);
	} else {
		WRITE_ONCE(paused, REFUSAL_PAUSE);
	}
	NEXT(free)(chunk);
	return added;
}

static bool make_room(void)
{
	/* Each time, since the program may set it too. */
	mallopt(M_MMAP_THRESHOLD, NEVER_MMAP);
	return !has_room() && (READ_ONCE(paused) <= 0 || ADD_FETCH(paused, -1) <= 0) && add_chunk();
}

void *arena_grow(void *object, size_t size, size_t alignment)
{
	int saved = errno;
	void *moved = NULL;

	/* A larger one is local on purpose, or because the heap could not take it. */
	if (size > max_size(LARGEST, settings.allowance) || allowance_count(object, size + 1))
		return object;
	if (make_room() && size >= GRANULE / 4)
		moved = NEXT(memalign)(alignment, size);
	if (moved) {
		memcpy(moved, object, size);
		NEXT(free)(object);
	}
	errno = saved;
	return moved ?: object;
}

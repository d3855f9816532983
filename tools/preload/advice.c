// SPDX-License-Identifier: GPL-2.0-only
/*
 * madvise() and mprotect(). Large blocks are shared mappings of a region, and these
 * calls must act on them as on the anonymous memory that the program expects.
 */
#include <sys/mman.h>

#include "heap.h"
#include "next.h"

static int result_of(int error)
{
	if (!error)
		return 0;
	errno = error;
	return -1;
}

/* An unaligned address is passed on, for the kernel to refuse. */
static bool is_arena_page(const void *address)
{
	return arena_holds(address) && !((uintptr_t)address % settings.page);
}

EXPORT int madvise(void *address, size_t length, int advice)
{
	if (!is_arena_page(address))
		return NEXT(madvise)(address, length, advice);

	switch (advice) {
	case MADV_DONTNEED:
#ifdef MADV_DONTNEED_LOCKED
	case MADV_DONTNEED_LOCKED:
#endif
	case MADV_FREE:
		return result_of(heap_clear(address, length));
	case MADV_REMOVE:
		return result_of(EINVAL);
	/* fork.c decides what a child inherits. */
	case MADV_DOFORK:
	case MADV_DONTFORK:
	/* numpy asks for huge pages for every array, which would only split the mapping. */
	case MADV_HUGEPAGE:
	case MADV_NOHUGEPAGE:
		return 0;
	default:
		return NEXT(madvise)(address, length, advice);
	}
}

/* The protection is recorded, to repeat it in a child and to reset it when the block is freed. */
EXPORT int mprotect(void *address, size_t length, int prot)
{
	/* A signal handler may have interrupted the lock's holder. */
	if (is_arena_page(address) && process_lock()) {
		process_unlock();
		return result_of(heap_protect(address, length, prot));
	}
	return NEXT(mprotect)(address, length, prot);
}

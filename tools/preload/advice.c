// SPDX-License-Identifier: GPL-2.0-only
/* Calls that would mean something else for a shared mapping than for malloc()'s memory. */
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

/* The kernel refuses the others. */
static bool is_ours(const void *address)
{
	return arena_holds(address) && !((uintptr_t)address % settings.page);
}

EXPORT int madvise(void *address, size_t length, int advice)
{
	if (!is_ours(address))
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
	/* Ours to decide. */
	case MADV_DOFORK:
	case MADV_DONTFORK:
	/* numpy asks for every array. It would only split the mapping. */
	case MADV_HUGEPAGE:
	case MADV_NOHUGEPAGE:
		return 0;
	default:
		return NEXT(madvise)(address, length, advice);
	}
}

/* Remembered, for a child's mapping and for the next user of the addresses. */
EXPORT int mprotect(void *address, size_t length, int prot)
{
	/* A signal handler may have interrupted the lock's holder. */
	if (is_ours(address) && process_lock()) {
		process_unlock();
		return result_of(heap_protect(address, length, prot));
	}
	return NEXT(mprotect)(address, length, prot);
}

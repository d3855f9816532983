// SPDX-License-Identifier: GPL-2.0-only
/*
 * madvise() and mprotect(). To the kernel, heap memory is a shared mapping of a file. These calls
 * must act on it as on the anonymous memory that the program expects.
 */
#include "control.h"
#include "local.h"
#include "mapping.h"

/* Older C libraries lack these. */
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED	24
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE		25
#endif

static bool is_the_same_for_files(int advice)
{
	static const int list[] = {
		MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED, MADV_DONTFORK, MADV_DOFORK,
		MADV_MERGEABLE, MADV_UNMERGEABLE, MADV_NOHUGEPAGE, MADV_DONTDUMP, MADV_DODUMP,
		MADV_KEEPONFORK, MADV_COLD, MADV_PAGEOUT, MADV_POPULATE_READ, MADV_POPULATE_WRITE,
	};

	for (size_t i = 0; i < ARRAY_SIZE(list); i++)
		if (advice == list[i])
			return true;
	return false;
}

static int advise_heap(const struct vma *vma, int advice, __typeof__(madvise) *real)
{
	size_t length = vma->end - vma->start;

	switch (advice) {
	case MADV_DONTNEED:
	case MADV_FREE:
	case MADV_DONTNEED_LOCKED:
		if (vma->flags & OCM_HEAP_IS_LOCKED && advice != MADV_DONTNEED_LOCKED)
			return result_of(EINVAL);
		return result_of(heap_call(OCM_HEAP_DISCARD, 0, vma->start, length));
	case MADV_REMOVE:
		return result_of(EINVAL);
	/* The module chooses huge pages itself. numpy asks for every array, which splits a VMA. */
	case MADV_HUGEPAGE:
	case MADV_COLLAPSE:
		return 0;
	default:
		/* Such as MADV_WIPEONFORK. An empty range tells whether the kernel knows it. */
		return real(vma->start, 0, advice) ?: result_of(make_local(vma->start, length)) ?:
		       real(vma->start, length, advice);
	}
}

int mapping_advise(void *address, size_t length, int advice, __typeof__(madvise) *real)
{
	char *at = address, *end;
	bool hole = false;
	struct vma vma;

	if (!heap_is_used() || !is_page_range(address, length) || is_the_same_for_files(advice))
		return real(address, length, advice);

	/* As the kernel does: stop at an error, but go on past a hole. */
	end = page_up(at + length);
	for_each_vma(vma, at, end) {
		hole |= vma.start != at;
		at = vma.end;
		if (vma.flags & OCM_HEAP_IS_HEAP ? advise_heap(&vma, advice, real) :
						   real(vma.start, vma.end - vma.start, advice))
			return -1;
	}
	if (!hole && at == end)
		return 0;
	return real(address, 0, advice) ?: result_of(ENOMEM);
}

EXPORT int madvise(void *address, size_t length, int advice)
{
	return mapping_advise(address, length, advice, NEXT(madvise));
}

/* Code stays local, as does what has a protection that a child would not get back. */
int mapping_before_protect(void *address, size_t length, int prot)
{
	if (!(prot & ~(PROT_READ | PROT_WRITE)) || !is_page_range(address, length))
		return 0;
	return result_of(make_local(address, length) ? ENOMEM : 0);
}

EXPORT int mprotect(void *address, size_t length, int prot)
{
	return mapping_before_protect(address, length, prot) ?: NEXT(mprotect)(address, length, prot);
}

EXPORT int pkey_mprotect(void *address, size_t length, int prot, int key)
{
	return mapping_before_protect(address, length, key > 0 ? PROT_EXEC : prot) ?:
	       NEXT(pkey_mprotect)(address, length, prot, key);
}

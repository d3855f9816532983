// SPDX-License-Identifier: GPL-2.0-only
#include "place.h"
#include "remap.h"

#define ATTRIBUTES	(OCM_HEAP_IS_LOCKED | OCM_HEAP_IS_DONTFORK | OCM_HEAP_IS_WIPEONFORK)
#define MOVE		(MREMAP_MAYMOVE | MREMAP_FIXED)

bool remap_survey(struct remap *remap)
{
	char *at = remap->old, *end = at + min_size(remap->old_length, remap->length);
	bool alike = true;
	struct vma vma;

	for_each_vma(vma, at, end) {
		if (!remap->nr_vmas++)
			remap->like = vma;
		remap->has_heap |= vma.flags & OCM_HEAP_IS_HEAP;
		alike &= vma.start == at && vma.flags & (OCM_HEAP_IS_HEAP | OCM_HEAP_IS_ANONYMOUS) &&
			 vma.prot == remap->like.prot && !((vma.flags ^ remap->like.flags) & ATTRIBUTES);
		at = vma.end;
	}
	return alike && at == end;
}

/* Makes new memory with the protection and @attributes of the old. */
static int fill_alike(const struct remap *remap, char *start, size_t length, unsigned int attributes)
{
	int prot = remap->like.prot, error;

	if (prot & PROT_EXEC || attributes & OCM_HEAP_IS_WIPEONFORK)
		error = (int)-RAW(mprotect, start, length, (long)prot);
	else
		error = remap->fill(start, length, prot);
	if (!error && attributes & OCM_HEAP_IS_WIPEONFORK)
		error = (int)-RAW(madvise, start, length, MADV_WIPEONFORK);
	if (!error && attributes & OCM_HEAP_IS_DONTFORK)
		error = (int)-RAW(madvise, start, length, MADV_DONTFORK);
	/* What cannot be accessed cannot be populated either. */
	if (!error && attributes & OCM_HEAP_IS_LOCKED &&
	    RAW(mlock2, start, length, prot ? 0 : MLOCK_ONFAULT))
		error = EAGAIN;
	return error;
}

static void unmap(char *start, size_t length)
{
	RAW(munmap, start, length);
	place_give(start, length);
}

/* Returns the bytes that it moved, from the start. */
static size_t move_vmas(char *from, char *to, size_t length, int flags)
{
	struct vma vma;

	for_each_vma(vma, from, from + length) {
		size_t size = vma.end - vma.start;
		char *target = to + (vma.start - from);

		/* Only anonymous memory can be registered, so MPI libraries must hear of that. */
		if (vma.flags & OCM_HEAP_IS_HEAP ?
		    heap_mremap(vma.start, size, size, flags, target) < 0 :
		    NEXT(mremap)(vma.start, size, size, flags, target) == MAP_FAILED)
			return vma.start - from;
	}
	return length;
}

static void move_back(const struct remap *remap, size_t moved)
{
	if ((remap->flags & MREMAP_DONTUNMAP ||
	     raw_map(remap->old, moved, PROT_NONE, MAP_FIXED_NOREPLACE)) &&
	    move_vmas(remap->to, remap->old, moved, MOVE) == moved)
		return;
	complain("mremap(): too many mappings to go on, or to go back");
	abort();
}

/* Leaves room to grow into: each move costs a VMA, since the new part has other offsets. */
static char *choose_target(const struct remap *remap)
{
	size_t length = remap->length;
	char *to;

	if (remap->flags & MREMAP_FIXED) {
		to = NEXT(mmap)(remap->to, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
		heap_release(remap->to, length);
		return to == MAP_FAILED ? NULL : to;
	}
	if (remap->flags & MREMAP_DONTUNMAP)
		return raw_map(remap->to, length, PROT_NONE, 0);
	/* Huge pages stay whole. */
	to = place_take(4 * length, HUGE_PAGE, (uintptr_t)remap->old % HUGE_PAGE);
	if (!to)
		return raw_map(NULL, length, PROT_NONE, 0);
	RAW(munmap, to + length, 3 * length);
	return to;
}

static int move(struct remap *remap)
{
	size_t kept = min_size(remap->old_length, remap->length), moved = 0;
	int error = 0;

	remap->to = choose_target(remap);
	if (!remap->to)
		return ENOMEM;
	if (kept < remap->length)
		error = fill_alike(remap, remap->to + kept, remap->length - kept, remap->like.flags);
	if (!error)
		moved = move_vmas(remap->old, remap->to, kept, MOVE | remap->flags);
	if (moved < kept) {
		if (moved)
			move_back(remap, moved);
		unmap(remap->to + moved, remap->length - moved);
		return error ?: ENOMEM;
	}

	if (kept < remap->old_length)
		NEXT(munmap)(remap->old + kept, remap->old_length - kept);
	if (!(remap->flags & MREMAP_DONTUNMAP))
		place_give(remap->old, remap->old_length);
	/* The kernel has left a second mapping of the same pages. */
	if (remap->flags & MREMAP_DONTUNMAP && remap->has_heap)
		return !raw_map(remap->old, kept, PROT_NONE, MAP_FIXED) ? ENOMEM :
		       fill_alike(remap, remap->old, kept, remap->like.flags & ~OCM_HEAP_IS_LOCKED);
	return 0;
}

int remap_run(struct remap *remap)
{
	size_t more = remap->length - remap->old_length;
	char *tail = remap->old + remap->old_length;
	int error;

	if (remap->flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		return move(remap);
	if (!raw_map(tail, more, PROT_NONE, MAP_FIXED_NOREPLACE))
		return remap->flags & MREMAP_MAYMOVE ? move(remap) : ENOMEM;
	remap->to = remap->old;
	error = fill_alike(remap, tail, more, remap->like.flags);
	if (error)
		unmap(tail, more);
	return error;
}

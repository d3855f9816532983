// SPDX-License-Identifier: GPL-2.0-only
/*
 * mmap(), munmap(), mremap() and sbrk(). The kernel first makes the mapping that was asked for,
 * but without write access. So it finds the errors as always, and does not refuse more than this
 * node's memory. Heap memory then takes that mapping's place.
 */
#include <stdarg.h>

#include "allowance.h"
#include "mapping.h"
#include "objects.h"
#include "place.h"
#include "remap.h"

#define READ_WRITE	(PROT_READ | PROT_WRITE)

/* Stacks, locked memory and huge pages are not among these, and stay local. */
#ifndef MAP_32BIT
#define MAP_32BIT	0
#endif
#define HARMLESS_FLAGS	(MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_NORESERVE | MAP_POPULATE | \
			 MAP_NONBLOCK | MAP_DENYWRITE | MAP_EXECUTABLE | MAP_32BIT)

static bool may_go_remote(int prot)
{
	return READ_ONCE(settings.mappings) && !(prot & ~READ_WRITE);
}

static int fill(char *address, size_t length, int prot)
{
	if (may_go_remote(prot) && heap_map(address, length, prot, OCM_HEAP_THIN))
		return 0;
	return (int)-RAW(mprotect, address, length, (long)prot);
}

EXPORT void *mmap(void *address, size_t length, int prot, int flags, int fd, off_t offset)
{
	bool plain = (flags & ~HARMLESS_FLAGS) == (MAP_PRIVATE | MAP_ANONYMOUS) &&
		     may_go_remote(prot) && !objects_is_driver(__builtin_return_address(0));
	bool remote = plain && !allowance_has_room(length);
	int error;

	if (remote && !address && !(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT)))
		address = place_hint(length, length % HUGE_PAGE ? settings.page : HUGE_PAGE, 0);
	if (remote)
		address = NEXT(mmap)(address, length, prot & PROT_READ, flags & ~MAP_POPULATE, fd, offset);
	else
		address = NEXT(mmap)(address, length, prot, flags, fd, offset);
	if (address == MAP_FAILED)
		return address;
	if (flags & MAP_FIXED)
		heap_release(address, length);
	if (plain && !remote)
		allowance_count(address, length);
	if (!remote)
		return address;

	length = round_up(length, settings.page);
	error = fill(address, length, prot);
	if (error) {
		RAW(munmap, address, length);
		errno = error;
		return MAP_FAILED;
	}
	if ((flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE)
		RAW(madvise, address, length, MADV_POPULATE_READ);
	return address;
}

EXPORT void *mmap64(void *address, size_t length, int prot, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t length)
{
	if (NEXT(munmap)(address, length))
		return -1;
	place_give(address, length);
	return 0;
}

/* Whether the kernel would get past its checks of the arguments. */
static bool is_valid(const struct remap *remap)
{
	int flags = remap->flags;

	if (!is_page_range(remap->old, remap->old_length) || !is_page_range(NULL, remap->length) ||
	    flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP))
		return false;
	if (!(flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)))
		return true;
	return flags & MREMAP_MAYMOVE && is_page_range(remap->to, remap->length) &&
	       (remap->to >= remap->old + remap->old_length || remap->old >= remap->to + remap->length) &&
	       (!(flags & MREMAP_DONTUNMAP) || remap->length == remap->old_length);
}

/* Whether to do it here. One VMA of local memory needs that only to grow into the heap. */
static bool needs_remap(struct remap *remap)
{
	bool grows = remap->length > remap->old_length;
	bool outgrows = grows && READ_ONCE(settings.mappings) && !allowance_has_room(remap->length);

	if (!is_valid(remap) || !(grows || remap->flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)))
		return false;
	if (!heap_is_used() && !(outgrows && heap_attach()))
		return false;
	return remap_survey(remap) && (remap->has_heap || remap->nr_vmas > 1 || outgrows);
}

static bool is_heap(const char *page)
{
	struct vma vma;

	return heap_is_used() && heap_find(page, page + 1, &vma) && vma.flags & OCM_HEAP_IS_HEAP;
}

void *mapping_remap(void *old, size_t old_length, size_t length, int flags, void *to,
		    __typeof__(mremap) *real)
{
	struct remap remap = {
		.old = old,
		.old_length = round_up(old_length, getpagesize()),
		.length = round_up(length, getpagesize()),
		.flags = flags,
		.to = to,
		.fill = fill,
	};
	long result;

	/* Kernels differ in whether they compare the lengths before they round them. */
	if (flags & MREMAP_DONTUNMAP && old_length != length &&
	    RAW(mremap, NULL, old_length, length, (long)(MREMAP_MAYMOVE | MREMAP_DONTUNMAP),
		remap.old_length) == -EINVAL)
		return real(old, old_length, length, flags, to);
	/* That would duplicate a shared mapping. Have the kernel refuse it for a private one. */
	if (!remap.old_length && is_heap(old) &&
	    !(flags & MREMAP_FIXED && (size_t)(remap.old - remap.to) < remap.length))
		return real(page_down(&settings), 0, length, flags, to);
	/* The kernel must get as far as refusing this length, which it would not across VMAs. */
	if (heap_is_used() && old_length && length > old_length && !is_page_range(NULL, length))
		return real(old, 1, length, flags, to);
	if (needs_remap(&remap))
		return result_of(remap_run(&remap)) ? MAP_FAILED : remap.to;
	/* Newer kernels move VMAs that are not alike. */
	if (remap.has_heap && remap.length == remap.old_length && !(flags & MREMAP_DONTUNMAP)) {
		result = heap_mremap(old, old_length, length, flags, to);
		to = result_of(result < 0 ? (int)-result : 0) ? MAP_FAILED : (void *)result;
	} else {
		to = real(old, old_length, length, flags, to);
	}
	if (to == MAP_FAILED)
		return to;
	if (flags & MREMAP_FIXED)
		heap_release(to, length);
	if (remap.length < remap.old_length)
		place_give(remap.old + remap.length, remap.old_length - remap.length);
	if (remap.length > remap.old_length && allowance_has_room(remap.length))
		allowance_count(to, length);
	return to;
}

EXPORT void *mremap(void *old, size_t old_length, size_t length, int flags, ...)
{
	void *to = NULL;
	va_list args;

	va_start(args, flags);
	if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		to = va_arg(args, void *);
	va_end(args);
	return mapping_remap(old, old_length, length, flags, to, NEXT(mremap));
}

/* The C library's malloc() does not come here, but other allocators do. */
EXPORT void *sbrk(intptr_t increment)
{
	char *old = NEXT(sbrk)(increment), *start, *end;

	if (old == (void *)-1 || !READ_ONCE(settings.mappings))
		return old;
	start = page_up(old);
	end = page_up(old + increment);
	if (end < start)
		heap_release(end, start - end);
	else if (end > start && allowance_has_room(end - start))
		allowance_count(start, end - start);
	else if (end > start)
		heap_map(start, end - start, READ_WRITE, OCM_HEAP_THIN);
	return old;
}

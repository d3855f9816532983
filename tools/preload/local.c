// SPDX-License-Identifier: GPL-2.0-only
/* Takes memory out of the heap: for code, stacks, devices, and advice that a file cannot take. */
#include <string.h>
#include <ucontext.h>

#include "control.h"
#include "local.h"

#define STACK_SIZE	(256 * KIB)

/* The request, under the lock. */
static char *range_start, *range_end;
static int range_error;

void copy_nonzero_pages(char *to, const char *from, size_t length)
{
	for (size_t at = 0; at < length; at += settings.page)
		if (from[at] || memcmp(from + at, from + at + 1, settings.page - 1) != 0)
			memcpy(to + at, from + at, settings.page);
}

/* The protection may not be changed, so what cannot be read is read through a second mapping. */
static long copy_out(char *to, char *from, size_t length, int prot)
{
	long alias = prot & PROT_READ ? 0 : heap_mremap(from, 0, length, MREMAP_MAYMOVE, NULL);
	long result = 0;

	if (alias < 0)
		return alias;
	if (alias) {
		from = (char *)alias;
		result = RAW(mprotect, from, length, (long)PROT_READ);
	}
	/* A lost page is an error here, and would be SIGBUS in the copy. */
	result = result ?: RAW(madvise, from, length, MADV_POPULATE_READ);
	if (!result)
		copy_nonzero_pages(to, from, length);
	if (alias)
		RAW(munmap, from, length);
	return result;
}

static int replace_piece(const struct vma *vma)
{
	size_t length = vma->end - vma->start;
	char *copy = raw_map(NULL, length, PROT_READ | PROT_WRITE, 0);
	long result;
	bool zero;

	if (!copy)
		return ENOMEM;
	result = -heap_freeze(vma->start, length, &zero);
	if (!result && !zero)
		result = copy_out(copy, vma->start, length, vma->prot);
	if (!result && vma->flags & OCM_HEAP_IS_DONTFORK)
		result = RAW(madvise, copy, length, MADV_DONTFORK);
	result = result ?: RAW(mprotect, copy, length, (long)vma->prot) ?:
		 RAW(mremap, copy, length, length, (long)(MREMAP_MAYMOVE | MREMAP_FIXED), vma->start);
	heap_release(vma->start, length);
	if (result < 0) {
		RAW(munmap, copy, length);
		return (int)-result;
	}
	if (vma->flags & OCM_HEAP_IS_LOCKED)
		RAW(mlock, vma->start, length);
	return 0;
}

static void replace_range(void)
{
	struct vma vma;

	range_error = 0;
	for_each_vma(vma, range_start, range_end) {
		if (!(vma.flags & OCM_HEAP_IS_HEAP))
			continue;
		vma.end = vma.start + min_size(vma.end - vma.start, OCM_HEAP_MAX_FREEZE);
		range_error = replace_piece(&vma);
		if (range_error)
			break;
	}
}

/* A coroutine's stack can be in the heap, where this thread would wait for its own freeze. */
static void replace_range_on_local_stack(void)
{
	static ucontext_t caller, callee;
	char *stack = raw_map(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_STACK);

	range_error = ENOMEM;
	if (!stack)
		return;
	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
	callee.uc_link = &caller;
	makecontext(&callee, replace_range, 0);
	swapcontext(&caller, &callee);
	RAW(munmap, stack, STACK_SIZE);
}

int make_local(const void *address, size_t length)
{
	char *frame = __builtin_frame_address(0);
	struct vma stack;
	int error;

	if (!heap_is_used() || !is_page_range(page_down(address), length))
		return 0;
	heap_lock();
	range_start = page_down(address);
	range_end = page_up((const char *)address + length);
	if (heap_find(page_down(frame), frame + 1, &stack) && stack.flags & OCM_HEAP_IS_HEAP)
		replace_range_on_local_stack();
	else
		replace_range();
	error = range_error;
	heap_unlock();
	return error;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * syscall(), for the calls that would otherwise treat heap memory as a file's. Memory that is
 * mapped this way stays local: the caller may be a hook that the C library's malloc() came through.
 */
#include <stdarg.h>

#include "control.h"
#include "local.h"
#include "mapping.h"
#include "place.h"

#define NR_MSEAL	462	/* on every architecture; older headers lack it */

static int real_madvise(void *address, size_t length, int advice)
{
	return (int)NEXT(syscall)(SYS_madvise, address, length, advice);
}

static void *real_mremap(void *old, size_t old_length, size_t length, int flags, ...)
{
	va_list args;
	void *to;

	va_start(args, flags);
	to = va_arg(args, void *);
	va_end(args);
	return (void *)NEXT(syscall)(SYS_mremap, old, old_length, length, (long)flags, to);
}

static __attribute__((noinline)) long real_munmap(void *address, size_t length)
{
	if (NEXT(syscall)(SYS_munmap, address, length))
		return -1;
	place_give(address, length);
	return 0;
}

/* It is not variadic, so that it can end in a tail call: a child of vfork() shares the stack. */
EXPORT long any_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

long any_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	switch (heap_is_used() ? number : -1) {
	case SYS_madvise:
		return mapping_advise((void *)a, b, (int)c, real_madvise);
	case SYS_mremap:
		return (long)mapping_remap((void *)a, b, c, (int)d, (void *)e, real_mremap);
	case SYS_munmap:
		return real_munmap((void *)a, b);
	/* A child could not map its snapshot over sealed memory. */
	case NR_MSEAL:
		if (result_of(make_local((void *)a, b)))
			return -1;
		break;
	case SYS_mprotect:
		if (mapping_before_protect((void *)a, b, (int)c))
			return -1;
	}
	return NEXT(syscall)(number, a, b, c, d, e, f);
}

/* SPDX-License-Identifier: GPL-2.0-only */
/* NEXT(name) is the definition that this library overrides, normally the C library's. */
#ifndef PRELOAD_NEXT_H
#define PRELOAD_NEXT_H

#include <malloc.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "process.h"

/* What pthread_atfork() calls. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *dso);

#define EACH_NEXT(X)									\
	X(malloc) X(calloc) X(realloc) X(free) X(malloc_usable_size) X(malloc_trim)	\
	X(posix_memalign) X(memalign) X(aligned_alloc) X(valloc) X(pvalloc)		\
	X(close) X(close_range) X(closefrom) X(dup2) X(dup3)				\
	X(fork) X(__register_atfork) X(pthread_attr_setstack)				\
	X(madvise) X(mprotect) X(ioctl)

#define NEXT_MEMBER(name)	__typeof__(name) *next_##name;

struct next {
	bool found;
	EACH_NEXT(NEXT_MEMBER)
};

extern struct next next;

void next_find(void);

#define NEXT(name)	((READ_ONCE(next.found) ? (void)0 : next_find()), next.next_##name)

#endif

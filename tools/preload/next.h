/* SPDX-License-Identifier: GPL-2.0-only */
/* NEXT(name) is the definition that this library overrides, normally the C library's. */
#ifndef PRELOAD_NEXT_H
#define PRELOAD_NEXT_H

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process.h"

#define EACH_NEXT(X)									\
	X(syscall) X(malloc) X(calloc) X(realloc) X(free) X(malloc_usable_size)		\
	X(malloc_trim) X(posix_memalign) X(memalign) X(aligned_alloc) X(valloc)		\
	X(pvalloc) X(mmap) X(munmap) X(mremap) X(madvise) X(mprotect) X(pkey_mprotect)	\
	X(sbrk) X(fork) X(pthread_attr_setstack) X(ioctl) X(dlopen) X(chroot)		\
	X(setuid) X(seteuid) X(setreuid) X(setresuid)

#define NEXT_MEMBER(name)	__typeof__(name) *next_##name;

struct next {
	bool found;
	EACH_NEXT(NEXT_MEMBER)
};

extern struct next next;

void next_find(void);

#define NEXT(name)	((READ_ONCE(next.found) ? (void)0 : next_find()), next.next_##name)

/*
 * A system call that returns a negative errno, and leaves errno alone. It is no cancellation point,
 * and it passes by MPI libraries. Those patch the C library's wrappers to learn of memory that is
 * unmapped, and their hooks take locks under which they may call malloc().
 */
#define RAW(name, ...) ({						\
	int saved_ = errno;						\
	long result_ = NEXT(syscall)(SYS_##name, ##__VA_ARGS__);	\
									\
	result_ = result_ == -1 ? -errno : result_;			\
	errno = saved_;							\
	result_;							\
})

/* Private anonymous memory, or NULL. */
void *raw_map(void *address, size_t length, int prot, int flags);

#endif

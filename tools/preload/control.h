/* SPDX-License-Identifier: GPL-2.0-only */
/* The process's heap in the module. An int result is 0 or an errno, and errno is left alone. */
#ifndef PRELOAD_CONTROL_H
#define PRELOAD_CONTROL_H

#include "next.h"

/* One of the kernel's VMAs, or a part of it. */
struct vma {
	char *start;
	char *end;
	int prot;
	unsigned int flags;	/* OCM_HEAP_IS_* */
};

extern bool heap_used;

/* Whether the process has ever had heap memory. */
static inline bool heap_is_used(void)
{
	return READ_ONCE(heap_used);
}

/* Creates the heap if there is none, and returns whether there is one. That needs no network. */
bool heap_attach(void);

/* Replaces a mapping of the caller's with zeros in the heap. A failure leaves it as it was. */
bool heap_map(void *address, size_t length, int prot, unsigned int flags);
/* Call after a range has been unmapped or replaced. */
void heap_release(void *address, size_t length);

/* The rest need a heap. */
int heap_call(enum ocm_heap_op op, unsigned int flags, const void *address, size_t length);
/* Finds the part of the first VMA that lies in [@start, @end), if there is one. */
bool heap_find(const char *start, const char *end, struct vma *vma);
/* As mremap(), which the module refuses to any other caller. Returns a negative errno. */
long heap_mremap(void *old, size_t old_length, size_t length, int flags, void *to);
/* Why the calling thread's last fork() could take no snapshot. It then forgets. */
int heap_fork_error(void);

#define for_each_vma(vma, from, to) \
	for ((vma).end = (from); heap_find((vma).end, to, &(vma));)

/* Keeps out other threads' calls, and blocks signals. It nests. */
void heap_lock(void);
void heap_unlock(void);
/* Under the lock: stores to the range wait until the next call. */
int heap_freeze(const void *address, size_t length, bool *zero);

#endif

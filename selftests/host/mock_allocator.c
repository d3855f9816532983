// SPDX-License-Identifier: GPL-2.0-only
/* A library with a malloc() of its own, as jemalloc is. */
#include <stdlib.h>

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	return __libc_malloc(size);
}

// SPDX-License-Identifier: GPL-2.0-only
#include <dlfcn.h>

#include "next.h"

struct next next;

/*
 * Looks all symbols up at start-up. A later dlsym() could run in a signal handler,
 * would clear the program's dlerror(), and would call free() to do so.
 */
void next_find(void)
{
#define FIND(name)	next.next_##name = dlsym(RTLD_NEXT, #name);
	EACH_NEXT(FIND)
	WRITE_ONCE(next.found, true);
}

void *raw_map(void *address, size_t length, int prot, int flags)
{
	long result = RAW(mmap, address, length, (long)prot,
			  (long)(MAP_PRIVATE | MAP_ANONYMOUS | flags), -1L, 0L);

	return result < 0 ? NULL : (void *)result;
}

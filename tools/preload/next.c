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

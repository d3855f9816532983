// SPDX-License-Identifier: GPL-2.0-only
/* What has to happen as libraries are loaded. */
#include "next.h"
#include "objects.h"

EXPORT void __gmon_start__(void);

/*
 * The profiler's hook. Each library's _init() calls it, if anything defines it: once the library
 * is relocated, and before its constructors can start a thread that uses its data.
 */
void __gmon_start__(void)
{
	int saved = errno;

	process_setup();
	objects_add_library(__builtin_return_address(0));
	errno = saved;
}

/* Changes each symbol that the C library has for the function @theirs. */
static void redirect(void *theirs, void *ours)
{
	const ElfW(Phdr) *segment;
	struct dl_phdr_info libc;
	ElfW(Sym) *symbol;
	Dl_info info;

	while (dladdr1(theirs, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
	       info.dli_saddr == theirs && (segment = objects_find(symbol, &libc))) {
		int prot = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
			   (segment->p_flags & PF_W ? PROT_WRITE : 0);
		char *page = page_down(&symbol->st_value);

		if (RAW(mprotect, page, settings.page, (long)(prot | PROT_WRITE)))
			return;
		WRITE_ONCE(symbol->st_value, (uintptr_t)ours - libc.dlpi_addr);
		RAW(mprotect, page, settings.page, (long)prot);
	}
}

/*
 * A library that is loaded with RTLD_DEEPBIND finds the C library's free() before ours, as does
 * dlsym() on any handle. That free() knows no blocks, so make its symbol lead here.
 *
 * The symbols of munmap() and its kin stay: MPI libraries look them up to patch the C library.
 */
static __attribute__((noinline)) void redirect_malloc(void)
{
	static bool done;

	if (READ_ONCE(settings.threshold) == SIZE_MAX || EXCHANGE(done, true))
		return;
#define REDIRECT(name)	redirect(NEXT(name), name)
	REDIRECT(malloc);
	REDIRECT(calloc);
	REDIRECT(realloc);
	REDIRECT(free);
	REDIRECT(malloc_usable_size);
}

/* This must end in a tail call: the search path and $ORIGIN depend on who the caller is. */
EXPORT void *dlopen(const char *file, int flags)
{
	redirect_malloc();
	return NEXT(dlopen)(file, flags);
}

// SPDX-License-Identifier: GPL-2.0-only
/* What has to happen as libraries are loaded. */
#include <string.h>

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

static void *dynamic_entry(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);

		for (; object->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag; entry++)
			if (entry->d_tag == tag)
				return (void *)entry->d_un.d_ptr;
	}
	return NULL;
}

/* dladdr1() would find a symbol too, but perhaps an alias such as __libc_free. */
static ElfW(Sym) *find_symbol(const struct dl_phdr_info *object, const char *name)
{
	const struct {
		uint32_t nr_buckets, first_symbol, nr_filter_words, shift;
		ElfW(Addr) filter[];
	} *table = dynamic_entry(object, DT_GNU_HASH);
	ElfW(Sym) *symbols = dynamic_entry(object, DT_SYMTAB);
	const char *names = dynamic_entry(object, DT_STRTAB);
	const uint32_t *buckets, *chains;
	uint32_t hash = 5381, index;

	if (!table)
		return NULL;
	buckets = (const void *)&table->filter[table->nr_filter_words];
	chains = buckets + table->nr_buckets;
	for (const char *c = name; *c; c++)
		hash = hash * 33 + *c;
	for (index = buckets[hash % table->nr_buckets]; index; index++) {
		if (!strcmp(names + symbols[index].st_name, name))
			return &symbols[index];
		if (chains[index - table->first_symbol] & 1)
			break;
	}
	return NULL;
}

static void redirect(const char *name, void *theirs, void *ours)
{
	struct dl_phdr_info libc;
	ElfW(Sym) *symbol = objects_is_libc(theirs) && objects_find(theirs, &libc) ?
			    find_symbol(&libc, name) : NULL;
	const ElfW(Phdr) *segment = symbol ? objects_find(symbol, &libc) : NULL;
	char *page;
	long prot;

	if (!segment)
		return;
	page = page_down(&symbol->st_value);
	prot = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
	       (segment->p_flags & PF_W ? PROT_WRITE : 0);
	if (RAW(mprotect, page, settings.page, prot | PROT_WRITE))
		return;
	WRITE_ONCE(symbol->st_value, (uintptr_t)ours - libc.dlpi_addr);
	RAW(mprotect, page, settings.page, prot);
}

/*
 * A library that is loaded with RTLD_DEEPBIND finds the C library's free() before ours, as does
 * dlsym() on any handle. That free() knows no blocks, so make its symbol lead here.
 *
 * The symbols of munmap() and its kin stay: MPI libraries look them up to patch the C library.
 */
static void redirect_malloc(void)
{
#define REDIRECT(name)	redirect(#name, NEXT(name), name)
	REDIRECT(malloc);
	REDIRECT(calloc);
	REDIRECT(realloc);
	REDIRECT(free);
	REDIRECT(malloc_usable_size);
}

/* This must end in a tail call: the search path and $ORIGIN depend on who the caller is. */
EXPORT void *dlopen(const char *file, int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (READ_ONCE(settings.threshold) != SIZE_MAX)
		pthread_once(&once, redirect_malloc);
	return NEXT(dlopen)(file, flags);
}

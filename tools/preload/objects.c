// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>

#include "allowance.h"
#include "control.h"
#include "local.h"
#include "objects.h"

/* Less static data than this stays local. It also moves in steps of this size. */
#define STEP		MIB
#define PAGEMAP_IN_USE	(3ULL << 62)	/* present, or swapped */

/* The loader's list needs a lock, which an allocator must not take under its own. */
static struct {
	uintptr_t start;
	size_t length;
} drivers[64];
static size_t nr_drivers;

struct search {
	uintptr_t address;
	struct dl_phdr_info *object;
	const ElfW(Phdr) *segment;
};

static int match_object(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *data)
{
	struct search *search = data;

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    search->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			*search->object = *object;
			search->segment = segment;
			return 1;
		}
	}
	return 0;
}

const ElfW(Phdr) *objects_find(const void *address, struct dl_phdr_info *object)
{
	struct search search = { .address = (uintptr_t)address, .object = object };

	dl_iterate_phdr(match_object, &search);
	return search.segment;
}

bool objects_is_libc(const void *address)
{
	struct dl_phdr_info object, libc;

	return objects_find(address, &object) && objects_find(gnu_get_libc_version(), &libc) &&
	       object.dlpi_phdr == libc.dlpi_phdr;
}

bool objects_is_driver(const void *code)
{
	for (size_t i = READ_ONCE(nr_drivers); i--;)
		if ((uintptr_t)code - drivers[i].start < drivers[i].length)
			return true;
	return false;
}

/* The loader starts one library at a time. */
static void note_driver(const struct dl_phdr_info *object, const ElfW(Phdr) *code)
{
	static const char *const names[] = {
		"-rdmav", "libmlx4.", "libmlx5.", "libefa.", "libmana.", "libhns.", "libionic.",
		"libucs.", "libuct", "libcuda.", "libhsa-runtime",
	};
	const char *file = strrchr(object->dlpi_name, '/') ?: object->dlpi_name;
	uintptr_t start = object->dlpi_addr + code->p_vaddr;
	size_t count = nr_drivers;
	bool driver = false;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		driver |= !!strstr(file, names[i]);
	if (!driver || count == ARRAY_SIZE(drivers) ||
	    (objects_is_driver((void *)start) && objects_is_driver((void *)(start + code->p_memsz - 1))))
		return;
	drivers[count].start = start;
	drivers[count].length = code->p_memsz;
	WRITE_ONCE(nr_drivers, count + 1);
}

/* Reading all of a large array to find that it is zeros would fault in each page. */
static bool is_untouched(long pagemap, const char *start, size_t length)
{
	uint64_t entries[STEP / 4096];
	size_t count = length / settings.page;

	if (RAW(pread64, pagemap, entries, count * sizeof(*entries),
		(uintptr_t)start / settings.page * sizeof(*entries)) != (long)(count * sizeof(*entries)))
		return false;
	while (count--)
		if (entries[count] & PAGEMAP_IN_USE)
			return false;
	return true;
}

static bool move_with_contents(char *start, size_t length)
{
	char *copy = raw_map(NULL, length, PROT_READ | PROT_WRITE, 0);
	bool moved;

	if (!copy)
		return false;
	copy_nonzero_pages(copy, start, length);
	moved = heap_map(start, length, PROT_READ | PROT_WRITE, OCM_HEAP_THIN);
	if (moved)
		copy_nonzero_pages(start, copy, length);
	RAW(munmap, copy, length);
	return moved;
}

/* What lies before @zeros comes from the file. */
static void move_data(char *start, const char *zeros, char *end)
{
	long pagemap = RAW(openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	bool moved = true;

	/* Otherwise reading one step could map a huge page, and make the next look used. */
	RAW(madvise, start, end - start, MADV_NOHUGEPAGE);
	/* A signal handler must not run between the two copies. */
	heap_lock();
	for (char *at = start; moved && start < end; start = at) {
		while (at < end && at >= zeros && is_untouched(pagemap, at, min_size(STEP, end - at)))
			at += min_size(STEP, end - at);
		if (at > start) {
			moved = heap_map(start, at - start, PROT_READ | PROT_WRITE, OCM_HEAP_THIN);
		} else {
			at += min_size(STEP, end - at);
			moved = move_with_contents(start, at - start);
		}
	}
	heap_unlock();
	if (pagemap >= 0)
		RAW(close, pagemap);
}

static void add_segment(const struct dl_phdr_info *object, const ElfW(Phdr) *segment)
{
	char *base = (char *)object->dlpi_addr, *first = base + segment->p_vaddr;
	char *start = page_up(first), *end = page_down(first + segment->p_memsz);

	/* The loader has made the start of it read-only. */
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *relro = &object->dlpi_phdr[i];

		if (relro->p_type == PT_GNU_RELRO && relro->p_vaddr - segment->p_vaddr < segment->p_memsz)
			start = page_up(base + relro->p_vaddr + relro->p_memsz);
	}
	if (end < start + STEP)
		return;
	if (allowance_has_room(end - start))
		allowance_count(start, end - start);
	else if (heap_attach())
		move_data(start, page_up(first + segment->p_filesz), end);
}

static void add_data(const struct dl_phdr_info *object)
{
	for (size_t i = 0; i < object->dlpi_phnum && READ_ONCE(settings.mappings); i++)
		if (object->dlpi_phdr[i].p_type == PT_LOAD &&
		    object->dlpi_phdr[i].p_flags == (PF_R | PF_W))
			add_segment(object, &object->dlpi_phdr[i]);
}

void objects_add_program(void)
{
	struct dl_phdr_info object;

	if (objects_find((void *)getauxval(AT_ENTRY), &object))
		add_data(&object);
}

void objects_add_library(const void *address)
{
	struct dl_phdr_info object;
	const ElfW(Phdr) *code = objects_find(address, &object);

	/* Only the program has no name. */
	if (!code || !*object.dlpi_name)
		return;
	note_driver(&object, code);
	if (!objects_is_driver(address))
		add_data(&object);
}

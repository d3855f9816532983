// SPDX-License-Identifier: GPL-2.0-only
/*
 * This file makes raw system calls. MPI libraries patch the C library's wrappers, and
 * their hooks take locks under which they may call malloc().
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arena.h"
#include "backing.h"

#define MAX_LIMIT	((size_t)1 << 45)
#define STEP		(4 * MIB)

struct arena arena;

/*
 * The kernel puts new mappings near the program, its libraries and its stack. The
 * middle of the widest gap between those stays free without being reserved, so the
 * arena goes there.
 */
void arena_place(void)
{
	uintptr_t marks[] = { (uintptr_t)sbrk(0), (uintptr_t)&arena, (uintptr_t)program_invocation_name };
	uintptr_t start = 0, width = 0;

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		uintptr_t below = 0;

		for (size_t j = 0; j < ARRAY_SIZE(marks); j++)
			if (marks[j] < marks[i] && marks[j] > below)
				below = marks[j];
		if (marks[i] - below > width) {
			start = below;
			width = marks[i] - below;
		}
	}
	arena.limit = min_size(round_up(width / 2, ARENA_ALIGNMENT), MAX_LIMIT);
	WRITE_ONCE(arena.base, (char *)round_up(start + width / 4, ARENA_ALIGNMENT));
}

static bool map(size_t at, size_t length, size_t offset, int flags)
{
	return syscall(SYS_mmap, arena.base + at, length, PROT_READ | PROT_WRITE, flags,
		       backing_fd(), offset) != -1;
}

/* MADV_DONTFORK also merges the VMA with its neighbours, which mmap() of a region does not. */
static bool map_shared(size_t at, size_t length, size_t offset, int flags)
{
	if (!map(at, length, offset, MAP_SHARED | flags))
		return false;
	if (!syscall(SYS_madvise, arena.base + at, length, MADV_DONTFORK))
		return true;
	arena_unmap(at, length);
	return false;
}

bool arena_map(size_t at, size_t length, size_t offset)
{
	return !length || map_shared(at, length, offset, MAP_FIXED);
}

bool arena_map_private(size_t at, size_t length, size_t offset)
{
	return map(at, length, offset, MAP_PRIVATE | MAP_FIXED);
}

void arena_unmap(size_t at, size_t length)
{
	syscall(SYS_munmap, arena.base + at, length);
}

bool arena_fit(size_t top)
{
	size_t was = arena.mapped, wanted = round_up(top, STEP);

	if (wanted > was && !map_shared(was, wanted - was, was, MAP_FIXED_NOREPLACE))
		return false;
	WRITE_ONCE(arena.mapped, wanted);
	if (wanted < was)
		arena_unmap(wanted, was - wanted);
	return true;
}

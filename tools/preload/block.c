// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "block.h"
#include "idle.h"
#include "place.h"
#include "remap.h"

#define READ_WRITE	(PROT_READ | PROT_WRITE)
/* The module caches in folios of this size, which blocks should not share. */
#define FOLIO_SIZE	(64 * KIB)
/* Arrays that lie a multiple of this apart compete for the same sets of caches and TLBs. */
#define ALIASING_SIZE	(64 * MIB)

/* After this many short blocks side by side, the next ones are mapped ahead. */
#define RUN_LENGTH	8

struct table blocks;

/* Under the lock. Heap memory from @ahead up to the next OCM_THIN_UNIT is mapped, and is no block's. */
static char *ahead, *last_end;
static unsigned int run;

static size_t unit_of(size_t size)
{
	return max_size(size >= 4 * FOLIO_SIZE ? FOLIO_SIZE : 0, settings.page);
}

static size_t *entry_of(const void *block)
{
	return table_slot(&blocks, (uintptr_t)block / BLOCK_MIN_ALIGNMENT);
}

static bool map(char *address, size_t length, int prot)
{
	return heap_map(address, length, prot, settings.thin ? OCM_HEAP_THIN : 0);
}

static int reserve(char *address, size_t length)
{
	return settings.thin ? 0 : heap_call(OCM_HEAP_RESERVE, 0, address, length);
}

/* ENODEV means that the process has no heap. */
static int fill(char *address, size_t length, int prot)
{
	return map(address, length, prot) ? reserve(address, length) : ENODEV;
}

static size_t rest_of_unit(const char *address)
{
	return -(uintptr_t)address % OCM_THIN_UNIT;
}

/* Returns NULL if the block does not fit there, and then gives those addresses back. */
static char *take_ahead(size_t length, size_t alignment)
{
	char *block;

	if (!heap_is_used())
		return NULL;
	heap_lock();
	block = EXCHANGE(ahead, NULL);
	if (length <= rest_of_unit(block) && !((uintptr_t)block % alignment)) {
		ahead = last_end = block + length;
	} else {
		if (rest_of_unit(block) && !RAW(munmap, block, rest_of_unit(block)))
			place_give(block, rest_of_unit(block));
		block = NULL;
	}
	heap_unlock();
	return block;
}

/* A huge page is mapped in one fault only if all of it lies in a VMA, which a short block's cannot. */
static void map_ahead(char *block, size_t length)
{
	char *end = block + length;
	size_t rest = rest_of_unit(end);

	heap_lock();
	run = block == last_end && length < HUGE_PAGE ? run + 1 : 0;
	last_end = end;
	if (run >= RUN_LENGTH && rest && !rest_of_unit(ahead) &&
	    raw_map(end, rest, PROT_NONE, MAP_FIXED_NOREPLACE)) {
		if (map(end, rest, READ_WRITE))
			WRITE_ONCE(ahead, end);
		else
			RAW(munmap, end, rest);
	}
	heap_unlock();
}

/* Through the C library: MPI libraries hook munmap() to invalidate their registration caches. */
static void unmap(char *address, size_t length, size_t entry)
{
	int saved = errno;

	/* The module finds the pages of moved memory only while it is mapped. */
	if (entry & BLOCK_MOVED)
		heap_call(OCM_HEAP_DISCARD, 0, address, length);
	munmap(address, length);
	errno = saved;
}

static void destroy(void *block)
{
	size_t length = block_length(block);

	unmap(block, length, EXCHANGE(*entry_of(block), 0));
}

bool block_trim(void)
{
	bool any = false;
	void *block;

	take_ahead(SIZE_MAX, 1);
	while ((block = idle_evict(true))) {
		destroy(block);
		any = true;
	}
	return any;
}

static int create(void **result, size_t length, size_t alignment)
{
	size_t gap = length % ALIASING_SIZE ? 0 : FOLIO_SIZE, *entry;
	char *block, *mapped;
	int error;

	/* Then it takes no more of the donors' pieces than it has to. */
	if (!gap && !(length % OCM_THIN_UNIT))
		alignment = max_size(alignment, OCM_THIN_UNIT);
	mapped = take_ahead(length + gap, alignment);
	block = mapped ?: place_take(length + gap, alignment, 0);
	if (!block)
		return ENOMEM;
	entry = entry_of(block);
	error = !entry ? ENOMEM : mapped ? reserve(block, length) : fill(block, length + gap, READ_WRITE);
	if (error) {
		unmap(block, length + gap, 0);
		return error;
	}
	if (!mapped)
		map_ahead(block, length + gap);
	WRITE_ONCE(*entry, (length + gap) | (idle_recurs(length) ? BLOCK_RECURS : 0));
	*result = block;
	return 0;
}

bool block_alloc(void **result, size_t size, size_t alignment, bool zero)
{
	size_t length = round_up(size, unit_of(size));
	int error;

	if (alignment >= (size_t)1 << ADDRESS_BITS)
		return false;
	alignment = max_size(alignment, unit_of(size));
	*result = idle_take(length, alignment);
	if (*result) {
		if (zero)
			memset(*result, 0, size);
		return true;
	}
	error = create(result, length, alignment);
	if (error && block_trim())
		error = create(result, length, alignment);
	if (error && error != ENODEV)
		errno = ENOMEM;
	return error != ENODEV;
}

/*
 * Once paging starts, an idle block would be written out and read back only to be overwritten,
 * which a new block avoids.
 */
static bool may_stay_idle(char *block, size_t length)
{
	struct vma vma;

	if (!heap_find(block, block + length, &vma))
		return false;
	if (vma.flags & OCM_HEAP_IS_PAGING)
		block_trim();
	return vma.flags == OCM_HEAP_IS_HEAP && vma.prot == READ_WRITE && vma.end == block + length &&
	       vma.start == block;
}

void block_free(void *block)
{
	size_t length = block_length(block);

	if (idle_holds(block)) {
		complain("free(): double free");
		abort();
	}
	if (may_stay_idle(block, length) && block_entry(block) & BLOCK_RECURS && idle_add(block, length)) {
		while ((block = idle_evict(false)))
			destroy(block);
	} else {
		idle_note_free(length);
		destroy(block);
	}
}

static int grow(struct remap *remap)
{
	/* Once it has moved, the C library could get its old address. */
	size_t entry = EXCHANGE(*entry_of(remap->old), 0), *slot;
	int error = remap_run(remap);

	if (error) {
		WRITE_ONCE(*entry_of(remap->old), entry);
		return error;
	}
	slot = entry_of(remap->to);
	if (!slot) {
		complain("realloc(): out of local memory");
		abort();
	}
	WRITE_ONCE(*slot, remap->length | (remap->to == remap->old ? entry & BLOCK_MOVED : BLOCK_MOVED));
	return 0;
}

bool block_resize(void **result, void *block, size_t size)
{
	size_t entry = block_entry(block);
	struct remap remap = {
		.old = block,
		.old_length = block_length(block),
		.length = round_up(size, unit_of(size)),
		.flags = MREMAP_MAYMOVE,
		.fill = fill,
	};
	int error;

	*result = block;
	if (remap.length < remap.old_length) {
		WRITE_ONCE(*entry_of(block), remap.length | (entry & BLOCK_MOVED));
		unmap(remap.old + remap.length, remap.old_length - remap.length, entry);
	}
	if (remap.length <= remap.old_length)
		return true;

	if (!remap_survey(&remap))
		return false;
	error = grow(&remap);
	if (error && block_trim())
		error = grow(&remap);
	*result = error ? NULL : remap.to;
	if (error && error != ENODEV)
		errno = ENOMEM;
	return error != ENODEV;
}

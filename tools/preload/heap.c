// SPDX-License-Identifier: GPL-2.0-only
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "backing.h"
#include "heap.h"
#include "idle.h"
#include "report.h"

/* A node of the tsearch() tree. It caches the bounds, so that tdelete() finds it after a move. */
struct heap_entry {
	char *start;
	char *end;
	struct block block;
};

static void *entries;
static bool has_region;

static struct heap_entry *entry_of(struct block *block)
{
	return (struct heap_entry *)((char *)block - offsetof(struct heap_entry, block));
}

static int compare(const void *left, const void *right)
{
	const struct heap_entry *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct heap_entry *find(const char *address)
{
	struct heap_entry key = { .start = (char *)address, .end = (char *)address + 1 };
	struct heap_entry **found = tfind(&key, &entries, compare);

	return found && !(*found)->block.idle ? *found : NULL;
}

static struct block *block_at(void *address, const char *caller)
{
	struct heap_entry *entry = find(address);

	if (entry && entry->start == address)
		return &entry->block;
	complain("%s(): invalid pointer", caller);
	abort();
}

static void set_bounds(struct heap_entry *entry)
{
	entry->start = block_address(&entry->block);
	entry->end = entry->start + entry->block.size;
}

static void destroy(struct block *block)
{
	struct heap_entry *entry = entry_of(block);

	tdelete(entry, &entries, compare);
	block_destroy(block);
	__libc_free(entry);
}

static bool evict(bool all)
{
	struct block *block;
	bool any = false;

	while ((block = idle_evict(all))) {
		destroy(block);
		any = true;
	}
	return any;
}

/*
 * Returns whether the region is usable, and drops the idle blocks once paging starts.
 * An idle block would then be written out and read back only to be overwritten, which a
 * new block avoids.
 */
static bool check_region(void)
{
	bool usable = backing_check();

	if (!backing_is_quiet())
		evict(true);
	return usable;
}

/* Frees what it can after an allocation failed with @error. Returns whether to retry. */
static bool make_room(int error)
{
	bool evicted = evict(true);

	return ((error == ENOMEM || error == EDQUOT) && report_reclaim()) || evicted;
}

static int open_region(void)
{
	int error;

	if (has_region)
		return check_region() ? 0 : EBADF;
	if (!arena.base)
		arena_place();
	error = backing_create(arena.limit);
	has_region = !error;
	/* No access, as in a sandbox: fall back to local memory, which may well be enough. */
	if (error == EACCES || error == EPERM || error == ENOENT || error == EMFILE ||
	    error == ENFILE)
		process_give_up("cannot open the oncilla device", error);
	return error;
}

static struct block *create(size_t size, size_t alignment)
{
	struct heap_entry *entry = __libc_malloc(sizeof(*entry));
	int error;

	if (!entry)
		return NULL;
	error = block_create(&entry->block, size, alignment);
	if (error && make_room(error))
		error = block_create(&entry->block, size, alignment);
	if (error) {
		report(RUN_REFUSED, error);
		goto err_entry;
	}
	set_bounds(entry);
	if (!tsearch(entry, &entries, compare))
		goto err_block;
	entry->block.recurring = idle_recurs(size);
	return &entry->block;

err_block:
	block_destroy(&entry->block);
err_entry:
	__libc_free(entry);
	return NULL;
}

bool heap_alloc(void **result, size_t size, size_t alignment, bool zero)
{
	struct block *block = NULL, *reused = NULL;

	process_setup();
	if (!heap_wants(size) || alignment > ARENA_ALIGNMENT || !process_lock())
		return false;
	if (!open_region() && size <= arena.limit) {
		size_t length = block_round(size);

		if (alignment < block_unit(size))
			alignment = block_unit(size);
		reused = idle_take(length, alignment);
		block = reused ?: create(length, alignment);
	}
	*result = block ? block_address(block) : NULL;
	process_unlock();

	if (reused && zero)
		memset(*result, 0, size);
	if (block)
		return true;
	if (!heap_wants(size))
		return false;
	errno = ENOMEM;
	return true;
}

void heap_free(void *address)
{
	struct block *block;

	if (!process_lock())
		return;
	block = block_at(address, "free");
	if (block->states) {
		size_t length = block->span->length;

		/* MPI libraries hook munmap() to invalidate their registration caches. */
		process_unlock();
		munmap(address, length);
		process_lock();
	}
	if (check_region() && backing_is_quiet() && idle_can_keep(block)) {
		idle_add(block);
		evict(false);
	} else {
		idle_note_free(block->size);
		destroy(block);
	}
	process_unlock();
}

static int resize(struct block *block, size_t size)
{
	struct heap_entry *entry = entry_of(block);
	int error = block_resize(block, size);

	if (error && error != EMLINK && make_room(error))
		error = block_resize(block, size);
	if (error)
		return error;
	if (block_address(block) == entry->start) {
		set_bounds(entry);
		return 0;
	}
	/* tsearch() should not fail, since it can reuse the node that tdelete() frees. */
	tdelete(entry, &entries, compare);
	set_bounds(entry);
	if (!tsearch(entry, &entries, compare)) {
		complain("realloc(): out of local memory");
		abort();
	}
	return 0;
}

bool heap_resize(void **result, void *address, size_t size)
{
	struct block *block;
	int error = EFBIG;

	if (!process_lock())
		return false;
	block = block_at(address, "realloc");
	if (size <= arena.limit) {
		size = block_round(size);
		if (size == block->size)
			error = 0;
		else
			error = check_region() ? resize(block, size) : EMLINK;
	}
	if (error && error != EMLINK)
		report(RUN_REFUSED, error);
	*result = error ? NULL : block_address(block);
	process_unlock();
	if (error && error != EMLINK)
		errno = ENOMEM;
	return error != EMLINK;
}

size_t heap_size(void *address)
{
	size_t size;

	if (!process_lock()) {
		complain("a child of raw clone() cannot use its parent's large allocations");
		abort();
	}
	size = block_at(address, "malloc_usable_size")->size;
	process_unlock();
	return size;
}

bool heap_trim(void)
{
	bool any;

	if (!process_lock())
		return false;
	any = has_region && backing_check() && evict(true);
	process_unlock();
	return any;
}

enum action { MAKE_LOCAL, PROTECT, CLEAR };

static int each_block(const void *address, size_t length, enum action action, int prot)
{
	const char *at = address, *end;
	int error = 0;

	if (!length || !arena_holds(address) || !process_lock())
		return 0;
	end = at + min_size(length, arena.base + arena.mapped - at);
	at -= (uintptr_t)at % settings.page;
	backing_check();
	while (!error && at < end) {
		struct heap_entry *entry = find(at);
		size_t from, to;

		/* A gap between blocks fails as an unmapped range would. */
		if (!entry) {
			error = ENOMEM;
			break;
		}
		from = at - entry->start;
		to = min_size(round_up(end - entry->start, settings.page), entry->block.size);
		if (action == MAKE_LOCAL)
			error = pages_make_local(&entry->block, from, to);
		else if (action == PROTECT)
			error = pages_protect(&entry->block, from, to, prot);
		else
			error = pages_clear(&entry->block, from, to);
		at = entry->end;
	}
	process_unlock();
	return error;
}

int heap_make_local(const void *address, size_t length)
{
	return each_block(address, length, MAKE_LOCAL, 0);
}

int heap_protect(const void *address, size_t length, int prot)
{
	return each_block(address, length, PROTECT, prot);
}

int heap_clear(const void *address, size_t length)
{
	return each_block(address, length, CLEAR, 0);
}

/* A PAGE_UNCOPIED page still shows the parent's region, so a child must not inherit one. */
static void finish_moves(const void *node, VISIT visit, void *result)
{
	struct heap_entry *entry = *(struct heap_entry *const *)node;
	int *error = result;

	if ((visit == postorder || visit == leaf) && !*error)
		*error = pages_finish_moves(&entry->block);
}

int heap_fork_prepare(const void *stack)
{
	struct heap_entry *entry;
	int error;

	if (!has_region)
		return 0;
	backing_check();
	evict(true);
	if (!entries)
		return 0;
	/* If a coroutine's stack is in a block, the child needs it before it can map anything. */
	entry = find(stack);
	error = entry ? pages_make_local(&entry->block, 0, entry->block.size) : 0;
	twalk_r(entries, finish_moves, &error);
	return error ?: backing_snapshot();
}

void heap_fork_parent(void)
{
	backing_drop_snapshot();
}

bool heap_fork_child(void)
{
	struct span *span = NULL;
	size_t plain = 0;

	if (!entries) {
		/*
		 * With no blocks there is no snapshot. The child creates a region when
		 * it needs one.
		 */
		backing_forget();
		has_region = false;
		while ((span = space_next(NULL)))
			space_give(span->free ? space_next(span) : span);
		WRITE_ONCE(arena.mapped, 0);
		return true;
	}

	backing_enter_snapshot();
	while ((span = space_next(span))) {
		const struct block *block = span->block;

		if (span->free || (block && !block->nr_parts && !block->states))
			continue;
		if (!arena_map(plain, span->start - plain, plain) ||
		    (block && !pages_map_again(block)))
			return false;
		plain = span->start + span->length;
	}
	return arena_map(plain, arena.mapped - plain, plain);
}

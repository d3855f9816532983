// SPDX-License-Identifier: GPL-2.0-only
/* Pages of a block with a nonzero state: those moved to local memory, and mprotect()ed ones. */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backing.h"
#include "block.h"

#define READ_WRITE	(PROT_READ | PROT_WRITE)
/* At most this much is in local memory twice while a range is made local. */
#define COPY_STEP	(2 * MIB)

/* Consecutive pages with the same state and contiguous offsets. */
struct run {
	size_t at;
	size_t length;
	size_t offset;
	unsigned char state;
	char *address;
};

static bool find_run(const struct block *block, size_t at, size_t end, struct run *run)
{
	size_t page = at / settings.page;

	if (at >= end)
		return false;
	run->at = at;
	run->address = block_address(block) + at;
	run->offset = block_offset(block, at, &end);
	run->state = page < block->nr_states ? block->states[page] : 0;
	while (page < block->nr_states && page * settings.page < end &&
	       block->states[page] == run->state)
		page++;
	if (page < block->nr_states || run->state)
		end = min_size(end, page * settings.page);
	run->length = end - at;
	return true;
}

#define for_each_run(run, block, from, end) \
	for (size_t at_ = (from); find_run(block, at_, end, &(run)); at_ += (run).length)

static bool grow_states(struct block *block, size_t end)
{
	size_t count = end / settings.page;
	unsigned char *states;

	if (count <= block->nr_states)
		return true;
	states = __libc_realloc(block->states, count);
	if (!states)
		return false;
	memset(states + block->nr_states, 0, count - block->nr_states);
	block->states = states;
	block->nr_states = count;
	return true;
}

static void set_state(struct block *block, const struct run *run, unsigned char state)
{
	memset(block->states + run->at / settings.page, state, run->length / settings.page);
}

static int prot_of(const struct run *run)
{
	return (run->state & PAGE_PROT) ^ READ_WRITE;
}

static int protect(const struct run *run, int prot)
{
	return syscall(SYS_mprotect, run->address, run->length, prot) ? errno : 0;
}

/*
 * Replaces the shared mapping with a private one of the same offsets. That is one step,
 * so unlike a copy it loses no store of another thread. Dirtying the pages then makes
 * them anonymous, which every kernel can pin and fork() copies.
 */
static int make_local(struct block *block, const struct run *run)
{
	unsigned char local = PAGE_LOCAL | (run->state & PAGE_PROT);
	int error = 0;

	if (run->state & PAGE_UNCOPIED)
		error = protect(run, READ_WRITE);
	else if (!arena_map_private(block->span->start + run->at, run->length, run->offset))
		error = errno;
	if (error)
		return error;

	set_state(block, run, local | PAGE_UNCOPIED);
	for (size_t done = 0; done < run->length; done += COPY_STEP) {
		struct run step = { .at = run->at + done, .length = min_size(COPY_STEP, run->length - done) };

		if (syscall(SYS_madvise, run->address + done, step.length, MADV_POPULATE_WRITE)) {
			error = errno;
			break;
		}
		set_state(block, &step, local);
		backing_release(run->offset + done, step.length);
	}
	return (run->state & PAGE_PROT ? protect(run, prot_of(run)) : 0) ?: error;
}

int pages_make_local(struct block *block, size_t at, size_t end)
{
	int error = grow_states(block, end) ? 0 : ENOMEM;
	struct run run;

	for_each_run(run, block, at, end)
		if (!error && (run.state & (PAGE_LOCAL | PAGE_UNCOPIED)) != PAGE_LOCAL)
			error = make_local(block, &run);
	return error;
}

int pages_finish_moves(struct block *block)
{
	struct run run;
	int error = 0;

	for_each_run(run, block, 0, min_size(block->nr_states * settings.page, block->span->length))
		if (!error && run.state & PAGE_UNCOPIED)
			error = make_local(block, &run);
	return error;
}

int pages_protect(struct block *block, size_t at, size_t end, int prot)
{
	struct run run;

	if (!grow_states(block, end))
		return ENOMEM;
	for_each_run(run, block, at, end) {
		int error = protect(&run, prot);

		if (error)
			return error;
		set_state(block, &run, (run.state & ~PAGE_PROT) | ((prot ^ READ_WRITE) & PAGE_PROT));
	}
	return 0;
}

/* Zeroes the pages in place, since an RDMA card may have them pinned. */
static int clear_local(const struct run *run)
{
	int error = protect(run, READ_WRITE);

	if (error)
		return error;
	memset(run->address, 0, run->length);
	return protect(run, prot_of(run));
}

int pages_clear(struct block *block, size_t at, size_t end)
{
	struct run run;

	for_each_run(run, block, at, end) {
		int error = run.state & PAGE_LOCAL ? clear_local(&run) :
			    backing_clear(run.offset, run.length);

		if (error)
			return error;
	}
	return 0;
}

bool pages_map_again(const struct block *block)
{
	struct run run;

	for_each_run(run, block, 0, block->span->length) {
		if (run.state & PAGE_LOCAL)
			continue;
		if (!arena_map(block->span->start + run.at, run.length, run.offset) ||
		    (run.state && protect(&run, prot_of(&run))))
			return false;
	}
	return true;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "block.h"
#include "idle.h"

/* The same as glibc's largest mmap threshold and largest trim threshold. */
#define MAX_LENGTH	(32 * MIB)
#define MAX_BYTES	(64 * MIB)
#define SLOTS		16

/* Each changes in one step, so a child of fork() finds them in order. */
static void *slots[SLOTS];
static size_t freed_lengths[SLOTS];
static size_t bytes, frees, hand;

static bool fits(size_t length, size_t room)
{
	return length <= room && room - length <= length / 4;
}

void idle_note_free(size_t length)
{
	WRITE_ONCE(freed_lengths[ADD_FETCH(frees, 1) % SLOTS], length);
}

bool idle_recurs(size_t length)
{
	for (size_t i = 0; i < SLOTS; i++)
		if (fits(length, READ_ONCE(freed_lengths[i])) && EXCHANGE(freed_lengths[i], 0))
			return true;
	return false;
}

static bool replace(size_t slot, void *old, void *block)
{
	return __atomic_compare_exchange_n(&slots[slot], &old, block, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_ACQUIRE);
}

bool idle_add(void *block, size_t length)
{
	if (length > MAX_LENGTH)
		return false;
	ADD_FETCH(bytes, length);
	for (size_t i = 0; i < SLOTS; i++)
		if (replace(i, NULL, block))
			return true;
	ADD_FETCH(bytes, -length);
	return false;
}

bool idle_holds(const void *block)
{
	for (size_t i = 0; i < SLOTS; i++)
		if (READ_ONCE(slots[i]) == block)
			return true;
	return false;
}

static bool take(size_t slot, void *block)
{
	if (!block || !replace(slot, block, NULL))
		return false;
	ADD_FETCH(bytes, -block_length(block));
	return true;
}

void *idle_take(size_t length, size_t alignment)
{
	for (size_t i = 0; i < SLOTS; i++) {
		void *block = READ_ONCE(slots[i]);

		if (!fits(length, block_length(block)) || (uintptr_t)block % alignment || !take(i, block))
			continue;
		/* Another block may have come to its address and its slot meanwhile. */
		if (fits(length, block_length(block)))
			return block;
		block_free(block);
	}
	return NULL;
}

void *idle_evict(bool all)
{
	/* One slot stays free for the next block. */
	for (size_t i = 0; i < SLOTS && (all || READ_ONCE(bytes) > MAX_BYTES || !idle_holds(NULL)); i++) {
		size_t slot = ADD_FETCH(hand, 1) % SLOTS;
		void *block = READ_ONCE(slots[slot]);

		if (take(slot, block))
			return block;
	}
	return NULL;
}

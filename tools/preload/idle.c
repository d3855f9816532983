// SPDX-License-Identifier: GPL-2.0-only
#include "idle.h"

/* The same as glibc's largest mmap threshold and largest trim threshold. */
#define MAX_SIZE	(32 * MIB)
#define MAX_BYTES	(64 * MIB)
#define MAX_BLOCKS	16

static struct block *blocks[MAX_BLOCKS + 1];	/* the oldest first */
static size_t count, bytes;
static size_t freed_sizes[MAX_BLOCKS], frees;

static bool fits(size_t size, size_t room)
{
	return size <= room && room - size <= size / 4;
}

void idle_note_free(size_t size)
{
	freed_sizes[frees++ % ARRAY_SIZE(freed_sizes)] = size;
}

bool idle_recurs(size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(freed_sizes); i++) {
		if (fits(size, freed_sizes[i])) {
			freed_sizes[i] = 0;
			return true;
		}
	}
	return false;
}

bool idle_can_keep(const struct block *block)
{
	return block->recurring && block->size <= MAX_SIZE && !block->nr_parts && !block->states;
}

void idle_add(struct block *block)
{
	block->idle = true;
	blocks[count++] = block;
	bytes += block->size;
}

static struct block *take(size_t index)
{
	struct block *block = blocks[index];

	for (count--; index < count; index++)
		blocks[index] = blocks[index + 1];
	bytes -= block->size;
	block->idle = false;
	return block;
}

struct block *idle_take(size_t size, size_t alignment)
{
	for (size_t i = count; i--;)
		if (fits(size, blocks[i]->size) && !(blocks[i]->span->start % alignment))
			return take(i);
	return NULL;
}

struct block *idle_evict(bool all)
{
	return count && (all || count > MAX_BLOCKS || bytes > MAX_BYTES) ? take(0) : NULL;
}

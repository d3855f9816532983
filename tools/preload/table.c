// SPDX-License-Identifier: GPL-2.0-only
#include "next.h"
#include "table.h"

#define LEVEL_SIZE	(TABLE_SLOTS * sizeof(size_t))

static void *level_at(void **link)
{
	void *level = READ_ONCE(*link), *fresh;

	if (level)
		return level;
	fresh = raw_map(NULL, LEVEL_SIZE, PROT_READ | PROT_WRITE, MAP_NORESERVE);
	if (!fresh)
		return NULL;
	/* Few of its pages are ever used. */
	RAW(madvise, fresh, LEVEL_SIZE, MADV_NOHUGEPAGE);
	if (__atomic_compare_exchange_n(link, &level, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return fresh;
	RAW(munmap, fresh, LEVEL_SIZE);
	return level;
}

size_t *table_slot(struct table *table, size_t key)
{
	void **leaves = level_at((void **)&table->leaves);
	size_t *leaf = leaves ? level_at(&leaves[key / TABLE_SLOTS % TABLE_SLOTS]) : NULL;

	return leaf ? &leaf[key % TABLE_SLOTS] : NULL;
}

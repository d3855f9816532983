/* SPDX-License-Identifier: GPL-2.0-only */
/* A sparse array of numbers that start as 0. It needs no lock, and never shrinks. */
#ifndef PRELOAD_TABLE_H
#define PRELOAD_TABLE_H

#include "process.h"

/* Two levels hold a number for each 4 KiB of the address space. */
#define TABLE_BITS	18
#define TABLE_SLOTS	((size_t)1 << TABLE_BITS)

struct table {
	size_t **leaves;
};

static inline size_t table_get(const struct table *table, size_t key)
{
	size_t **leaves = READ_ONCE(table->leaves);
	size_t *leaf = leaves ? READ_ONCE(leaves[key / TABLE_SLOTS % TABLE_SLOTS]) : NULL;

	return leaf ? READ_ONCE(leaf[key % TABLE_SLOTS]) : 0;
}

/* Returns NULL without local memory. */
size_t *table_slot(struct table *table, size_t key);

#endif

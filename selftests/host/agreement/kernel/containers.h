/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists, hash tables, bitmaps and xarrays. */
#ifndef AGREEMENT_KERNEL_CONTAINERS_H
#define AGREEMENT_KERNEL_CONTAINERS_H

#include "base.h"

struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

struct llist_head {};

void INIT_LIST_HEAD(struct list_head *list);
void list_add(struct list_head *entry, struct list_head *after);
void list_del_init(struct list_head *entry);
void list_move(struct list_head *entry, struct list_head *after);
void list_move_tail(struct list_head *entry, struct list_head *list);
void list_splice_init(struct list_head *from, struct list_head *to);

#define LIST_HEAD(name)			struct list_head name = { &(name), &(name) }
#define list_add_tail(entry, list)	list_add(entry, (list)->prev)
#define list_del			list_del_init
#define list_splice			list_splice_init
#define list_empty(list)		((list)->next == (list))
#define list_is_last(entry, list)	((entry)->next == (list))
#define list_next_entry(at, member)	container_of((at)->member.next, typeof(*(at)), member)
#define list_safe_reset_next(at, following, member) ((following) = list_next_entry(at, member))

#define list_first_entry(list, type, member)	container_of((list)->next, type, member)
#define list_first_entry_or_null(list, type, member) \
	(list_empty(list) ? NULL : container_of((list)->next, type, member))

#define list_for_each_entry(at, list, member)				\
	for ((at) = container_of((list)->next, typeof(*(at)), member);	\
	     &(at)->member != (list); (at) = list_next_entry(at, member))

#define list_for_each_entry_safe(at, following, list, member)				\
	for ((at) = container_of((list)->next, typeof(*(at)), member);			\
	     &(at)->member != (list) && list_safe_reset_next(at, following, member);	\
	     (at) = (following))

/* One bucket, so that no order depends on an address. */
#define hlist_node					list_head
#define DEFINE_HASHTABLE(name, bits)			LIST_HEAD(name)
#define hash_add(table, entry, key)			((void)(key), list_add(entry, &(table)))
#define hash_del					list_del
#define hash_for_each_possible(table, at, member, key)	list_for_each_entry(at, &(table), member)

#define BITS_PER_LONG			(sizeof(long) * CHAR_BIT)
#define BITS_TO_LONGS(bits)		DIV_ROUND_UP(bits, BITS_PER_LONG)
#define DECLARE_BITMAP(name, bits)	unsigned long name[BITS_TO_LONGS(bits)]
#define bitmap_fill(map, bits)		memset(map, 0xff, BITS_TO_LONGS(bits) * sizeof(long))
#define __set_bit(bit, map)		((map)[(bit) / BITS_PER_LONG] |= BIT((bit) % BITS_PER_LONG))
#define test_bit(bit, map)		((map)[(bit) / BITS_PER_LONG] >> (bit) % BITS_PER_LONG & 1)

#define for_each_set_bit(bit, map, bits)		\
	for ((bit) = 0; (bit) < (bits); (bit)++)	\
		if (!test_bit(bit, map)) {} else

/* A list in the order of the indices. */
struct xarray {
	struct xa_slot *first;
};

void *xa_load(const struct xarray *array, unsigned long index);
void *xa_find(const struct xarray *array, unsigned long *index, unsigned long last, int filter);
void *xa_store(struct xarray *array, unsigned long index, void *entry, gfp_t gfp);
int xa_insert(struct xarray *array, unsigned long index, void *entry, gfp_t gfp);
void *xa_erase(struct xarray *array, unsigned long index);
void xa_destroy(struct xarray *array);

#define XA_PRESENT		0
#define DEFINE_XARRAY(name)	struct xarray name
#define xa_init(array)		((array)->first = NULL)
#define xa_empty(array)		(!(array)->first)
#define xa_err(entry)		((void)(entry), 0)
#define xa_mk_value(value)	((void *)((unsigned long)(value) << 1 | 1))
#define xa_to_value(entry)	((unsigned long)(entry) >> 1)
#define xa_is_value(entry)	((unsigned long)(entry) & 1)

#define xa_for_each_range(array, index, entry, first, last) \
	for ((index) = (first); ((entry) = xa_find(array, &(index), last, XA_PRESENT)); (index)++)
#define xa_for_each_start(array, index, entry, first) \
	xa_for_each_range(array, index, entry, first, ULONG_MAX)
#define xa_for_each(array, index, entry)	xa_for_each_start(array, index, entry, 0)

#endif

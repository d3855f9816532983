// SPDX-License-Identifier: GPL-2.0-only
#include "containers.h"

struct xa_slot {
	struct xa_slot *next;
	unsigned long index;
	void *entry;
};

void INIT_LIST_HEAD(struct list_head *list)
{
	*list = (struct list_head){ list, list };
}

void list_add(struct list_head *entry, struct list_head *after)
{
	*entry = (struct list_head){ .next = after->next, .prev = after };
	entry->next->prev = entry;
	after->next = entry;
}

void list_del_init(struct list_head *entry)
{
	entry->prev->next = entry->next;
	entry->next->prev = entry->prev;
	INIT_LIST_HEAD(entry);
}

void list_move(struct list_head *entry, struct list_head *after)
{
	list_del(entry);
	list_add(entry, after);
}

void list_move_tail(struct list_head *entry, struct list_head *list)
{
	list_del(entry);
	list_add_tail(entry, list);
}

void list_splice_init(struct list_head *from, struct list_head *to)
{
	while (!list_empty(from))
		list_move(from->prev, to);
}

void *xa_find(const struct xarray *array, unsigned long *index, unsigned long last, int filter)
{
	for (struct xa_slot *slot = array->first; slot && slot->index <= last; slot = slot->next) {
		if (slot->index >= *index) {
			*index = slot->index;
			return slot->entry;
		}
	}
	return NULL;
}

void *xa_load(const struct xarray *array, unsigned long index)
{
	return xa_find(array, &index, index, XA_PRESENT);
}

/* Returns the link to the first slot at or after @index. */
static struct xa_slot **xa_seek(struct xarray *array, unsigned long index)
{
	struct xa_slot **link = &array->first;

	while (*link && (*link)->index < index)
		link = &(*link)->next;
	return link;
}

void *xa_erase(struct xarray *array, unsigned long index)
{
	struct xa_slot **link = xa_seek(array, index), *slot = *link;
	void *entry;

	if (!slot || slot->index != index)
		return NULL;
	entry = slot->entry;
	*link = slot->next;
	kfree(slot);
	return entry;
}

void *xa_store(struct xarray *array, unsigned long index, void *entry, gfp_t gfp)
{
	void *old = xa_erase(array, index);
	struct xa_slot **link = xa_seek(array, index), *slot = kmalloc(sizeof(*slot), gfp);

	*slot = (struct xa_slot){ *link, index, entry };
	*link = slot;
	return old;
}

int xa_insert(struct xarray *array, unsigned long index, void *entry, gfp_t gfp)
{
	if (xa_load(array, index))
		return -EBUSY;
	xa_store(array, index, entry, gfp);
	return 0;
}

void xa_destroy(struct xarray *array)
{
	while (array->first)
		xa_erase(array, array->first->index);
}

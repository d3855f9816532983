// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bsearch.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "cluster/node_list.h"

struct roster {
	unsigned int ranks;
	unsigned int total;
	u32 self;
	struct ocm_node **by_rank;	/* holds the references */
	struct ocm_node **by_addr;
};

static DEFINE_SPINLOCK(roster_lock);
static struct roster roster;
static unsigned int version = 1;

static int compare_key(const void *addr, const void *entry)
{
	return ocm_addr_cmp(addr, &(*(struct ocm_node *const *)entry)->addr);
}

static int compare_nodes(const void *a, const void *b)
{
	return compare_key(&(*(struct ocm_node *const *)a)->addr, b);
}

static void index_by_addr(struct roster *list)
{
	memcpy(list->by_addr, list->by_rank, list->total * sizeof(*list->by_addr));
	sort(list->by_addr, list->total, sizeof(*list->by_addr), compare_nodes, NULL);
}

static struct ocm_node *lookup(const struct roster *list, const union ocm_addr *addr)
{
	struct ocm_node **found;

	found = bsearch(addr, list->by_addr, list->total, sizeof(*found), compare_key);
	return found ? *found : NULL;
}

static void release(struct roster *list)
{
	unsigned int i;

	for (i = 0; i < list->total; i++)
		ocm_node_put(list->by_rank[i]);
	kvfree(list->by_rank);
}

/* Everything that can fail. It changes no node. */
static int prepare(struct roster *new, const struct ocm_node_spec *specs, char **labels)
{
	unsigned int room = new->ranks + roster.total, i;

	new->by_rank = kvcalloc(2 * room, sizeof(*new->by_rank), GFP_KERNEL);
	if (!new->by_rank)
		return -ENOMEM;
	new->by_addr = new->by_rank + room;

	for (i = 0; i < new->ranks; i++) {
		struct ocm_node *node;

		labels[i] = kasprintf(GFP_KERNEL, "%s%c%s", specs[i].name, 0, specs[i].domain);
		if (!labels[i])
			return -ENOMEM;
		node = ocm_node_list_find(&specs[i].addr) ?: ocm_node_create(&specs[i].addr);
		if (!node)
			return -ENOMEM;
		new->by_rank[new->total++] = node;
		cond_resched();
	}

	index_by_addr(new);
	for (i = 1; i < new->total; i++)
		if (!compare_nodes(&new->by_addr[i - 1], &new->by_addr[i]))
			return -EEXIST;
	return 0;
}

static void keep_lenders(struct roster *new)
{
	unsigned int total = new->total, i;

	for (i = 0; i < roster.total; i++) {
		struct ocm_node *node = roster.by_rank[i];

		if (!lookup(new, &node->addr) && ocm_node_retire(node))
			new->by_rank[total++] = ocm_node_get(node);
	}
	new->total = total;
	index_by_addr(new);
}

static void replace(struct roster *new)
{
	struct roster old = roster;
	unsigned int i;

	spin_lock(&roster_lock);
	roster = *new;
	WRITE_ONCE(version, version + 1 ?: 1);
	spin_unlock(&roster_lock);

	for (i = new->ranks; i < new->total; i++)
		ocm_node_notify(new->by_rank[i], OCM_NODE_LOANS_CHANGED);
	for (i = 0; i < old.total; i++)
		if (!lookup(new, &old.by_rank[i]->addr))
			ocm_node_close(old.by_rank[i]);
	for (i = 0; i < old.total; i++)
		if (!lookup(new, &old.by_rank[i]->addr))
			ocm_node_wait_closed(old.by_rank[i]);
	release(&old);
}

int ocm_node_list_set(const struct ocm_node_spec *specs, unsigned int count, u32 self)
{
	struct roster new = { .ranks = count, .self = self };
	unsigned int i;
	char **labels;
	int err;

	if (!count) {
		replace(&new);
		return 0;
	}

	labels = kvcalloc(count, sizeof(*labels), GFP_KERNEL);
	if (!labels)
		return -ENOMEM;
	err = prepare(&new, specs, labels);
	if (err) {
		for (i = 0; i < count; i++)
			kfree(labels[i]);
		release(&new);
	} else {
		for (i = 0; i < count; i++)
			ocm_node_enlist(new.by_rank[i], i, labels[i]);
		keep_lenders(&new);
		replace(&new);
	}
	kvfree(labels);
	return err;
}

unsigned int ocm_node_list_size(u32 *self)
{
	unsigned int ranks;

	spin_lock(&roster_lock);
	ranks = roster.ranks;
	if (self)
		*self = roster.self;
	spin_unlock(&roster_lock);
	return ranks;
}

unsigned int ocm_node_list_version(void)
{
	return READ_ONCE(version);
}

struct ocm_node *ocm_node_list_at(unsigned int index)
{
	struct ocm_node *node = NULL;

	spin_lock(&roster_lock);
	if (index < roster.total)
		node = ocm_node_get(roster.by_rank[index]);
	spin_unlock(&roster_lock);
	return node;
}

struct ocm_node *ocm_node_list_find(const union ocm_addr *addr)
{
	struct ocm_node *node;

	spin_lock(&roster_lock);
	node = lookup(&roster, addr);
	if (node)
		ocm_node_get(node);
	spin_unlock(&roster_lock);
	return node;
}

u64 ocm_node_list_borrowed(void)
{
	unsigned int i;
	u64 bytes = 0;

	spin_lock(&roster_lock);
	for (i = 0; i < roster.total; i++)
		bytes += READ_ONCE(roster.by_rank[i]->borrowed);
	spin_unlock(&roster_lock);
	return bytes;
}

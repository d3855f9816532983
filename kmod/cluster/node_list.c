// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bsearch.h>
#include <linux/jhash.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "cluster/node_list.h"

struct node_list {
	unsigned int ranks;
	unsigned int total;		/* with the removed nodes that hold loans */
	u32 self;
	u32 hash;
	struct ocm_node **by_rank;	/* holds the references */
	struct ocm_node **by_addr;
};

static DEFINE_SPINLOCK(node_list_lock);
static struct node_list node_list;
static unsigned int node_list_version = 1;

static int node_compare_addr(const void *addr, const void *entry)
{
	return ocm_addr_cmp(addr, &(*(struct ocm_node *const *)entry)->addr);
}

static int node_compare(const void *a, const void *b)
{
	return node_compare_addr(&(*(struct ocm_node *const *)a)->addr, b);
}

static void node_list_sort(struct node_list *list)
{
	memcpy(list->by_addr, list->by_rank, list->total * sizeof(*list->by_addr));
	sort(list->by_addr, list->total, sizeof(*list->by_addr), node_compare, NULL);
}

static struct ocm_node *node_list_lookup(const struct node_list *list, const union ocm_addr *addr)
{
	struct ocm_node **found;

	found = bsearch(addr, list->by_addr, list->total, sizeof(*found), node_compare_addr);
	return found ? *found : NULL;
}

static void node_list_release(struct node_list *list)
{
	unsigned int i;

	for (i = 0; i < list->total; i++)
		ocm_node_put(list->by_rank[i]);
	kvfree(list->by_rank);
}

/* Leaves out the name: nodes that call a machine differently still agree. */
static u32 node_spec_hash(const struct ocm_node_spec *spec, u32 seed)
{
	struct in6_addr ip = ocm_addr_ip(&spec->addr);

	seed = jhash(&ip, sizeof(ip), seed);
	return jhash(spec->domain, strlen(spec->domain), seed + ocm_addr_port(&spec->addr));
}

/* Does everything that can fail, and changes no node. */
static int node_list_prepare(struct node_list *new, const struct ocm_node_spec *specs, char **names)
{
	unsigned int room = new->ranks + node_list.total, i;

	new->by_rank = kvcalloc(2 * room, sizeof(*new->by_rank), GFP_KERNEL);
	if (!new->by_rank)
		return -ENOMEM;
	new->by_addr = new->by_rank + room;

	for (i = 0; i < new->ranks; i++) {
		struct ocm_node *node;

		names[i] = kasprintf(GFP_KERNEL, "%s%c%s", specs[i].name, 0, specs[i].domain);
		if (!names[i])
			return -ENOMEM;
		node = ocm_node_list_find(&specs[i].addr) ?: ocm_node_create(&specs[i].addr);
		if (!node)
			return -ENOMEM;
		new->by_rank[new->total++] = node;
		new->hash = node_spec_hash(&specs[i], new->hash);
		cond_resched();
	}

	node_list_sort(new);
	for (i = 1; i < new->total; i++)
		if (!node_compare(&new->by_addr[i - 1], &new->by_addr[i]))
			return -EEXIST;
	return 0;
}

static void node_list_keep_lenders(struct node_list *new)
{
	unsigned int total = new->total, i;

	for (i = 0; i < node_list.total; i++) {
		struct ocm_node *node = node_list.by_rank[i];

		if (!node_list_lookup(new, &node->addr) && ocm_node_clear_rank(node))
			new->by_rank[total++] = ocm_node_get(node);
	}
	new->total = total;
	node_list_sort(new);
}

static void node_list_replace(struct node_list *new)
{
	struct node_list old = node_list;
	unsigned int i;

	spin_lock(&node_list_lock);
	node_list = *new;
	WRITE_ONCE(node_list_version, node_list_version + 1 ?: 1);
	spin_unlock(&node_list_lock);

	for (i = new->ranks; i < new->total; i++)
		ocm_node_notify(new->by_rank[i], OCM_NODE_LOANS_CHANGED);
	for (i = 0; i < old.total; i++)
		if (!node_list_lookup(new, &old.by_rank[i]->addr))
			ocm_node_close(old.by_rank[i]);
	for (i = 0; i < old.total; i++)
		if (!node_list_lookup(new, &old.by_rank[i]->addr))
			ocm_node_wait_closed(old.by_rank[i]);
	node_list_release(&old);
}

int ocm_node_list_set(const struct ocm_node_spec *specs, unsigned int count, u32 self)
{
	struct node_list new = { .ranks = count, .self = self };
	unsigned int i;
	char **names;
	int err;

	if (!count) {
		node_list_replace(&new);
		return 0;
	}

	names = kvcalloc(count, sizeof(*names), GFP_KERNEL);
	if (!names)
		return -ENOMEM;
	err = node_list_prepare(&new, specs, names);
	if (err) {
		for (i = 0; i < count; i++)
			kfree(names[i]);
		node_list_release(&new);
	} else {
		for (i = 0; i < count; i++)
			ocm_node_set_rank(new.by_rank[i], i, names[i]);
		node_list_keep_lenders(&new);
		node_list_replace(&new);
	}
	kvfree(names);
	return err;
}

unsigned int ocm_node_list_size(u32 *self)
{
	unsigned int ranks;

	spin_lock(&node_list_lock);
	ranks = node_list.ranks;
	if (self)
		*self = node_list.self;
	spin_unlock(&node_list_lock);
	return ranks;
}

unsigned int ocm_node_list_version(void)
{
	return READ_ONCE(node_list_version);
}

u32 ocm_node_list_hash(void)
{
	u32 hash;

	spin_lock(&node_list_lock);
	hash = node_list.hash;
	spin_unlock(&node_list_lock);
	return hash;
}

struct ocm_node *ocm_node_list_at(unsigned int index)
{
	struct ocm_node *node = NULL;

	spin_lock(&node_list_lock);
	if (index < node_list.total)
		node = ocm_node_get(node_list.by_rank[index]);
	spin_unlock(&node_list_lock);
	return node;
}

struct ocm_node *ocm_node_list_find(const union ocm_addr *addr)
{
	struct ocm_node *node;

	spin_lock(&node_list_lock);
	node = node_list_lookup(&node_list, addr);
	if (node)
		ocm_node_get(node);
	spin_unlock(&node_list_lock);
	return node;
}

u64 ocm_node_list_borrowed(void)
{
	unsigned int i;
	u64 bytes = 0;

	spin_lock(&node_list_lock);
	for (i = 0; i < node_list.total; i++)
		bytes += READ_ONCE(node_list.by_rank[i]->borrowed);
	spin_unlock(&node_list_lock);
	return bytes;
}

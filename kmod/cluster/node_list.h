/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The node list, as the nodefile gives it. A node's rank is its index. After the last rank come
 * nodes that were removed from the file while they held loans. Lookups return a reference, or NULL.
 */
#ifndef OCM_CLUSTER_NODE_LIST_H
#define OCM_CLUSTER_NODE_LIST_H

#include "cluster/node.h"

struct ocm_node_spec {
	union ocm_addr addr;
	const char *name;
	const char *domain;		/* failure domain, or "" */
};

/*
 * All or nothing; one caller at a time. -EEXIST if two have one address.
 * Emptying the list cannot fail, and closes every node.
 */
int ocm_node_list_set(const struct ocm_node_spec *specs, unsigned int count, u32 self);

/* Returns the number of ranks, and in @self, unless NULL, this node's rank. */
unsigned int ocm_node_list_size(u32 *self);

/* Changes with the list. Never 0. */
unsigned int ocm_node_list_version(void);

/* Equal on nodes that list the same addresses, ports and domains in the same order. */
u32 ocm_node_list_hash(void);

struct ocm_node *ocm_node_list_at(unsigned int index);
struct ocm_node *ocm_node_list_find(const union ocm_addr *addr);

/* The bytes borrowed from all nodes. */
u64 ocm_node_list_borrowed(void);

#endif

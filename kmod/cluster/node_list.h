/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The list of nodes. After the ranks come nodes that were removed while they
 * held our memory. Lookups return a reference, or NULL.
 */
#ifndef OCM_CLUSTER_NODE_LIST_H
#define OCM_CLUSTER_NODE_LIST_H

#include "cluster/node.h"

struct ocm_node_spec {
	union ocm_addr addr;
	const char *name;
	const char *domain;		/* "" for none */
};

/*
 * All or nothing; one caller at a time. -EEXIST if two have one address.
 * Emptying the list cannot fail, and closes every node.
 */
int ocm_node_list_set(const struct ocm_node_spec *specs, unsigned int count, u32 self);

/* The number of ranks, and in @self ours. */
unsigned int ocm_node_list_size(u32 *self);

/* Changes with the list. Never 0. */
unsigned int ocm_node_list_version(void);

struct ocm_node *ocm_node_list_at(unsigned int index);
struct ocm_node *ocm_node_list_find(const union ocm_addr *addr);

/* What all nodes hold for us. */
u64 ocm_node_list_borrowed(void);

#endif

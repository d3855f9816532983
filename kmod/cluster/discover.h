/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses the nodes to connect to. Waits are killable, and last only as long as the probes. */
#ifndef OCM_CLUSTER_DISCOVER_H
#define OCM_CLUSTER_DISCOVER_H

#include "cluster/node.h"

/* Before placement: if few links are up, tries for more. Waits only if it starts a scan. */
void ocm_discover_some(void);

/*
 * After placement has failed: looks for more memory. @round counts the caller's calls, from 0.
 * Returns false once there is nowhere left to look.
 */
bool ocm_discover_more(unsigned int round);

/* Connects to @node if need be. Returns an error as for OCM_IOC_CREATE. */
int ocm_discover_node(struct ocm_node *node);

/* Why there is no donor, as an error for OCM_IOC_CREATE. */
int ocm_discover_error(void);

/* Probes every node, in the background. */
void ocm_discover_all(void);

/* The node at @addr has just connected to this one, so it is alive. */
void ocm_discover_saw_peer(const union ocm_addr *addr);

/* Waits until @node, or each node that is up, has taken back what was freed; gets a new offer. */
void ocm_node_refresh(struct ocm_node *node);
void ocm_discover_refresh(void);

/* Whether placement may choose @node. It chooses this node itself only if no other is listed. */
bool ocm_node_may_lend(const struct ocm_node *node);

void ocm_discover_init(void);
/* After the node list was emptied. */
void ocm_discover_exit(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* Which nodes to connect to. The waits here are killable, and end with the attempts. */
#ifndef OCM_CLUSTER_DISCOVER_H
#define OCM_CLUSTER_DISCOVER_H

#include "cluster/node.h"

/* Before placing: if few links are up, tries for more. Waits only the first time. */
void ocm_discover_some(void);

/*
 * When placing has failed: looks further. @round counts the caller's calls.
 * Returns false once there is nowhere left to look.
 */
bool ocm_discover_more(unsigned int round);

/* Connects to @node if need be. Returns an error as for OCM_IOC_CREATE. */
int ocm_discover_node(struct ocm_node *node);

/* Why there is no donor, as an error for OCM_IOC_CREATE. */
int ocm_discover_error(void);

/* Probes every node, in the background. */
void ocm_discover_all(void);

/* The node at @addr has just proved to be alive. */
void ocm_discover_greeted(const union ocm_addr *addr);

/* ocm_node_refresh() for every node that is up. */
void ocm_discover_refresh(void);

/* This node lends to itself unasked only when it is alone. */
bool ocm_node_may_lend(const struct ocm_node *node);

void ocm_discover_init(void);
/* After the roster was emptied. */
void ocm_discover_exit(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* Joining and leaving the cluster. One caller at a time, except where it says otherwise. */
#ifndef OCM_CLUSTER_CLUSTER_H
#define OCM_CLUSTER_CLUSTER_H

#include "cluster/auth.h"
#include "cluster/config.h"
#include "cluster/node_list.h"
#include "cluster/session.h"
#include "fabric/listener.h"

/*
 * Starts to listen or, if already up, only replaces the node list. -EBUSY if that would change this
 * node's address; else errors from ocm_node_list_set() and the listener, with nothing changed.
 */
int ocm_cluster_up(const struct ocm_node_spec *specs, unsigned int count, u32 self);

/* Every loan is lost, and every session ends. */
void ocm_cluster_down(void);

/* Needs no serialisation. */
static inline bool ocm_cluster_is_up(void)
{
	return ocm_node_list_size(NULL);
}

bool ocm_cluster_port(struct ocm_port_info *info);

void ocm_settings_apply(const struct ocm_settings *settings);
extern const struct ocm_settings ocm_default_settings;

int ocm_cluster_init(const struct ocm_donor_ops *donor);
void ocm_cluster_exit(void);

#endif

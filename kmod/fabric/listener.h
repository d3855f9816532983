/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_FABRIC_LISTENER_H
#define OCM_FABRIC_LISTENER_H

#include "fabric/conn.h"

struct ocm_listener;

struct ocm_port_info {
	char device[IB_DEVICE_NAME_MAX];
	u32 port;
	u32 mtu;
	int numa_node;
	u64 key_room;			/* as ocm_device_key_room() */
};

/*
 * Listens on @addr until destroyed, and resumes when a removed device or address comes back.
 * @incoming may sleep; it returns whether it passed the request to ocm_conn_adopt().
 */
struct ocm_listener *ocm_listener_create(const union ocm_addr *addr,
					 bool (*incoming)(const struct ocm_incoming *incoming));

/* Waits for any running call of @incoming. */
void ocm_listener_destroy(struct ocm_listener *listener);

/* Returns false while there is no device. */
bool ocm_listener_port(struct ocm_listener *listener, struct ocm_port_info *info);

#endif

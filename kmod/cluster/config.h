/* SPDX-License-Identifier: GPL-2.0-only */
/* The administrator's settings, and the times, in jiffies, that follow from them. */
#ifndef OCM_CLUSTER_CONFIG_H
#define OCM_CLUSTER_CONFIG_H

#include <linux/jiffies.h>

#include "fabric/conn.h"

/* Each can change at any time, so each is read alone, with READ_ONCE(). */
struct ocm_settings {
	u32 timeout_ms;			/* an access waits this long for a silent donor */
	u32 lease_ms;			/* loans outlast silence for this long, on both ends */
	u32 suspicion_ms;		/* a link fails after this much silence */
	u32 copies;			/* the default number of replicas */
	u8 tos;				/* IP type of service */
	u8 ack_timeout;			/* as in &struct ocm_conn_options */
	bool confirm_writes;		/* with a read, also where the transport needs none */
	bool encrypt;			/* every new private region and swap device */
};

extern struct ocm_settings ocm_settings;

/* Where this node listens. Changes only while it has no links and no sessions. */
extern union ocm_addr ocm_self;

/* The NUMA node of this node's RDMA device, or NUMA_NO_NODE. Only a hint, read with READ_ONCE(). */
extern int ocm_card_node;

/* The longest operation that suits that device: a power of two, and likewise only a hint. */
extern u32 ocm_card_op_bytes;

static inline struct ocm_conn_options ocm_conn_options(void)
{
	return (struct ocm_conn_options){
		.tos = READ_ONCE(ocm_settings.tos),
		.ack_timeout = READ_ONCE(ocm_settings.ack_timeout),
	};
}

static inline unsigned long ocm_timeout(void)
{
	return msecs_to_jiffies(READ_ONCE(ocm_settings.timeout_ms));
}

static inline unsigned long ocm_lease(void)
{
	return msecs_to_jiffies(READ_ONCE(ocm_settings.lease_ms));
}

/* At most half the timeout and the lease, to leave time for another replica or a new link. */
static inline unsigned long ocm_suspicion(void)
{
	return min(msecs_to_jiffies(READ_ONCE(ocm_settings.suspicion_ms)),
		   min(ocm_timeout(), ocm_lease()) / 2);
}

/* For each step of connecting. At least 3 s: nothing is gained by giving up early. */
static inline unsigned long ocm_dial_time(void)
{
	return msecs_to_jiffies(max_t(u32, READ_ONCE(ocm_settings.suspicion_ms), 3 * MSEC_PER_SEC));
}

/* For a step that the connection manager repeats if a packet is lost, which takes it 4.3 s. */
static inline unsigned long ocm_connect_time(void)
{
	return max_t(unsigned long, ocm_dial_time(), 10 * HZ);
}

/* For a request that makes the peer work. It can be long, since heartbeats detect a dead peer. */
static inline unsigned long ocm_request_timeout(void)
{
	return max(ocm_timeout(), 10 * ocm_dial_time());
}

#endif

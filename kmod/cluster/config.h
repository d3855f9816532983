/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_CLUSTER_CONFIG_H
#define OCM_CLUSTER_CONFIG_H

#include <linux/jiffies.h>

#include "fabric/addr.h"

/* Each can change at any time, so each is read alone, with READ_ONCE(). */
struct ocm_settings {
	u32 timeout_ms;
	u32 lease_ms;
	u32 suspicion_ms;
	u32 copies;
	u8 tos;
};

extern struct ocm_settings ocm_settings;

/* Where this node listens. Changes only while it has no links and no sessions. */
extern union ocm_addr ocm_self;

/* Where its card is, or NUMA_NO_NODE. Only a hint, read with READ_ONCE(). */
extern int ocm_card_node;

static inline unsigned long ocm_timeout(void)
{
	return msecs_to_jiffies(READ_ONCE(ocm_settings.timeout_ms));
}

static inline unsigned long ocm_lease(void)
{
	return msecs_to_jiffies(READ_ONCE(ocm_settings.lease_ms));
}

/* Another copy, or another link, must get its chance before the other clocks run out. */
static inline unsigned long ocm_suspicion(void)
{
	return min(msecs_to_jiffies(READ_ONCE(ocm_settings.suspicion_ms)),
		   min(ocm_timeout(), ocm_lease()) / 2);
}

/* For each step of connecting. Nothing is gained by giving up on one early. */
static inline unsigned long ocm_dial_time(void)
{
	return msecs_to_jiffies(max_t(u32, READ_ONCE(ocm_settings.suspicion_ms), 3 * MSEC_PER_SEC));
}

/* For a step that makes the peer work, while heartbeats say that it lives. */
static inline unsigned long ocm_request_timeout(void)
{
	return max(ocm_timeout(), 10 * ocm_dial_time());
}

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A link is one attempt at being connected to a donor: a mailbox for requests,
 * and lanes for data. If any of them fails, all do, and the node makes another.
 */
#ifndef OCM_CLUSTER_LINK_H
#define OCM_CLUSTER_LINK_H

#include <linux/percpu-refcount.h>

#include "cluster/auth.h"
#include "cluster/named/patch.h"
#include "fabric/ctrl_qp.h"
#include "fabric/lane.h"

struct ocm_rpc;
struct ocm_node;

/*
 * Apart, so that a fault never waits behind prefetch or writeback. The lanes after
 * these are for demand too, so that CPUs need not share one.
 */
enum ocm_lane_kind {
	OCM_LANE_DEMAND,
	OCM_LANE_READ,
	OCM_LANE_WRITE,
};

struct ocm_link {
	struct ocm_node *node;
	struct ocm_ctrl_qp control;
	struct ocm_patcher patcher;
	struct ocm_handshake handshake;
	bool authenticated;
	int error;
	struct percpu_ref users;	/* the node, and whoever is calling or submitting */
	struct completion unused;
	wait_queue_head_t wait;		/* for a slot, a reply or a failure */

	spinlock_t lock;		/* protects the rest */
	u64 last_tag;
	struct {
		u64 tag;		/* 0 if free */
		struct ocm_rpc *call;	/* NULL if the caller gave up */
	} slot[OCM_WIRE_REQUESTS];
	u64 heartbeat_tag;
	u64 heartbeat_ns;

	unsigned int nr_lanes;
	struct ocm_lane lane[];
};

#define ocm_for_each_lane(each, link) \
	for (each = (link)->lane; each < (link)->lane + (link)->nr_lanes; each++)

static inline unsigned int ocm_link_demand_lanes(const struct ocm_link *link)
{
	return link->nr_lanes - OCM_WIRE_LANES + 1;
}

/* The @nth of those, from 0. */
static inline struct ocm_lane *ocm_link_demand_lane(struct ocm_link *link, unsigned int nth)
{
	return &link->lane[nth ? OCM_WIRE_LANES - 1 + nth : OCM_LANE_DEMAND];
}

struct ocm_link *ocm_link_create(struct ocm_node *node);

/* Connects and shakes hands; @welcome is the donor's last word. */
int ocm_link_dial(struct ocm_link *link, const u8 *account, struct ocm_wire_welcome *welcome);

/*
 * Sends @msg and overwrites it with a well-formed answer of any type. Returns
 * that type, -EINTR if killed, or -ENOTCONN if the link failed. Running out of
 * time fails it.
 */
int ocm_link_call(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout);

/* The same, but running out of time is only -ETIMEDOUT. */
int ocm_link_try(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout);

/* As ocm_link_call(), for a request that takes a REPLY. Returns its status as an errno. */
int ocm_link_request(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout);

/* Does not wait, and does nothing while the last one is unanswered. */
void ocm_link_heartbeat(struct ocm_link *link, struct ocm_wire_msg *ping);

/* Returns why the link is of no more use, if it is not. */
int ocm_link_check(struct ocm_link *link);

/* Any context. */
void ocm_link_fail(struct ocm_link *link, int error);

static inline void ocm_link_put(struct ocm_link *link)
{
	percpu_ref_put(&link->users);
}

/* Adds the bytes that it was asked to move. */
void ocm_link_count(struct ocm_link *link, u64 *read, u64 *written);

/* Once nobody can find it: waits for its users and RCU's readers, and ends every operation. */
void ocm_link_stop(struct ocm_link *link);
void ocm_link_destroy(struct ocm_link *link);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A link is the borrower's end of a set of connections to one donor: a control queue pair for
 * messages, and several lanes. A lane is a queue pair for one-sided RDMA. If any connection fails,
 * the whole link does, and the node makes a new one. The donor's end is a session (session.h).
 *
 * Many links only ever carry messages, so the lanes are opened by the first request for keys.
 */
#ifndef OCM_CLUSTER_LINK_H
#define OCM_CLUSTER_LINK_H

#include <linux/percpu-refcount.h>

#include "cluster/auth.h"
#include "cluster/named/patch.h"
#include "cluster/node.h"
#include "fabric/ctrl_qp.h"
#include "fabric/lane.h"

/*
 * Each kind has lanes of its own, so that a fault never waits behind prefetch or writeback. CPUs
 * are spread over the demand lanes. Stripes are spread over the others, since each queue pair has
 * one lock, one interrupt and one path through the network.
 */
enum ocm_lane_kind {
	OCM_LANE_DEMAND,
	OCM_LANE_READ,
	OCM_LANE_WRITE,
	OCM_LANE_KINDS
};

#define OCM_MAX_DEMAND_LANES	8
#define OCM_MAX_BULK_LANES	4	/* of each of the other kinds */

struct ocm_lane_group {
	struct ocm_lane *lane;
	unsigned int count;
};

struct ocm_link {
	struct ocm_node *node;
	struct ocm_ctrl_qp control;
	struct ocm_patch_queue patch_queue;
	struct ocm_handshake handshake;
	bool authenticated;
	int error;			/* the first failure */
	struct percpu_ref users;	/* the node, and whoever is calling or submitting */
	struct completion unused;
	wait_queue_head_t wait;		/* for a slot, a reply, the lanes or a failure */
	struct work_struct lanes_work;	/* opens them */
	bool lanes_open;		/* once it is set, @group does not change */
	struct ocm_lane_group group[OCM_LANE_KINDS];

	spinlock_t lock;		/* protects the rest */
	u64 last_tag;
	struct {
		u64 tag;		/* 0 if free */
		struct ocm_rpc *rpc;	/* NULL if the caller gave up */
	} slot[OCM_WIRE_REQUESTS];	/* unanswered requests */
	u64 heartbeat_tag;
	u64 heartbeat_ns;

	unsigned int nr_lanes;		/* with those that no group counts, which stay closed */
	struct ocm_lane lane[];
};

#define ocm_for_each_lane(each, link) \
	for (each = (link)->lane; each < (link)->lane + (link)->nr_lanes; each++)

/* One of the lanes of @kind, the same for the same @choice. They must be open. */
static inline struct ocm_lane *ocm_link_lane(struct ocm_link *link, enum ocm_lane_kind kind,
					     unsigned int choice)
{
	return &link->group[kind].lane[choice % link->group[kind].count];
}

struct ocm_link *ocm_link_create(struct ocm_node *node);

/*
 * dial.c: connects, does the handshake, and returns the donor's @welcome. If the node holds loans,
 * whose keys may still be good, it also opens the lanes.
 */
int ocm_link_dial(struct ocm_link *link, const u8 *account, struct ocm_wire_welcome *welcome);
void ocm_link_lanes_work(struct work_struct *work);

/* Returns 0 once the lanes are open, -EINTR, or -ENOTCONN. */
int ocm_link_open_lanes(struct ocm_link *link);

/* These return a reference to the node's link, or NULL unless the node is up. */
struct ocm_link *ocm_node_link(struct ocm_node *node);
struct ocm_link *ocm_node_link_locked(struct ocm_node *node);
struct ocm_link *ocm_node_use_link(struct ocm_node *node);

/*
 * Sends @msg and overwrites it with a well-formed answer of any type. Returns that type, -EINTR
 * if killed, or -ENOTCONN if the link failed. A timeout fails the link.
 */
int ocm_link_call(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout);

/* As ocm_link_call(), but a timeout returns -ETIMEDOUT and leaves the link up. */
int ocm_link_try(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout);

/* As ocm_link_call(), for a request that takes a REPLY. Returns its status as an errno. */
int ocm_link_request(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout);

/* Sends a PING, unless the last one is unanswered. Does not wait for the reply. */
void ocm_link_heartbeat(struct ocm_link *link);

/* Fails the link if a lane has stalled or its cluster key has expired. Returns link->error. */
int ocm_link_check(struct ocm_link *link);

/* Any context. */
void ocm_link_fail(struct ocm_link *link, int error);

static inline void ocm_link_put(struct ocm_link *link)
{
	percpu_ref_put(&link->users);
}

/* Adds the bytes that were submitted to the link's lanes. */
void ocm_link_count(struct ocm_link *link, u64 *read, u64 *written);

/* Once the node no longer points to @link: waits for its users and RCU, and ends all its I/O. */
void ocm_link_stop(struct ocm_link *link);
void ocm_link_destroy(struct ocm_link *link);

#endif

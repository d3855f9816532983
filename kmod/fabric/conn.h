/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One reliable connection: a cm id, a queue pair and its completion queue.
 *
 * The connection's owner calls these functions from one thread at a time; only
 * ocm_conn_fail() may be called from anywhere. A connection never recovers: the first
 * error sticks and is passed to @failed, and the owner then calls ocm_conn_stop() and
 * ocm_conn_destroy(). Both are safe at any point after ocm_conn_init().
 */
#ifndef OCM_FABRIC_CONN_H
#define OCM_FABRIC_CONN_H

#include <rdma/rdma_cm.h>

#include "fabric/addr.h"
#include "fabric/device.h"

enum ocm_conn_stage {
	OCM_CONN_NEW,
	OCM_CONN_HAS_ADDR,
	OCM_CONN_HAS_ROUTE,
	OCM_CONN_ESTABLISHED,
};

struct ocm_conn {
	struct rdma_cm_id *id;
	struct ocm_pd *pd;
	struct ib_cq *cq;
	struct list_head entry;		/* in the device's conns */
	wait_queue_head_t wait;
	enum ocm_conn_stage stage;
	int error;
	int vector;			/* completion vector, or -1 for any */
	u8 path_mtu;			/* as resolved, before any limit of ours */
	u8 reads;			/* how many READs the requester would have in flight */
	bool unanswered;		/* adopted, and not yet accepted */
	bool receives;
	bool stopped;
	bool drained;
	unsigned long drained_at;	/* RCU cookie */
	struct ib_cqe marker;		/* of the last work requests, which end the drain */
	struct completion flushed;
	void (*failed)(void *owner, int error);	/* any context */
	void *owner;
	struct delayed_work siw_quirk;
};

/* Both ends set these for their own packets. 0 leaves one to the system. */
struct ocm_conn_options {
	u8 tos;
	u8 ack_timeout;			/* packets are resent after 4.096 us << this */
};

struct ocm_route {
	union ocm_addr from;		/* with port 0 */
	union ocm_addr to;
	unsigned int max_mtu;
	struct ocm_conn_options options;
	const struct ocm_conn *known;	/* NULL, or a connection with the same two ends */
	unsigned long timeout;		/* of each step, in jiffies */
};

/* A connect request, valid while the listener's callback runs. */
struct ocm_incoming {
	struct rdma_cm_id *id;
	const void *data;
	unsigned int size;
	u8 reads;
};

void ocm_conn_init(struct ocm_conn *conn, void (*failed)(void *owner, int error), void *owner);

/* One of these two binds @conn to a device: the first to connect, the second to accept. */
int ocm_conn_resolve(struct ocm_conn *conn, const struct ocm_route *route);
void ocm_conn_adopt(struct ocm_conn *conn, const struct ocm_incoming *incoming);

/* For lane.c, ctrl_qp.c and mr.c. Adds the work requests that draining needs to @cap. */
int ocm_conn_create_qp(struct ocm_conn *conn, struct ocm_pd *pd,
		       const struct ib_qp_cap *cap, enum ib_poll_context context);

/*
 * -ECONNREFUSED: nothing listens. -EBUSY: the listener rejected us. -EAGAIN: the peer took this
 * for a connection from before a reboot.
 */
int ocm_conn_connect(struct ocm_conn *conn, const void *data, u8 size, unsigned long timeout);
int ocm_conn_accept(struct ocm_conn *conn, struct ocm_conn_options options);

/* Rejects a connect request, so that its sender can tell that something listens. */
void ocm_reject(struct rdma_cm_id *id);

/*
 * Call these around the first exchange after connecting. Soft-iWARP accepts a connection before
 * it watches the socket, and overlooks data that arrived in between until more arrives. So on
 * Soft-iWARP, empty RDMA WRITEs are sent periodically between the two calls.
 */
void ocm_conn_siw_quirk_start(struct ocm_conn *conn);
void ocm_conn_siw_quirk_stop(struct ocm_conn *conn);

void ocm_conn_fail(struct ocm_conn *conn, int error);

/* Returns whether every completion has run. A failing device may not get that far. */
bool ocm_conn_drain(struct ocm_conn *conn);

/* After this no completion runs, and the peer cannot access memory through @conn. */
void ocm_conn_stop(struct ocm_conn *conn);
void ocm_conn_destroy(struct ocm_conn *conn);

static inline int ocm_conn_error(const struct ocm_conn *conn)
{
	return READ_ONCE(conn->error);
}

static inline struct in6_addr ocm_conn_local_ip(const struct ocm_conn *conn)
{
	return ocm_addr_ip((const union ocm_addr *)&conn->id->route.addr.src_addr);
}

static inline struct in6_addr ocm_incoming_ip(const struct ocm_incoming *incoming)
{
	return ocm_addr_ip((const union ocm_addr *)&incoming->id->route.addr.dst_addr);
}

/* The RDMA MTU of the port that @id is bound to, in bytes. */
unsigned int ocm_port_mtu(const struct rdma_cm_id *id);

/* Use this in place of rdma_destroy_id(). */
void ocm_destroy_cm_id(struct rdma_cm_id *id);

/* The errno with which a failed completion should fail its connection. */
int ocm_wc_error(const struct ib_cq *cq, const struct ib_wc *wc);

#endif

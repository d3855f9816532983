/* SPDX-License-Identifier: GPL-2.0-only */
/* The inside of a session. Its fields belong to its work item, except where a lock is named. */
#ifndef OCM_CLUSTER_SESSION_INTERNAL_H
#define OCM_CLUSTER_SESSION_INTERNAL_H

#include "cluster/auth.h"
#include "cluster/config.h"
#include "cluster/session.h"
#include "fabric/ctrl_qp.h"

enum ocm_session_state {
	OCM_SESSION_ARRIVED,
	OCM_SESSION_AWAIT_HELLO,
	OCM_SESSION_AWAIT_PROOF,
	OCM_SESSION_AWAIT_LANES,	/* only without OCM_WIRE_LATE_LANES */
	OCM_SESSION_SERVING,
	OCM_SESSION_REFUSED,	/* told why, and expected to hang up */
};

struct ocm_session {
	struct delayed_work work;
	struct ocm_ctrl_qp control;
	struct ocm_conn lane[OCM_WIRE_MAX_LATE_LANES];
	struct ocm_pd *pd;		/* the account's, for the lanes */
	struct ocm_account *account;	/* set once the PROOF was accepted */
	void *stage;			/* the staging buffer for PATCH, or NULL */
	struct ocm_mr_set *stage_mr_set;
	struct ocm_handshake handshake;
	struct in6_addr peer;
	enum ocm_session_state state;
	bool unauthenticated;		/* counted in nr_unauthenticated */
	unsigned long started;		/* when it arrived, and then when HELLO did */
	unsigned long last_heard;
	unsigned long lanes_accepted;	/* this and the other lanes_* have a bit for each lane */

	/* Under accept.c's sessions_lock. */
	struct list_head entry;
	struct list_head handshake_entry;
	bool attached;			/* the only session that may use its account */
	unsigned long lanes_open;	/* their token is still valid */
	unsigned long lanes_arrived;	/* their connect request has come */
	unsigned int nr_lanes;		/* as the first connect request said, else 0 */
	u8 token[OCM_WIRE_MAX_LATE_LANES][OCM_WIRE_TOKEN_SIZE];

	spinlock_t lock;		/* protects the rest */
	struct list_head requests;
	unsigned int nr_requests;
};

static inline void ocm_session_kick(struct ocm_session *session)
{
	mod_delayed_work(ocm_cluster_wq, &session->work, 0);
}

/* The control queue pair records the first error of the whole session. */
static inline void ocm_session_fail(struct ocm_session *session, int error)
{
	ocm_conn_fail(&session->control.conn, error);
}

static inline int ocm_session_send(struct ocm_session *session, const struct ocm_wire_msg *msg)
{
	return ocm_ctrl_qp_send(&session->control, msg, le16_to_cpu(msg->header.length));
}

/* accept.c, in the order of a session's life. */
int ocm_accept_incoming(const struct ocm_incoming *incoming);
void ocm_accept_add(struct ocm_session *session);
int ocm_accept_message(struct ocm_session *session, struct ocm_wire_msg *msg);
int ocm_accept_lanes(struct ocm_session *session);
void ocm_accept_stop(struct ocm_session *session, int error);
void ocm_accept_remove(struct ocm_session *session);
void ocm_accept_release(struct ocm_session *session);

#endif

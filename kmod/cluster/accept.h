/* SPDX-License-Identifier: GPL-2.0-only */
/* What session.c, which runs a session, shares with admit.c, which lets peers in. */
#ifndef OCM_CLUSTER_ACCEPT_H
#define OCM_CLUSTER_ACCEPT_H

#include "cluster/auth.h"
#include "cluster/named/patch.h"
#include "cluster/session.h"
#include "fabric/ctrl_qp.h"

enum ocm_session_stage {
	OCM_ARRIVED,
	OCM_AWAIT_HELLO,
	OCM_AWAIT_PROOF,
	OCM_AWAIT_LANES,
	OCM_SERVING,
	OCM_REFUSED,	/* told why, and expected to hang up */
};

struct ocm_session {
	struct delayed_work work;
	struct ocm_ctrl_qp control;
	struct ocm_conn lane[OCM_WIRE_MAX_LANES];
	struct ocm_pd *pd;
	struct ocm_account *account;
	struct ocm_stage stage_area;
	struct ocm_handshake handshake;
	struct in6_addr peer;
	enum ocm_session_stage stage;
	bool stranger;
	unsigned long started;
	unsigned long last_heard;
	unsigned long lanes_accepted;

	/* Under admit.c's sessions_lock. */
	struct list_head entry;
	struct list_head greeting_entry;
	bool attached;
	unsigned long lanes_open;	/* have a token that is still good */
	unsigned long lanes_arrived;
	unsigned int nr_lanes;		/* as the first to arrive said, else 0 */
	u8 token[OCM_WIRE_MAX_LANES][OCM_WIRE_TOKEN_SIZE];

	spinlock_t lock;		/* protects the rest */
	struct list_head requests;
	unsigned int nr_requests;
};

static inline void ocm_session_kick(struct ocm_session *session)
{
	mod_delayed_work(ocm_cluster_wq, &session->work, 0);
}

/* The mailbox keeps the first error of the whole session. */
static inline void ocm_session_fail(struct ocm_session *session, int error)
{
	ocm_conn_fail(&session->control.conn, error);
}

static inline int ocm_session_send(struct ocm_session *session, const struct ocm_wire_msg *msg)
{
	return ocm_ctrl_qp_send(&session->control, msg, le16_to_cpu(msg->header.length));
}

/* session.c. It starts at its first kick, and frees itself. */
struct ocm_session *ocm_session_create(const struct ocm_incoming *incoming);

/* admit.c, from the session's work. */
int ocm_accept_message(struct ocm_session *session, struct ocm_wire_msg *msg);
int ocm_accept_lanes(struct ocm_session *session);

/* The steps of its end: it takes no more lanes; it is silent; it has no more resources. */
void ocm_accept_stop(struct ocm_session *session, int error);
void ocm_accept_unlist(struct ocm_session *session);
void ocm_accept_forget(struct ocm_session *session);

#endif

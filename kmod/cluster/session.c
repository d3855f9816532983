// SPDX-License-Identifier: GPL-2.0-only
/*
 * A session runs in one work item, in order: accepting, the handshake, requests, and its end, at
 * which it frees itself. Only PING is answered on arrival, so that a slow allocation does not make
 * the borrower take this node for dead.
 */
#include <linux/slab.h>

#include "cluster/session_internal.h"

static_assert(OCM_MR_MIN_SHIFT == OCM_WIRE_KEY_SHIFT);
static_assert(OCM_MR_MAX_SHIFT == OCM_WIRE_EXTENT_SHIFT);

struct session_request {
	struct list_head entry;
	struct ocm_wire_msg msg;
};

static void session_control_failed(void *owner, int error)
{
	ocm_session_kick(owner);
}

static void session_lane_failed(void *owner, int error)
{
	ocm_session_fail(owner, error);
}

static int session_enqueue(struct ocm_session *session, const void *data, unsigned int size)
{
	struct session_request *request = kmalloc(sizeof(*request), GFP_NOIO);
	bool room;

	if (!request)
		return -ENOMEM;
	memcpy(&request->msg, data, size);

	spin_lock(&session->lock);
	room = session->nr_requests < OCM_WIRE_REQUESTS;
	if (room) {
		list_add_tail(&request->entry, &session->requests);
		session->nr_requests++;
	}
	spin_unlock(&session->lock);
	if (!room) {
		kfree(request);
		return -EPROTO;
	}
	ocm_session_kick(session);
	return 0;
}

static struct session_request *session_dequeue(struct ocm_session *session)
{
	struct session_request *request;

	spin_lock(&session->lock);
	request = list_first_entry_or_null(&session->requests, struct session_request, entry);
	if (request) {
		list_del(&request->entry);
		session->nr_requests--;
	}
	spin_unlock(&session->lock);
	return request;
}

static void session_received(void *owner, const void *data, unsigned int size)
{
	struct ocm_session *session = owner;
	int type = ocm_wire_check(data, size), err = type;
	struct ocm_account *account;
	struct ocm_wire_msg msg;

	/* Pairs with accept_proof(). The account stays until the control queue pair has stopped. */
	account = smp_load_acquire(&session->account);
	WRITE_ONCE(session->last_heard, jiffies);

	if (type == OCM_WIRE_PING && account) {
		memcpy(&msg, data, size);
		err = ocm_serve(session, account, &msg) ?: ocm_session_send(session, &msg);
	} else if (type > 0) {
		err = session_enqueue(session, data, size);
	}
	if (err)
		ocm_session_fail(session, err);
}

static int session_handle_message(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	if (session->state != OCM_SESSION_SERVING)
		return ocm_accept_message(session, msg);
	return ocm_serve(session, session->account, msg) ?: ocm_session_send(session, msg);
}

static int session_check_expiry(struct ocm_session *session)
{
	bool connecting = session->state == OCM_SESSION_AWAIT_HELLO;
	unsigned long deadline = session->started +
				 (connecting ? ocm_connect_time() : 2 * ocm_dial_time());

	if (session->state != OCM_SESSION_SERVING)
		return time_after(jiffies, deadline) ? -ETIMEDOUT : 0;
	if (time_after(jiffies, READ_ONCE(session->last_heard) + ocm_lease()))
		return -ETIMEDOUT;
	return ocm_auth_valid(session->handshake.key_id) ? 0 : -EKEYEXPIRED;
}

static int session_step(struct ocm_session *session)
{
	struct ocm_conn *conn = &session->control.conn;
	struct session_request *request;
	int err = ocm_conn_error(conn);

	if (!err && session->state == OCM_SESSION_ARRIVED) {
		session->state = OCM_SESSION_AWAIT_HELLO;
		err = ocm_ctrl_qp_open(&session->control) ?:
		      ocm_conn_accept(conn, ocm_conn_options());
	}
	if (!err)
		err = ocm_accept_lanes(session);
	while (!err && (request = session_dequeue(session))) {
		err = ocm_conn_error(conn) ?: session_handle_message(session, &request->msg) ?:
		      ocm_accept_lanes(session);
		kfree(request);
	}
	return err ?: session_check_expiry(session);
}

static void session_end(struct ocm_session *session, int error)
{
	struct session_request *request;
	unsigned int i;

	ocm_accept_stop(session, error);
	for (i = 0; i < OCM_WIRE_MAX_LATE_LANES; i++)
		ocm_conn_stop(&session->lane[i]);
	ocm_ctrl_qp_stop(&session->control);
	ocm_stage_close(session);
	if (session->account)
		ocm_donor->detach(session->account);
	ocm_accept_remove(session);

	for (i = 0; i < OCM_WIRE_MAX_LATE_LANES; i++)
		ocm_conn_destroy(&session->lane[i]);
	ocm_ctrl_qp_destroy(&session->control);
	while ((request = session_dequeue(session)))
		kfree(request);

	/* Nothing is left that could kick it again. */
	cancel_delayed_work(&session->work);
	ocm_accept_release(session);
	kfree_sensitive(session);
}

static void session_work(struct work_struct *work)
{
	struct ocm_session *session = container_of(work, struct ocm_session, work.work);
	int err = session_step(session);

	if (err) {
		ocm_session_fail(session, err);
		session_end(session, ocm_conn_error(&session->control.conn));
	} else {
		queue_delayed_work(ocm_cluster_wq, &session->work, HZ);
	}
}

bool ocm_session_incoming(const struct ocm_incoming *incoming)
{
	int ret = ocm_accept_incoming(incoming);
	struct ocm_session *session;
	unsigned int i;

	if (ret)
		return ret > 0;
	session = kzalloc(sizeof(*session), GFP_NOIO);
	if (!session)
		return false;
	INIT_DELAYED_WORK(&session->work, session_work);
	ocm_ctrl_qp_init(&session->control, session_received, session_control_failed, session);
	for (i = 0; i < OCM_WIRE_MAX_LATE_LANES; i++)
		ocm_conn_init(&session->lane[i], session_lane_failed, session);
	spin_lock_init(&session->lock);
	INIT_LIST_HEAD(&session->requests);
	session->started = jiffies;
	session->peer = ocm_incoming_ip(incoming);
	ocm_conn_adopt(&session->control.conn, incoming);
	ocm_accept_add(session);
	return true;
}

struct ocm_mr_set *ocm_session_register_mr(struct ocm_session *session, struct page **pages,
					   unsigned int nr_pages, enum ocm_mr_access access)
{
	/* The first lane posts the registration, so the borrower must have opened it. */
	if (!test_bit(0, &session->lanes_accepted)) {
		ocm_session_fail(session, -EPROTO);
		return ERR_PTR(-EPROTO);
	}
	return ocm_mr_set_register(&session->lane[0], pages, nr_pages, access,
				   ocm_request_timeout());
}

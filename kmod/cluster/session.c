// SPDX-License-Identifier: GPL-2.0-only
/*
 * All of a session runs in its one work item, in order: accepting, the
 * handshake, requests, and its end. Only heartbeats are answered on arrival, so
 * that a slow allocation does not look like death.
 */
#include <linux/slab.h>

#include "cluster/accept.h"
#include "cluster/config.h"

struct request {
	struct list_head entry;
	struct ocm_wire_msg msg;
};

static void control_failed(void *owner, int error)
{
	ocm_session_kick(owner);
}

static void lane_failed(void *owner, int error)
{
	ocm_session_fail(owner, error);
}

static int enqueue(struct ocm_session *session, const void *data, unsigned int size)
{
	struct request *request = kmalloc(sizeof(*request), GFP_NOIO);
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

static struct request *dequeue(struct ocm_session *session)
{
	struct request *request;

	spin_lock(&session->lock);
	request = list_first_entry_or_null(&session->requests, struct request, entry);
	if (request) {
		list_del(&request->entry);
		session->nr_requests--;
	}
	spin_unlock(&session->lock);
	return request;
}

static void received(void *owner, const void *data, unsigned int size)
{
	struct ocm_session *session = owner;
	int type = ocm_wire_check(data, size), err = type;
	struct ocm_account *account;
	struct ocm_wire_msg msg;

	/* Pairs with admit.c. The account stays until the mailbox has stopped. */
	account = smp_load_acquire(&session->account);
	WRITE_ONCE(session->last_heard, jiffies);

	if (type == OCM_WIRE_PING && account) {
		memcpy(&msg, data, size);
		err = ocm_serve(session, account, &msg) ?: ocm_session_send(session, &msg);
	} else if (type > 0) {
		err = enqueue(session, data, size);
	}
	if (err)
		ocm_session_fail(session, err);
}

static int on_message(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	if (session->stage != OCM_SERVING)
		return ocm_accept_message(session, msg);
	return ocm_serve(session, session->account, msg) ?: ocm_session_send(session, msg);
}

static int check_clocks(struct ocm_session *session)
{
	unsigned long deadline = session->started + 2 * ocm_dial_time();

	if (session->stage != OCM_SERVING)
		return time_after(jiffies, deadline) ? -ETIMEDOUT : 0;
	if (time_after(jiffies, READ_ONCE(session->last_heard) + ocm_lease()))
		return -ETIMEDOUT;
	return ocm_auth_valid(session->handshake.key_id) ? 0 : -EKEYEXPIRED;
}

static int step(struct ocm_session *session)
{
	struct ocm_conn *conn = &session->control.conn;
	struct request *request;
	int err = ocm_conn_error(conn);

	if (!err && session->stage == OCM_ARRIVED) {
		session->stage = OCM_AWAIT_HELLO;
		err = ocm_ctrl_qp_open(&session->control) ?:
		      ocm_conn_accept(conn, READ_ONCE(ocm_settings.tos));
	}
	if (!err && session->stage == OCM_AWAIT_LANES)
		err = ocm_accept_lanes(session);
	while (!err && (request = dequeue(session))) {
		err = ocm_conn_error(conn) ?: on_message(session, &request->msg);
		kfree(request);
	}
	return err ?: check_clocks(session);
}

static void session_end(struct ocm_session *session, int error)
{
	struct request *request;
	unsigned int i;

	ocm_accept_stop(session, error);
	for (i = 0; i < OCM_WIRE_MAX_LANES; i++)
		ocm_conn_stop(&session->lane[i]);
	ocm_ctrl_qp_stop(&session->control);
	ocm_stage_close(session);
	if (session->account)
		ocm_donor->detach(session->account);
	ocm_accept_unlist(session);

	for (i = 0; i < OCM_WIRE_MAX_LANES; i++)
		ocm_conn_destroy(&session->lane[i]);
	ocm_pd_put(session->pd);
	ocm_ctrl_qp_destroy(&session->control);
	while ((request = dequeue(session)))
		kfree(request);

	/* Nothing is left that could kick it again. */
	cancel_delayed_work(&session->work);
	ocm_accept_forget(session);
	kfree_sensitive(session);
}

static void session_work(struct work_struct *work)
{
	struct ocm_session *session = container_of(work, struct ocm_session, work.work);
	int err = step(session);

	if (err) {
		ocm_session_fail(session, err);
		session_end(session, ocm_conn_error(&session->control.conn));
	} else {
		queue_delayed_work(ocm_cluster_wq, &session->work, HZ);
	}
}

struct ocm_session *ocm_session_create(const struct ocm_incoming *incoming)
{
	struct ocm_session *session;
	unsigned int i;

	session = kzalloc(sizeof(*session), GFP_NOIO);
	if (!session)
		return NULL;
	INIT_DELAYED_WORK(&session->work, session_work);
	ocm_ctrl_qp_init(&session->control, received, control_failed, session);
	for (i = 0; i < OCM_WIRE_MAX_LANES; i++)
		ocm_conn_init(&session->lane[i], lane_failed, session);
	spin_lock_init(&session->lock);
	INIT_LIST_HEAD(&session->requests);
	session->started = jiffies;
	session->peer = ocm_incoming_ip(incoming);
	ocm_conn_adopt(&session->control.conn, incoming);
	return session;
}

struct ocm_mr_set *ocm_session_register_mr(struct ocm_session *session, struct page **pages,
					   unsigned int nr_pages, enum ocm_mr_access access)
{
	return ocm_mr_set_register(&session->lane[0], pages, nr_pages, OCM_WIRE_KEY_SHIFT, access,
				   ocm_request_timeout());
}

bool ocm_session_has_atomics(const struct ocm_session *session)
{
	return ocm_conn_has_atomics(&session->control.conn);
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * The donor's side of the handshake, and the list of sessions. An unauthenticated peer gets only a
 * control queue pair, in a protection domain without memory. Lent memory is in the account's
 * protection domain, which a lane gets into only with a token from a handshake with a valid PROOF.
 */
#include <crypto/algapi.h>

#include "cluster/discover.h"
#include "cluster/session_internal.h"

/* Past this many unfinished handshakes the oldest is dropped, so idle peers block nobody. */
#define MAX_HANDSHAKES		128
/* A dropped session takes a moment to go. Past this many, new connections are refused. */
#define MAX_UNAUTHENTICATED	(2 * MAX_HANDSHAKES)

/* The listener's callback takes it, so never hold it across a call into the RDMA CM. */
static DEFINE_MUTEX(sessions_lock);
static LIST_HEAD(sessions);
static LIST_HEAD(handshakes);		/* sessions whose handshake is unfinished, oldest first */
static unsigned int nr_handshakes;
static atomic_t nr_unauthenticated;
static atomic_t nr_sessions;
static DECLARE_WAIT_QUEUE_HEAD(sessions_wait);

static void accept_log_refusal(const struct in6_addr *peer, const char *why)
{
	union ocm_addr addr;

	ocm_addr_set(&addr, peer, 0);
	pr_warn_ratelimited("refused %pISc: %s\n", &addr, why);
}

static int accept_answer(struct ocm_session *session, struct ocm_wire_msg *msg,
			 enum ocm_wire_type type)
{
	__le64 tag = msg->header.tag;

	ocm_wire_init(msg, type, 0);
	msg->header.tag = tag;
	return ocm_session_send(session, msg);
}

static int accept_hello(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	struct ocm_wire_transcript *transcript = &session->handshake.transcript;

	transcript->hello = msg->hello;
	ocm_auth_fill_greeting(&transcript->challenge, &session->control.conn);
	ocm_auth_set_addrs(&session->handshake, session->peer, ocm_addr_ip(&ocm_self));

	session->started = jiffies;
	session->state = OCM_SESSION_AWAIT_PROOF;
	if (ocm_wire_version(&msg->hello.greeting) < 0) {
		accept_log_refusal(&session->peer, "no protocol version in common");
		session->state = OCM_SESSION_REFUSED;
	}
	msg->challenge = transcript->challenge;
	return accept_answer(session, msg, OCM_WIRE_CHALLENGE);
}

static bool sessions_share_account(const struct ocm_session *a, const struct ocm_session *b)
{
	return ipv6_addr_equal(&a->peer, &b->peer) &&
	       !crypto_memneq(a->handshake.transcript.hello.account,
			      b->handshake.transcript.hello.account, OCM_WIRE_ACCOUNT_SIZE);
}

/* Ends the account's previous session first, or a write on it could arrive after a newer one. */
static bool session_try_take_account(struct ocm_session *session)
{
	struct ocm_session *other;
	bool alone = true;

	mutex_lock(&sessions_lock);
	list_for_each_entry(other, &sessions, entry) {
		if (other->attached && sessions_share_account(other, session)) {
			ocm_session_fail(other, -ECONNRESET);
			alone = false;
		}
	}
	session->attached = alone;
	mutex_unlock(&sessions_lock);
	return alone;
}

static int session_take_account(struct ocm_session *session)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	long left = ocm_dial_time();
	bool alone;

	add_wait_queue(&sessions_wait, &wait);
	while (!(alone = session_try_take_account(session)) && left)
		left = wait_woken(&wait, TASK_IDLE, left);
	remove_wait_queue(&sessions_wait, &wait);
	return alone ? 0 : -EBUSY;
}

static void session_uncount_unauthenticated(struct ocm_session *session)
{
	if (session->unauthenticated)
		atomic_dec(&nr_unauthenticated);
	session->unauthenticated = false;
}

static bool session_agreed(const struct ocm_session *session, u64 feature)
{
	return ocm_wire_agreed(&session->handshake.transcript, feature);
}

static unsigned int session_max_lanes(const struct ocm_session *session)
{
	return session_agreed(session, OCM_WIRE_LATE_LANES) ? OCM_WIRE_MAX_LATE_LANES :
							      OCM_WIRE_MAX_LANES;
}

static int session_open_lanes(struct ocm_session *session)
{
	unsigned int count = session_max_lanes(session), i;
	int err = 0;

	for (i = 0; !err && i < count; i++)
		err = ocm_auth_token(&session->handshake, i + 1, session->token[i]);
	if (err)
		return err;
	mutex_lock(&sessions_lock);
	session->lanes_open = GENMASK(count - 1, 0);
	mutex_unlock(&sessions_lock);
	return 0;
}

static void session_borrower_addr(const struct ocm_session *session, union ocm_addr *addr)
{
	ocm_addr_set(addr, &session->peer,
		     le16_to_cpu(session->handshake.transcript.hello.greeting.port));
}

static void session_end_handshake(struct ocm_session *session)
{
	lockdep_assert_held(&sessions_lock);

	if (list_empty(&session->handshake_entry))
		return;
	list_del_init(&session->handshake_entry);
	nr_handshakes--;
}

static void session_start_serving(struct ocm_session *session)
{
	union ocm_addr addr;

	mutex_lock(&sessions_lock);
	session_end_handshake(session);
	mutex_unlock(&sessions_lock);
	session->state = OCM_SESSION_SERVING;
	session_borrower_addr(session, &addr);
	ocm_discover_saw_peer(&addr);
}

static int accept_proof(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	struct ocm_account *account;
	union ocm_addr addr;
	bool resumed;
	int err;

	if (ocm_auth_check_proof(&session->handshake, &msg->proof)) {
		accept_log_refusal(&session->peer, "wrong cluster key");
		session->state = OCM_SESSION_REFUSED;
		return accept_answer(session, msg, OCM_WIRE_REFUSED);
	}

	err = session_take_account(session) ?: session_open_lanes(session);
	if (err)
		return err;
	session_borrower_addr(session, &addr);
	account = ocm_donor->attach(&addr, session->handshake.transcript.hello.account,
				    session->control.conn.id->device, &session->pd, &resumed);
	if (IS_ERR(account))
		return PTR_ERR(account);
	/* From here on, the donor's limit on accounts bounds the sessions. */
	session_uncount_unauthenticated(session);
	/* Pairs with session_received(). */
	smp_store_release(&session->account, account);
	session->state = OCM_SESSION_AWAIT_LANES;
	if (session_agreed(session, OCM_WIRE_LATE_LANES))
		session_start_serving(session);

	msg->welcome = (struct ocm_wire_welcome){
		.flags = cpu_to_le32(resumed ? OCM_WIRE_RESUMED : 0),
	};
	if (session_agreed(session, OCM_WIRE_KEPT_KEYS))
		msg->welcome.key_serial = cpu_to_le32(session->pd->serial);
	else
		ocm_pd_renew(session->pd);
	ocm_serve_offer(account, &msg->welcome.offer);
	return ocm_auth_sign_welcome(&session->handshake, &msg->welcome) ?:
	       accept_answer(session, msg, OCM_WIRE_WELCOME);
}

int ocm_accept_message(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	unsigned int type = le16_to_cpu(msg->header.type);

	if (session->state == OCM_SESSION_AWAIT_HELLO && type == OCM_WIRE_HELLO)
		return accept_hello(session, msg);
	if (session->state == OCM_SESSION_AWAIT_PROOF && type == OCM_WIRE_PROOF)
		return accept_proof(session, msg);
	return -EPROTO;
}

/* Accepts the lanes that have arrived. */
int ocm_accept_lanes(struct ocm_session *session)
{
	unsigned long waiting;
	unsigned int i;
	bool complete;
	int err;

	/* A lane that arrives after this test kicks the session again. */
	if (READ_ONCE(session->lanes_arrived) == session->lanes_accepted)
		return 0;
	mutex_lock(&sessions_lock);
	waiting = session->lanes_arrived & ~session->lanes_accepted;
	complete = !session->lanes_open;
	mutex_unlock(&sessions_lock);

	for_each_set_bit(i, &waiting, OCM_WIRE_MAX_LATE_LANES) {
		err = ocm_conn_open_responder(&session->lane[i], session->pd) ?:
		      ocm_conn_accept(&session->lane[i], ocm_conn_options());
		if (err)
			return err;
		__set_bit(i, &session->lanes_accepted);
	}
	if (complete && session->state == OCM_SESSION_AWAIT_LANES)
		session_start_serving(session);
	return 0;
}

/* Lists a new session, and starts its work item. */
void ocm_accept_add(struct ocm_session *session)
{
	struct ocm_session *oldest;

	session->unauthenticated = true;
	atomic_inc(&nr_unauthenticated);
	atomic_inc(&nr_sessions);

	mutex_lock(&sessions_lock);
	if (nr_handshakes == MAX_HANDSHAKES) {
		oldest = list_first_entry(&handshakes, struct ocm_session, handshake_entry);
		session_end_handshake(oldest);
		ocm_session_fail(oldest, -ETIMEDOUT);
	}
	list_add_tail(&session->entry, &sessions);
	list_add_tail(&session->handshake_entry, &handshakes);
	nr_handshakes++;
	ocm_session_kick(session);
	mutex_unlock(&sessions_lock);
}

static bool accept_adopt_lane(const struct ocm_incoming *incoming)
{
	const struct ocm_wire_connect *request = incoming->data;
	unsigned int lane = request->lane - 1, count = OCM_WIRE_LANES + request->extra_lanes;
	struct in6_addr peer = ocm_incoming_ip(incoming);
	struct ocm_session *session;
	bool joined = false;

	mutex_lock(&sessions_lock);
	list_for_each_entry(session, &sessions, entry) {
		if (!test_bit(lane, &session->lanes_open) ||
		    !ipv6_addr_equal(&peer, &session->peer) ||
		    crypto_memneq(request->token, session->token[lane], OCM_WIRE_TOKEN_SIZE) ||
		    count > session_max_lanes(session) ||
		    (session->nr_lanes && session->nr_lanes != count))
			continue;
		session->nr_lanes = count;
		session->lanes_open &= GENMASK(count - 1, 0);
		__clear_bit(lane, &session->lanes_open);
		set_bit(lane, &session->lanes_arrived);
		ocm_conn_adopt(&session->lane[lane], incoming);
		ocm_session_kick(session);
		joined = true;
		break;
	}
	mutex_unlock(&sessions_lock);
	return joined;
}

/* Returns 0 if @incoming may start a session, 1 if a session adopted it as a lane, or an error. */
int ocm_accept_incoming(const struct ocm_incoming *incoming)
{
	int lane = ocm_wire_check_connect(incoming->data, incoming->size);
	struct in6_addr peer = ocm_incoming_ip(incoming);

	if (lane < 0)
		accept_log_refusal(&peer, "not our protocol");
	else if (lane && accept_adopt_lane(incoming))
		return 1;
	else if (lane)
		accept_log_refusal(&peer, "a wrong or used token");
	else if (atomic_read(&nr_unauthenticated) >= MAX_UNAUTHENTICATED)
		accept_log_refusal(&peer, "too many unfinished handshakes");
	else
		return 0;
	return -ECONNREFUSED;
}

/* The first step of a session's end: logs a refusal, and lets no more lanes join. */
void ocm_accept_stop(struct ocm_session *session, int error)
{
	if (error == -EPROTO)
		accept_log_refusal(&session->peer, "a malformed or unexpected message");
	else if (error == -EUSERS)
		accept_log_refusal(&session->peer, "too many accounts");
	else if (error == -ETIMEDOUT && session->state < OCM_SESSION_SERVING)
		accept_log_refusal(&session->peer, "the handshake was not finished");

	mutex_lock(&sessions_lock);
	session_end_handshake(session);
	session->lanes_open = 0;
	mutex_unlock(&sessions_lock);
}

/* The session's queue pairs are dead, so the account's next session may start. */
void ocm_accept_remove(struct ocm_session *session)
{
	mutex_lock(&sessions_lock);
	list_del(&session->entry);
	mutex_unlock(&sessions_lock);
	wake_up_all(&sessions_wait);
}

/* The session has released its RDMA resources, so it no longer counts. */
void ocm_accept_release(struct ocm_session *session)
{
	session_uncount_unauthenticated(session);
	if (atomic_dec_and_test(&nr_sessions))
		wake_up_all(&sessions_wait);
}

void ocm_sessions_close(void)
{
	struct ocm_session *session;

	mutex_lock(&sessions_lock);
	list_for_each_entry(session, &sessions, entry)
		ocm_session_fail(session, -ESHUTDOWN);
	mutex_unlock(&sessions_lock);
	wait_event(sessions_wait, !atomic_read(&nr_sessions));
}

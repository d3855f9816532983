// SPDX-License-Identifier: GPL-2.0-only
/*
 * The donor's side of the handshake. A stranger gets a mailbox in an empty
 * domain. The domain that will hold memory is made after the proof, and only
 * lanes with a token get into it.
 */
#include <crypto/algapi.h>

#include "cluster/accept.h"
#include "cluster/config.h"
#include "cluster/discover.h"

/* Past this many unfinished handshakes the oldest is dropped, so idlers lock nobody out. */
#define MAX_GREETING	128
/* Dropping takes a moment; past this many, a flood is refused outright. */
#define MAX_STRANGERS	(2 * MAX_GREETING)

/* Taken from the listener's callback, so never held around a call into the fabric's cm. */
static DEFINE_MUTEX(sessions_lock);
static LIST_HEAD(sessions);
static LIST_HEAD(greeting);		/* oldest first */
static unsigned int nr_greeting;
static atomic_t nr_strangers;
static atomic_t nr_sessions;
static DECLARE_WAIT_QUEUE_HEAD(sessions_wait);

static void log_refusal(const struct in6_addr *peer, const char *why)
{
	union ocm_addr addr;

	ocm_addr_set(&addr, peer, 0);
	pr_warn_ratelimited("refused %pISc: %s\n", &addr, why);
}

static int answer(struct ocm_session *session, struct ocm_wire_msg *msg, enum ocm_wire_type type)
{
	__le64 tag = msg->header.tag;

	ocm_wire_init(msg, type, 0);
	msg->header.tag = tag;
	return ocm_session_send(session, msg);
}

static int on_hello(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	struct ocm_wire_transcript *transcript = &session->handshake.transcript;

	transcript->hello = msg->hello;
	ocm_auth_greet(&transcript->challenge, &session->control.conn);
	ocm_auth_bind(&session->handshake, session->peer, ocm_addr_ip(&ocm_self));

	session->stage = OCM_AWAIT_PROOF;
	if (ocm_wire_version(&msg->hello.greeting) < 0) {
		log_refusal(&session->peer, "no protocol version in common");
		session->stage = OCM_REFUSED;
	}
	msg->challenge = transcript->challenge;
	return answer(session, msg, OCM_WIRE_CHALLENGE);
}

static bool same_account(const struct ocm_session *a, const struct ocm_session *b)
{
	return ipv6_addr_equal(&a->peer, &b->peer) &&
	       !crypto_memneq(a->handshake.transcript.hello.account,
			      b->handshake.transcript.hello.account, OCM_WIRE_ACCOUNT_SIZE);
}

/* A write still under way on the borrower's last link must not land after a new one. */
static bool take_over(struct ocm_session *session)
{
	struct ocm_session *other;
	bool alone = true;

	mutex_lock(&sessions_lock);
	list_for_each_entry(other, &sessions, entry) {
		if (other->attached && same_account(other, session)) {
			ocm_session_fail(other, -ECONNRESET);
			alone = false;
		}
	}
	session->attached = alone;
	mutex_unlock(&sessions_lock);
	return alone;
}

static int wait_to_take_over(struct ocm_session *session)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	long left = ocm_dial_time();
	bool alone;

	add_wait_queue(&sessions_wait, &wait);
	while (!(alone = take_over(session)) && left)
		left = wait_woken(&wait, TASK_IDLE, left);
	remove_wait_queue(&sessions_wait, &wait);
	return alone ? 0 : -EBUSY;
}

static void end_strangeness(struct ocm_session *session)
{
	if (session->stranger)
		atomic_dec(&nr_strangers);
	session->stranger = false;
}

static int open_lanes(struct ocm_session *session)
{
	struct ocm_pd *pd;
	unsigned int i;
	int err = 0;

	pd = ocm_conn_alloc_pd(&session->control.conn);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	session->pd = pd;

	for (i = 0; !err && i < OCM_WIRE_MAX_LANES; i++)
		err = ocm_auth_token(&session->handshake, i + 1, session->token[i]);
	if (err)
		return err;
	mutex_lock(&sessions_lock);
	session->lanes_open = GENMASK(OCM_WIRE_MAX_LANES - 1, 0);
	mutex_unlock(&sessions_lock);
	return 0;
}

static void borrower_addr(const struct ocm_session *session, union ocm_addr *addr)
{
	ocm_addr_set(addr, &session->peer,
		     le16_to_cpu(session->handshake.transcript.hello.greeting.port));
}

static int on_proof(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	struct ocm_account *account;
	union ocm_addr addr;
	bool resumed;
	int err;

	if (ocm_auth_check_proof(&session->handshake, &msg->proof)) {
		log_refusal(&session->peer, "wrong cluster key");
		session->stage = OCM_REFUSED;
		return answer(session, msg, OCM_WIRE_REFUSED);
	}

	err = wait_to_take_over(session) ?: open_lanes(session);
	if (err)
		return err;
	borrower_addr(session, &addr);
	account = ocm_donor->attach(&addr, session->handshake.transcript.hello.account, &resumed);
	if (IS_ERR(account))
		return PTR_ERR(account);
	/* From here on the limit on accounts covers it. */
	end_strangeness(session);
	/* Pairs with session.c's received(). */
	smp_store_release(&session->account, account);
	session->stage = OCM_AWAIT_LANES;

	msg->welcome = (struct ocm_wire_welcome){
		.flags = cpu_to_le32(resumed ? OCM_WIRE_RESUMED : 0),
	};
	ocm_serve_offer(account, &msg->welcome.offer);
	return ocm_auth_sign_welcome(&session->handshake, &msg->welcome) ?:
	       answer(session, msg, OCM_WIRE_WELCOME);
}

int ocm_accept_message(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	unsigned int type = le16_to_cpu(msg->header.type);

	if (session->stage == OCM_AWAIT_HELLO && type == OCM_WIRE_HELLO)
		return on_hello(session, msg);
	if (session->stage == OCM_AWAIT_PROOF && type == OCM_WIRE_PROOF)
		return on_proof(session, msg);
	return -EPROTO;
}

/* After this, no lane can join. */
static void end_greeting(struct ocm_session *session)
{
	lockdep_assert_held(&sessions_lock);

	if (list_empty(&session->greeting_entry))
		return;
	list_del_init(&session->greeting_entry);
	nr_greeting--;
}

int ocm_accept_lanes(struct ocm_session *session)
{
	unsigned long waiting;
	union ocm_addr addr;
	unsigned int i;
	bool complete;
	int err;

	mutex_lock(&sessions_lock);
	waiting = session->lanes_arrived & ~session->lanes_accepted;
	complete = !session->lanes_open;
	if (complete)
		end_greeting(session);
	mutex_unlock(&sessions_lock);

	for_each_set_bit(i, &waiting, OCM_WIRE_MAX_LANES) {
		err = ocm_conn_open_responder(&session->lane[i], session->pd) ?:
		      ocm_conn_accept(&session->lane[i], READ_ONCE(ocm_settings.tos));
		if (err)
			return err;
		__set_bit(i, &session->lanes_accepted);
	}
	if (complete) {
		session->stage = OCM_SERVING;
		borrower_addr(session, &addr);
		ocm_discover_greeted(&addr);
	}
	return 0;
}

static bool start_session(const struct ocm_incoming *incoming)
{
	struct ocm_session *session = ocm_session_create(incoming), *oldest;

	if (!session)
		return false;
	session->stranger = true;
	atomic_inc(&nr_strangers);
	atomic_inc(&nr_sessions);

	mutex_lock(&sessions_lock);
	if (nr_greeting == MAX_GREETING) {
		oldest = list_first_entry(&greeting, struct ocm_session, greeting_entry);
		end_greeting(oldest);
		ocm_session_fail(oldest, -ETIMEDOUT);
	}
	list_add_tail(&session->entry, &sessions);
	list_add_tail(&session->greeting_entry, &greeting);
	nr_greeting++;
	ocm_session_kick(session);
	mutex_unlock(&sessions_lock);
	return true;
}

static bool join_session(const struct ocm_incoming *incoming, const struct ocm_wire_connect *request)
{
	unsigned int lane = request->lane - 1, count = OCM_WIRE_LANES + request->extra_lanes;
	struct in6_addr peer = ocm_incoming_ip(incoming);
	struct ocm_session *session;
	bool joined = false;

	mutex_lock(&sessions_lock);
	list_for_each_entry(session, &greeting, greeting_entry) {
		if (!test_bit(lane, &session->lanes_open) ||
		    !ipv6_addr_equal(&peer, &session->peer) ||
		    crypto_memneq(request->token, session->token[lane], OCM_WIRE_TOKEN_SIZE) ||
		    (session->nr_lanes && session->nr_lanes != count))
			continue;
		session->nr_lanes = count;
		session->lanes_open &= GENMASK(count - 1, 0);
		__clear_bit(lane, &session->lanes_open);
		__set_bit(lane, &session->lanes_arrived);
		ocm_conn_adopt(&session->lane[lane], incoming);
		ocm_session_kick(session);
		joined = true;
		break;
	}
	mutex_unlock(&sessions_lock);
	return joined;
}

bool ocm_session_incoming(const struct ocm_incoming *incoming)
{
	const struct ocm_wire_connect *request = incoming->data;
	int lane = ocm_wire_check_connect(request, incoming->size);
	struct in6_addr peer = ocm_incoming_ip(incoming);

	if (lane < 0)
		log_refusal(&peer, "not our protocol");
	else if (lane && join_session(incoming, request))
		return true;
	else if (lane)
		log_refusal(&peer, "a wrong or used token");
	else if (atomic_read(&nr_strangers) >= MAX_STRANGERS)
		log_refusal(&peer, "too many unfinished handshakes");
	else
		return start_session(incoming);
	return false;
}

void ocm_accept_stop(struct ocm_session *session, int error)
{
	if (error == -EPROTO)
		log_refusal(&session->peer, "a malformed or unexpected message");
	else if (error == -EUSERS)
		log_refusal(&session->peer, "too many accounts");
	else if (error == -ETIMEDOUT && session->stage < OCM_SERVING)
		log_refusal(&session->peer, "the handshake was not finished");

	mutex_lock(&sessions_lock);
	end_greeting(session);
	mutex_unlock(&sessions_lock);
}

void ocm_accept_unlist(struct ocm_session *session)
{
	mutex_lock(&sessions_lock);
	list_del(&session->entry);
	mutex_unlock(&sessions_lock);
	wake_up_all(&sessions_wait);
}

void ocm_accept_forget(struct ocm_session *session)
{
	end_strangeness(session);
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

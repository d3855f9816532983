// SPDX-License-Identifier: GPL-2.0-only
/*
 * All of a session runs in its one work item, in order: accepting, the
 * handshake, requests, and its end. Only heartbeats are answered on arrival, so
 * that a slow allocation does not look like death.
 *
 * A stranger gets a mailbox in an empty domain. The domain that will hold
 * memory is made after the proof, and only lanes with a token get into it.
 */
#include <crypto/algapi.h>
#include <linux/slab.h>

#include "auth.h"
#include "config.h"
#include "discover.h"
#include "fabric/mailbox.h"
#include "session.h"

/* Past this many unfinished handshakes the oldest is dropped, so idlers lock nobody out. */
#define MAX_GREETING	128
/* Dropping takes a moment; past this many, a flood is refused outright. */
#define MAX_STRANGERS	(2 * MAX_GREETING)

enum stage {
	ARRIVED,
	AWAIT_HELLO,
	AWAIT_PROOF,
	AWAIT_LANES,
	SERVING,
	REFUSED,	/* told why, and expected to hang up */
};

struct request {
	struct list_head entry;
	struct ocm_wire_msg msg;
};

struct ocm_session {
	struct delayed_work work;
	struct ocm_mailbox control;
	struct ocm_conn lane[OCM_WIRE_LANES];
	struct ocm_domain *domain;
	struct ocm_account *account;
	struct ocm_handshake handshake;
	struct in6_addr peer;
	enum stage stage;
	bool stranger;
	unsigned long started;
	unsigned long last_heard;
	unsigned long lanes_accepted;

	/* Under sessions_lock. */
	struct list_head entry;
	struct list_head greeting_entry;
	bool attached;
	unsigned long lanes_open;	/* have a token that is still good */
	unsigned long lanes_arrived;
	u8 token[OCM_WIRE_LANES][OCM_WIRE_TOKEN_SIZE];

	spinlock_t lock;		/* protects the rest */
	struct list_head requests;
	unsigned int nr_requests;
};

/* Taken from the listener's callback, so never held around a call into the fabric's cm. */
static DEFINE_MUTEX(sessions_lock);
static LIST_HEAD(sessions);
static LIST_HEAD(greeting);		/* oldest first */
static unsigned int nr_greeting;
static atomic_t nr_strangers;
static atomic_t nr_sessions;
static DECLARE_WAIT_QUEUE_HEAD(sessions_wait);

static void kick(struct ocm_session *session)
{
	mod_delayed_work(ocm_cluster_wq, &session->work, 0);
}

/* The mailbox keeps the first error of the whole session. */
static void session_fail(struct ocm_session *session, int error)
{
	ocm_conn_fail(&session->control.conn, error);
}

static void control_failed(void *owner, int error)
{
	kick(owner);
}

static void lane_failed(void *owner, int error)
{
	session_fail(owner, error);
}

static void log_refusal(const struct in6_addr *peer, const char *why)
{
	union ocm_addr addr;

	ocm_addr_set(&addr, peer, 0);
	pr_warn_ratelimited("refused %pISc: %s\n", &addr, why);
}

static int send(struct ocm_session *session, const struct ocm_wire_msg *msg)
{
	return ocm_mailbox_send(&session->control, msg, le16_to_cpu(msg->header.length));
}

static int answer(struct ocm_session *session, struct ocm_wire_msg *msg, enum ocm_wire_type type)
{
	__le64 tag = msg->header.tag;

	ocm_wire_init(msg, type, 0);
	msg->header.tag = tag;
	return send(session, msg);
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
	kick(session);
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

	/* Pairs with on_proof(). The account stays until the mailbox has stopped. */
	account = smp_load_acquire(&session->account);
	WRITE_ONCE(session->last_heard, jiffies);

	if (type == OCM_WIRE_PING && account) {
		memcpy(&msg, data, size);
		err = ocm_serve(session, account, &msg) ?: send(session, &msg);
	} else if (type > 0) {
		err = enqueue(session, data, size);
	}
	if (err)
		session_fail(session, err);
}

static int on_hello(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	struct ocm_wire_transcript *transcript = &session->handshake.transcript;

	transcript->hello = msg->hello;
	ocm_auth_greet(&transcript->challenge, &session->control.conn);
	ocm_auth_bind(&session->handshake, session->peer, ocm_addr_ip(&ocm_self));

	session->stage = AWAIT_PROOF;
	if (ocm_wire_version(&msg->hello.greeting) < 0) {
		log_refusal(&session->peer, "no protocol version in common");
		session->stage = REFUSED;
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
			session_fail(other, -ECONNRESET);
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
	long left = ocm_suspicion();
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
	struct ocm_domain *domain;
	unsigned int i;
	int err = 0;

	domain = ocm_conn_new_domain(&session->control.conn);
	if (IS_ERR(domain))
		return PTR_ERR(domain);
	session->domain = domain;

	for (i = 0; !err && i < OCM_WIRE_LANES; i++)
		err = ocm_auth_token(&session->handshake, i + 1, session->token[i]);
	if (err)
		return err;
	mutex_lock(&sessions_lock);
	session->lanes_open = GENMASK(OCM_WIRE_LANES - 1, 0);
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
		session->stage = REFUSED;
		return answer(session, msg, OCM_WIRE_REFUSED);
	}
	end_strangeness(session);

	err = wait_to_take_over(session) ?: open_lanes(session);
	if (err)
		return err;
	borrower_addr(session, &addr);
	account = ocm_donor->attach(&addr, session->handshake.transcript.hello.account, &resumed);
	if (IS_ERR(account))
		return PTR_ERR(account);
	/* Pairs with received(). */
	smp_store_release(&session->account, account);
	session->stage = AWAIT_LANES;

	msg->welcome = (struct ocm_wire_welcome){
		.flags = cpu_to_le32(resumed ? OCM_WIRE_RESUMED : 0),
	};
	ocm_serve_offer(account, &msg->welcome.offer);
	return ocm_auth_sign_welcome(&session->handshake, &msg->welcome) ?:
	       answer(session, msg, OCM_WIRE_WELCOME);
}

static int on_message(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	unsigned int type = le16_to_cpu(msg->header.type);

	if (session->stage == SERVING)
		return ocm_serve(session, session->account, msg) ?: send(session, msg);
	if (session->stage == AWAIT_HELLO && type == OCM_WIRE_HELLO)
		return on_hello(session, msg);
	if (session->stage == AWAIT_PROOF && type == OCM_WIRE_PROOF)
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

static int accept_lanes(struct ocm_session *session)
{
	unsigned long waiting;
	union ocm_addr addr;
	unsigned int i;
	int err;

	mutex_lock(&sessions_lock);
	waiting = session->lanes_arrived & ~session->lanes_accepted;
	if (!session->lanes_open)
		end_greeting(session);
	mutex_unlock(&sessions_lock);

	for_each_set_bit(i, &waiting, OCM_WIRE_LANES) {
		err = ocm_window_serve(&session->lane[i], session->domain) ?:
		      ocm_conn_accept(&session->lane[i], READ_ONCE(ocm_settings.tos));
		if (err)
			return err;
		__set_bit(i, &session->lanes_accepted);
	}
	if (hweight_long(session->lanes_accepted) == OCM_WIRE_LANES) {
		session->stage = SERVING;
		borrower_addr(session, &addr);
		ocm_discover_greeted(&addr);
	}
	return 0;
}

static int check_clocks(struct ocm_session *session)
{
	if (session->stage != SERVING)
		return time_after(jiffies, session->started + 2 * ocm_suspicion()) ? -ETIMEDOUT : 0;
	if (time_after(jiffies, READ_ONCE(session->last_heard) + ocm_lease()))
		return -ETIMEDOUT;
	return ocm_auth_valid(session->handshake.key_id) ? 0 : -EKEYEXPIRED;
}

static int step(struct ocm_session *session)
{
	struct ocm_conn *conn = &session->control.conn;
	struct request *request;
	int err = ocm_conn_error(conn);

	if (!err && session->stage == ARRIVED) {
		session->stage = AWAIT_HELLO;
		err = ocm_mailbox_open(&session->control) ?:
		      ocm_conn_accept(conn, READ_ONCE(ocm_settings.tos));
	}
	if (!err && session->stage == AWAIT_LANES)
		err = accept_lanes(session);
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

	if (error == -EPROTO)
		log_refusal(&session->peer, "a malformed or unexpected message");
	else if (error == -ETIMEDOUT && session->stage < SERVING)
		log_refusal(&session->peer, "the handshake was not finished");

	mutex_lock(&sessions_lock);
	end_greeting(session);
	mutex_unlock(&sessions_lock);

	for (i = 0; i < OCM_WIRE_LANES; i++)
		ocm_conn_stop(&session->lane[i]);
	ocm_mailbox_stop(&session->control);
	if (session->account)
		ocm_donor->detach(session->account);

	mutex_lock(&sessions_lock);
	list_del(&session->entry);
	mutex_unlock(&sessions_lock);
	wake_up_all(&sessions_wait);

	for (i = 0; i < OCM_WIRE_LANES; i++)
		ocm_conn_destroy(&session->lane[i]);
	ocm_domain_put(session->domain);
	ocm_mailbox_destroy(&session->control);
	while ((request = dequeue(session)))
		kfree(request);

	/* Nothing is left that could kick it again. */
	cancel_delayed_work(&session->work);
	end_strangeness(session);
	kfree_sensitive(session);
	if (atomic_dec_and_test(&nr_sessions))
		wake_up_all(&sessions_wait);
}

static void session_work(struct work_struct *work)
{
	struct ocm_session *session = container_of(work, struct ocm_session, work.work);
	int err = step(session);

	if (err) {
		session_fail(session, err);
		session_end(session, ocm_conn_error(&session->control.conn));
	} else {
		queue_delayed_work(ocm_cluster_wq, &session->work, HZ);
	}
}

static bool start_session(const struct ocm_incoming *incoming)
{
	struct ocm_session *session, *oldest;
	unsigned int i;

	session = kzalloc(sizeof(*session), GFP_NOIO);
	if (!session)
		return false;
	INIT_DELAYED_WORK(&session->work, session_work);
	ocm_mailbox_init(&session->control, received, control_failed, session);
	for (i = 0; i < OCM_WIRE_LANES; i++)
		ocm_conn_init(&session->lane[i], lane_failed, session);
	spin_lock_init(&session->lock);
	INIT_LIST_HEAD(&session->requests);
	session->started = jiffies;
	session->peer = ocm_incoming_ip(incoming);
	session->stranger = true;
	atomic_inc(&nr_strangers);
	atomic_inc(&nr_sessions);
	ocm_conn_adopt(&session->control.conn, incoming);

	mutex_lock(&sessions_lock);
	if (nr_greeting == MAX_GREETING) {
		oldest = list_first_entry(&greeting, struct ocm_session, greeting_entry);
		end_greeting(oldest);
		session_fail(oldest, -ETIMEDOUT);
	}
	list_add_tail(&session->entry, &sessions);
	list_add_tail(&session->greeting_entry, &greeting);
	nr_greeting++;
	kick(session);
	mutex_unlock(&sessions_lock);
	return true;
}

static bool join_session(const struct ocm_incoming *incoming, unsigned int lane, const u8 *token)
{
	struct in6_addr peer = ocm_incoming_ip(incoming);
	struct ocm_session *session;
	bool joined = false;

	mutex_lock(&sessions_lock);
	list_for_each_entry(session, &greeting, greeting_entry) {
		if (!test_bit(lane, &session->lanes_open) ||
		    !ipv6_addr_equal(&peer, &session->peer) ||
		    crypto_memneq(token, session->token[lane], OCM_WIRE_TOKEN_SIZE))
			continue;
		__clear_bit(lane, &session->lanes_open);
		__set_bit(lane, &session->lanes_arrived);
		ocm_conn_adopt(&session->lane[lane], incoming);
		kick(session);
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
	else if (lane && join_session(incoming, lane - 1, request->token))
		return true;
	else if (lane)
		log_refusal(&peer, "a wrong or used token");
	else if (atomic_read(&nr_strangers) >= MAX_STRANGERS)
		log_refusal(&peer, "too many unfinished handshakes");
	else
		return start_session(incoming);
	return false;
}

struct ocm_window *ocm_session_open_window(struct ocm_session *session, struct page **pages,
					   unsigned int nr_pages)
{
	return ocm_window_open(&session->lane[0], pages, nr_pages, OCM_WIRE_KEY_SHIFT,
			       OCM_WIRE_EXTENT_SHIFT, ocm_patience());
}

void ocm_sessions_close(void)
{
	struct ocm_session *session;

	mutex_lock(&sessions_lock);
	list_for_each_entry(session, &sessions, entry)
		session_fail(session, -ESHUTDOWN);
	mutex_unlock(&sessions_lock);
	wait_event(sessions_wait, !atomic_read(&nr_sessions));
}

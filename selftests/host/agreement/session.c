// SPDX-License-Identifier: GPL-2.0-only
/*
 * The donor's end of a connection: stands in for the handshake, the session and the device.
 * As in the module, a session serves requests in order and heartbeats on arrival, ends after
 * a lease of silence, and starts only once its account's last session has ended.
 */
#include "invariants.h"
#include "network.h"
#include "run.h"

#include "cluster/config.h"
#include "cluster/discover.h"
#include "cluster/session.h"

struct ocm_session {
	struct list_head entry;
	struct connection *connection;
	u8 account_name[OCM_WIRE_ACCOUNT_SIZE];
	struct ocm_account *account;
	bool failed;
	s64 last_heard;
	struct list_head requests;
	struct ocm_pd *pd;
};

struct simulated_pd {
	struct ocm_pd pd;
	struct ib_pd ib_pd;
	struct list_head registrations;
};

struct registration {
	struct list_head entry;
	struct ib_mr mr;
	struct page *page;
	bool writable;
};

/* Those that are attached to an account. */
static struct list_head sessions[MAX_MACHINES];
static u32 last_key;

static struct list_head *registrations_of(struct ocm_pd *pd)
{
	return &container_of(pd, struct simulated_pd, pd)->registrations;
}

struct ocm_pd *ocm_pd_create(struct ib_device *ib)
{
	struct simulated_pd *new = kzalloc(sizeof(*new), GFP_KERNEL);

	new->pd.ib_pd = &new->ib_pd;
	new->pd.serial = ++last_key;
	INIT_LIST_HEAD(&new->registrations);
	return &new->pd;
}

void ocm_pd_put(struct ocm_pd *pd)
{
	assert(list_empty(registrations_of(pd)));
	kfree(pd);
}

bool ocm_pd_usable(const struct ocm_pd *pd)
{
	return true;
}

u64 ocm_pd_key_room(const struct ocm_pd *pd)
{
	return UINT64_MAX;
}

void sessions_reset(void)
{
	INIT_LIST_HEAD(&sessions[this_machine]);
}

static void session_fail(struct ocm_session *session)
{
	session->failed = true;
	tasks_wake(session);
}

/* Returns whether the account has no other session. */
static bool session_take_over(struct ocm_session *session)
{
	struct ocm_session *other;

	list_for_each_entry(other, &sessions[this_machine], entry) {
		if (!memcmp(other->account_name, session->account_name, OCM_WIRE_ACCOUNT_SIZE)) {
			session_fail(other);
			return false;
		}
	}
	return true;
}

static void session_accept(struct ocm_session *session)
{
	struct ocm_wire_welcome *welcome;
	union ocm_addr addr;
	bool resumed;

	wait_event(sessions, session_take_over(session));
	list_add(&session->entry, &sessions[this_machine]);
	machine_addr(session->connection->machine[BORROWER], &addr);
	session->account = ocm_donor->attach(&addr, session->account_name, NULL, &session->pd,
					     &resumed);
	assert(!IS_ERR(session->account));

	welcome = &packet_send(session->connection, BORROWER, CONTROL, ACCEPT)->msg.welcome;
	welcome->flags = cpu_to_le32(resumed ? OCM_WIRE_RESUMED : 0);
	welcome->key_serial = cpu_to_le32(session->pd->serial);
	ocm_serve_offer(session->account, &welcome->offer);
	ocm_discover_saw_peer(&addr);
}

static void session_serve(struct ocm_session *session, struct ocm_wire_msg *msg)
{
	int err = ocm_serve(session, session->account, msg);

	assert(!err);
	if (!session->failed)
		message_send(session->connection, BORROWER, msg, le16_to_cpu(msg->header.length));
}

static void session_main(void *data)
{
	struct ocm_session *session = data;
	struct packet *request;

	session_accept(session);
	while (!session->failed && sim_now < session->last_heard + LEASE) {
		request = list_first_entry_or_null(&session->requests, struct packet, entry);
		if (!request) {
			task_sleep(session, session->last_heard + LEASE - sim_now);
			continue;
		}
		list_del(&request->entry);
		current->attempt = request->attempt;
		session_serve(session, &request->msg);
		kfree(request);
	}

	connection_close(session->connection, DONOR);
	ocm_donor->detach(session->account);
	list_del(&session->entry);
	wake_up_all(&sessions);
	kfree(session);
}

static void session_create(struct connection *connection, const struct ocm_wire_hello *hello)
{
	struct ocm_session *session = kzalloc(sizeof(*session), GFP_KERNEL);

	session->connection = connection;
	memcpy(session->account_name, hello->account, OCM_WIRE_ACCOUNT_SIZE);
	session->last_heard = sim_now;
	INIT_LIST_HEAD(&session->requests);
	connection_open(connection, DONOR, session);
	task_run(session_main, session);
}

static void session_receive_message(struct ocm_session *session, const struct packet *packet)
{
	int type = ocm_wire_check(&packet->msg, packet->size);
	struct ocm_wire_msg ping;
	struct packet *request;

	assert(type > 0);
	session->last_heard = sim_now;
	if (type == OCM_WIRE_PING) {
		session_serve(session, memcpy(&ping, &packet->msg, packet->size));
	} else {
		request = memcpy(kmalloc(sizeof(*packet), GFP_KERNEL), packet, sizeof(*packet));
		list_add_tail(&request->entry, &session->requests);
		tasks_wake(session);
	}
}

/* A key that is not valid for the access ends the connection. */
static void session_receive_rdma(struct ocm_session *session, const struct packet *packet)
{
	struct registration *found;
	u8 *bytes;

	list_for_each_entry(found, registrations_of(session->pd), entry) {
		if (found->mr.rkey != packet->key || (packet->kind == RDMA_WRITE && !found->writable))
			continue;
		bytes = (u8 *)found->page->slot + packet->offset;
		if (packet->kind == RDMA_WRITE) {
			check_write_arrives(found->page, session->connection->machine[BORROWER],
					    (const struct version *)packet->data);
			memcpy(bytes, packet->data, packet->size);
		}
		memcpy(packet_send(session->connection, BORROWER, packet->lane, RDMA_DONE)->data,
		       bytes, packet->size);
		return;
	}
	trace("refuses a revoked key of %c", 'A' + session->connection->machine[BORROWER]);
	count(REFUSED_ACCESSES);
	session_fail(session);
}

void session_receive(struct connection *connection, const struct packet *packet)
{
	struct ocm_session *session = connection->owner[DONOR];

	if (packet->kind == CONNECT && machine_state[this_machine].power == BOOTING) {
		count(REFUSED_CONNECTIONS);
		packet_send(connection, BORROWER, CONTROL, REFUSE);
	} else if (packet->kind == CONNECT) {
		session_create(connection, &packet->msg.hello);
	} else if (packet->kind == DISCONNECT || session->failed) {
		session_fail(session);
	} else if (packet->kind == MESSAGE) {
		session_receive_message(session, packet);
	} else {
		session_receive_rdma(session, packet);
	}
}

struct ocm_mr_set *ocm_session_register_mr(struct ocm_session *session, struct page **pages,
					   unsigned int nr_pages, enum ocm_mr_access access)
{
	struct registration *registration = kmalloc(sizeof(*registration), GFP_KERNEL);
	struct ocm_mr_set *mr_set = kzalloc(struct_size(mr_set, mr, 1), GFP_KERNEL);

	/* Registering waits for the queue pair. */
	task_sleep(NULL, wakeup_latency());
	registration->mr.rkey = ++last_key;
	registration->page = pages[0];
	registration->writable = access != OCM_MR_READ;
	list_add(&registration->entry, registrations_of(session->pd));
	mr_set->pd = session->pd;
	mr_set->serial = session->pd->serial;
	mr_set->shift = OCM_WIRE_KEY_SHIFT;
	mr_set->nr_mrs = 1;
	mr_set->mr[0].ib_mr = &registration->mr;
	return mr_set;
}

void ocm_mr_set_deregister(struct ocm_mr_set *mr_set)
{
	struct registration *registration = container_of(mr_set->mr[0].ib_mr, struct registration, mr);

	list_del(&registration->entry);
	kfree(registration);
	kfree(mr_set);
}

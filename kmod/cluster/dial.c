// SPDX-License-Identifier: GPL-2.0-only
/* The borrower's side of the handshake. accept.c has the donor's. */
#include <linux/sched/mm.h>

#include "cluster/config.h"
#include "cluster/link.h"

/* The control queue pair connects before the donor's MTU is known. This fits any Ethernet. */
#define CONTROL_MTU	1024

static int link_resolve(struct ocm_link *link, struct ocm_conn *conn, unsigned int max_mtu,
			const struct ocm_conn *known)
{
	struct in6_addr self = ocm_addr_ip(&ocm_self);
	struct ocm_route route = {
		.to = link->node->addr,
		.max_mtu = max_mtu,
		.options = ocm_conn_options(),
		.known = known,
		.timeout = ocm_connect_time(),
	};

	ocm_addr_set(&route.from, &self, 0);
	return ocm_conn_resolve(conn, &route);
}

static int link_connect_control(struct ocm_link *link)
{
	struct ocm_wire_connect request = { .magic = cpu_to_le32(OCM_WIRE_MAGIC) };
	/* A node that has failed is likely still dead, and a new attempt is sooner than a resend. */
	bool failed = ocm_node_state(link->node) == OCM_NODE_DOWN;
	struct ocm_conn *conn = &link->control.conn;

	return link_resolve(link, conn, CONTROL_MTU, NULL) ?: ocm_lane_check_device(conn) ?:
	       ocm_ctrl_qp_open(&link->control) ?:
	       ocm_conn_connect(conn, &request, sizeof(request),
				failed ? ocm_dial_time() : ocm_connect_time());
}

static int link_send_hello(struct ocm_link *link, struct ocm_wire_msg *msg, const u8 *account)
{
	struct ocm_wire_transcript *transcript = &link->handshake.transcript;
	struct ocm_conn *conn = &link->control.conn;
	int type;

	ocm_auth_fill_greeting(&transcript->hello.greeting, conn);
	if (link->node->renew_keys)
		transcript->hello.greeting.features &= ~cpu_to_le64(OCM_WIRE_KEPT_KEYS);
	memcpy(transcript->hello.account, account, OCM_WIRE_ACCOUNT_SIZE);
	ocm_auth_set_addrs(&link->handshake, ocm_conn_local_ip(conn),
			   ocm_addr_ip(&link->node->addr));

	ocm_wire_init(msg, OCM_WIRE_HELLO, 0);
	msg->hello = transcript->hello;
	ocm_conn_siw_quirk_start(conn);
	type = ocm_link_call(link, msg, ocm_dial_time());
	ocm_conn_siw_quirk_stop(conn);
	if (type != OCM_WIRE_CHALLENGE)
		return type < 0 ? type : -EPROTO;
	transcript->challenge = msg->challenge;

	if (ocm_wire_version(&msg->challenge) < 0)
		return -EPROTONOSUPPORT;
	return le16_to_cpu(msg->challenge.port) == ocm_addr_port(&link->node->addr) ? 0 : -EPROTO;
}

static int link_send_proof(struct ocm_link *link, struct ocm_wire_msg *msg)
{
	int err, type;

	ocm_wire_init(msg, OCM_WIRE_PROOF, 0);
	err = ocm_auth_make_proof(&link->handshake, &msg->proof);
	if (err)
		return err;

	type = ocm_link_call(link, msg, ocm_dial_time());
	if (type == OCM_WIRE_REFUSED)
		return -EKEYREJECTED;
	if (type != OCM_WIRE_WELCOME)
		return type < 0 ? type : -EPROTO;
	if (msg->welcome.key_serial &&
	    !ocm_wire_agreed(&link->handshake.transcript, OCM_WIRE_KEPT_KEYS))
		return -EPROTO;
	return ocm_auth_check_welcome(&link->handshake, &msg->welcome);
}

static bool link_has_late_lanes(const struct ocm_link *link)
{
	return ocm_wire_agreed(&link->handshake.transcript, OCM_WIRE_LATE_LANES);
}

static int link_connect_lane(struct ocm_link *link, struct ocm_lane *lane, enum ocm_lane_kind kind,
			     struct ocm_wire_connect *request)
{
	unsigned int mtu = le16_to_cpu(link->handshake.transcript.challenge.mtu);
	enum dma_data_direction dir = kind == OCM_LANE_WRITE ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
	struct ocm_conn *control = &link->control.conn;

	/* The borrower opens none of its data to the donor, so one protection domain will do. */
	return READ_ONCE(link->error) ?:
	       ocm_auth_token(&link->handshake, request->lane, request->token) ?:
	       link_resolve(link, &lane->conn, mtu, control) ?:
	       ocm_lane_open(lane, control->pd, dir, READ_ONCE(ocm_settings.confirm_writes)) ?:
	       ocm_lane_connect(lane, request, sizeof(*request), ocm_connect_time());
}

/*
 * Gives each demand lane a completion vector on one of the CPUs that it serves, if there is one.
 * The donor's rank picks which.
 */
static void link_spread_vectors(struct ocm_link *link)
{
	struct ib_device *ib = link->control.conn.id->device;
	unsigned int vectors = min_t(unsigned int, ib->num_comp_vectors, num_online_cpus());
	unsigned int first = READ_ONCE(link->node->rank) * link->group[OCM_LANE_DEMAND].count;
	unsigned int i, vector;
	struct ocm_lane *lane;

	for (i = 0; i < vectors; i++) {
		vector = (first + i) % vectors;
		lane = ocm_link_lane(link, OCM_LANE_DEMAND, ocm_device_vector_cpu(ib, vector));
		if (lane->conn.vector < 0)
			lane->conn.vector = vector;
	}
}

static int link_connect_lanes(struct ocm_link *link)
{
	struct ocm_wire_connect request = { .magic = cpu_to_le32(OCM_WIRE_MAGIC) };
	struct ocm_lane_group *group = link->group;
	enum ocm_lane_kind kind;
	unsigned int n;
	int err;

	if (!link_has_late_lanes(link) || ocm_conn_is_software(&link->control.conn)) {
		group[OCM_LANE_READ].count = 1;
		group[OCM_LANE_WRITE].count = 1;
	}
	request.extra_lanes = group[OCM_LANE_DEMAND].count + group[OCM_LANE_READ].count +
			      group[OCM_LANE_WRITE].count - OCM_WIRE_LANES;
	link_spread_vectors(link);
	WRITE_ONCE(ocm_card_op_bytes, ocm_lane_best_bytes(&link->control.conn));

	for (kind = 0; kind < OCM_LANE_KINDS; kind++) {
		for (n = 0; n < group[kind].count; n++) {
			request.lane++;
			err = link_connect_lane(link, &group[kind].lane[n], kind, &request);
			if (err)
				return err;
		}
	}
	/* Pairs with link_lanes_are_open(). */
	smp_store_release(&link->lanes_open, true);
	wake_up_all(&link->wait);
	return 0;
}

void ocm_link_lanes_work(struct work_struct *work)
{
	struct ocm_link *link = container_of(work, struct ocm_link, lanes_work);
	/* Writeback may be waiting for the lanes, so do not wait for writeback. */
	unsigned int flags = memalloc_noio_save();
	int err = link->lanes_open || READ_ONCE(link->error) ? 0 : link_connect_lanes(link);

	memalloc_noio_restore(flags);
	if (err)
		ocm_link_fail(link, err);
}

/*
 * Soft-iWARP can overlook data that arrives while it accepts a lane, and with kept keys no GRANT
 * need come first. The donor answers a request only once it has finished accepting.
 */
static int link_await_accepts(struct ocm_link *link, struct ocm_wire_msg *msg)
{
	ocm_wire_init(msg, OCM_WIRE_FREE, 1);
	msg->free.id[0] = 0;		/* no loan has it */
	return ocm_link_request(link, msg, ocm_connect_time());
}

int ocm_link_dial(struct ocm_link *link, const u8 *account, struct ocm_wire_welcome *welcome)
{
	struct ocm_wire_msg msg;
	int err;

	err = link_connect_control(link) ?: link_send_hello(link, &msg, account) ?:
	      link_send_proof(link, &msg);
	if (!err)
		*welcome = msg.welcome;
	if (!err && (!link_has_late_lanes(link) || ocm_node_holds_loans(link->node)))
		err = link_connect_lanes(link);
	if (!err && link->lanes_open && welcome->key_serial)
		err = link_await_accepts(link, &msg);
	if (err) {
		/* Report the link's first error: @err may only be its consequence. */
		ocm_link_fail(link, err);
		return READ_ONCE(link->error);
	}
	WRITE_ONCE(link->authenticated, true);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* The borrower's side of the handshake. accept.c has the donor's. */
#include "cluster/config.h"
#include "cluster/link.h"

/* The control queue pair connects before the donor's MTU is known. This fits any Ethernet. */
#define CONTROL_MTU	1024

static int link_resolve(struct ocm_link *link, struct ocm_conn *conn, unsigned int max_mtu)
{
	struct in6_addr self = ocm_addr_ip(&ocm_self);
	struct ocm_route route = {
		.to = link->node->addr,
		.max_mtu = max_mtu,
		.tos = READ_ONCE(ocm_settings.tos),
		.timeout = ocm_dial_time(),
	};

	ocm_addr_set(&route.from, &self, 0);
	return ocm_conn_resolve(conn, &route);
}

static int link_connect_control(struct ocm_link *link)
{
	struct ocm_wire_connect request = { .magic = cpu_to_le32(OCM_WIRE_MAGIC) };
	struct ocm_conn *conn = &link->control.conn;
	int err = link_resolve(link, conn, CONTROL_MTU);

	if (!err)
		err = ocm_ctrl_qp_open(&link->control);
	return err ?: ocm_conn_connect(conn, &request, sizeof(request), ocm_dial_time());
}

static int link_send_hello(struct ocm_link *link, struct ocm_wire_msg *msg, const u8 *account)
{
	struct ocm_wire_transcript *transcript = &link->handshake.transcript;
	struct ocm_conn *conn = &link->control.conn;
	int type;

	ocm_auth_fill_greeting(&transcript->hello.greeting, conn);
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
	return ocm_auth_check_welcome(&link->handshake, &msg->welcome);
}

static int link_connect_lane(struct ocm_link *link, unsigned int index)
{
	unsigned int mtu = le16_to_cpu(link->handshake.transcript.challenge.mtu);
	struct ocm_wire_connect request = {
		.magic = cpu_to_le32(OCM_WIRE_MAGIC),
		.lane = index + 1,
		.extra_lanes = link->nr_lanes - OCM_WIRE_LANES,
	};
	struct ocm_lane *lane = &link->lane[index];
	int err = ocm_auth_token(&link->handshake, request.lane, request.token);

	if (!err)
		err = link_resolve(link, &lane->conn, mtu);
	/* The borrower opens no memory to the donor, so one protection domain will do. */
	if (!err)
		err = ocm_lane_open(lane, link->control.conn.pd);
	return err ?: ocm_conn_connect(&lane->conn, &request, sizeof(request), ocm_dial_time());
}

/*
 * Demand lane n serves the CPUs with cpu % count == n. Completion vectors usually map to CPUs in
 * order, so give the lane the vector of one of those CPUs. The donor's rank picks which.
 */
static void link_spread_vectors(struct ocm_link *link)
{
	unsigned int count = ocm_link_demand_lanes(link), n;
	unsigned int group = READ_ONCE(link->node->rank) % (num_online_cpus() / count ?: 1);

	for (n = 0; n < count; n++)
		ocm_link_demand_lane(link, n)->conn.vector = group * count + n;
}

int ocm_link_dial(struct ocm_link *link, const u8 *account, struct ocm_wire_welcome *welcome)
{
	struct ocm_wire_msg msg;
	unsigned int i;
	int err;

	link_spread_vectors(link);
	err = link_connect_control(link);
	if (!err)
		err = link_send_hello(link, &msg, account);
	if (!err)
		err = link_send_proof(link, &msg);
	for (i = 0; !err && i < link->nr_lanes; i++)
		err = link_connect_lane(link, i);
	if (err) {
		/* Report the link's first error: @err may only be its consequence. */
		ocm_link_fail(link, err);
		return READ_ONCE(link->error);
	}
	*welcome = msg.welcome;
	WRITE_ONCE(link->authenticated, true);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* The borrower's end of a connection: stands in for the fabric layer and the handshake. */
#include "history.h"
#include "network.h"

#include "cluster/config.h"
#include "cluster/link.h"
#include "cluster/node.h"

/* In the link's control connection, which has no other use for a cm id. */
struct link_end {
	struct rdma_cm_id id;
	struct connection *connection;
	struct ocm_wire_welcome *welcome;	/* where the answer to CONNECT goes */
};

static struct link_end *link_end(const struct ocm_link *link)
{
	return (struct link_end *)link->control.conn.id;
}

void ocm_ctrl_qp_init(struct ocm_ctrl_qp *control,
		      void (*received)(void *owner, const void *data, unsigned int size),
		      void (*failed)(void *owner, int error), void *owner)
{
	struct link_end *end = kzalloc(sizeof(*end), GFP_KERNEL);
	struct ocm_link *link = owner;

	end->connection = connection_create(machine_at(&link->node->addr), link);
	control->conn.id = &end->id;
	control->conn.owner = link;
	control->received = received;
}

int ocm_link_dial(struct ocm_link *link, const u8 *account, struct ocm_wire_welcome *welcome)
{
	struct packet *packet = packet_send(link_end(link)->connection, DONOR, CONTROL, CONNECT);

	memcpy(packet->msg.hello.account, account, OCM_WIRE_ACCOUNT_SIZE);
	link_end(link)->welcome = welcome;
	link->handshake.transcript.hello.greeting.features = cpu_to_le64(OCM_WIRE_CATALOGS);
	link->handshake.transcript.challenge.features = cpu_to_le64(OCM_WIRE_CATALOGS);
	if (!wait_on(&link->wait, link->error || link->authenticated, ocm_dial_time(), false))
		ocm_link_fail(link, -ETIMEDOUT);
	link->lanes_open = ocm_node_holds_loans(link->node);
	return link->error;
}

void ocm_link_lanes_work(struct work_struct *work)
{
	struct ocm_link *link = container_of(work, struct ocm_link, lanes_work);

	link->lanes_open = true;
	wake_up_all(&link->wait);
}

int ocm_ctrl_qp_send(struct ocm_ctrl_qp *control, const void *data, unsigned int size)
{
	if (!control->conn.error)
		message_send(link_end(control->conn.owner)->connection, DONOR, data, size);
	return control->conn.error;
}

void ocm_conn_fail(struct ocm_conn *conn, int error)
{
	conn->error = error;
}

void ocm_ctrl_qp_stop(struct ocm_ctrl_qp *control)
{
	struct ocm_link *link = control->conn.owner;

	if (link->authenticated)
		trace("link to %c ends: %s", 'A' + machine_at(&link->node->addr),
		      strerrorname_np(-link->error));
	connection_close(link_end(link)->connection, BORROWER);
}

void ocm_ctrl_qp_destroy(struct ocm_ctrl_qp *control)
{
	kfree(control->conn.id);
}

void ocm_lane_init(struct ocm_lane *lane, void (*failed)(void *owner, int error), void *owner)
{
	lane->conn.owner = owner;
	INIT_LIST_HEAD(&lane->posted);
}

void ocm_lane_submit(struct ocm_lane *lane, struct ocm_rdma *rdma)
{
	struct ocm_link *link = lane->conn.owner;
	struct packet *packet;

	if (list_empty(&lane->posted))
		lane->progress = jiffies;
	list_add_tail(&rdma->entry, &lane->posted);
	if (lane->conn.error)
		return;

	packet = packet_send(link_end(link)->connection, DONOR, lane - link->lane,
			     rdma->dir == DMA_TO_DEVICE ? RDMA_WRITE : RDMA_READ);
	packet->key = rdma->key;
	packet->offset = rdma->addr;
	packet->size = rdma->length;
	memcpy(packet->data, rdma->sg->buffer, rdma->length);
}

/* Ends the oldest operation, with the donor's @answer or without one. */
static void lane_complete(struct ocm_lane *lane, const struct packet *answer)
{
	struct ocm_rdma *rdma = container_of(lane->posted.next, struct ocm_rdma, entry);

	list_del(&rdma->entry);
	lane->progress = jiffies;
	if (answer && rdma->dir == DMA_FROM_DEVICE)
		memcpy(rdma->sg->buffer, answer->data, rdma->length);
	rdma->done(rdma, answer ? 0 : -ENOTCONN);
}

bool ocm_lane_stalled(struct ocm_lane *lane, unsigned long timeout)
{
	return !list_empty(&lane->posted) && time_after(jiffies, lane->progress + timeout);
}

void ocm_lane_stop(struct ocm_lane *lane)
{
	while (!list_empty(&lane->posted))
		lane_complete(lane, NULL);
}

void link_receive(struct connection *connection, const struct packet *packet)
{
	struct ocm_link *link = connection->owner[BORROWER];

	if (link->error)
		return;
	switch (packet->kind) {
	case ACCEPT:
		history_heard(connection->machine[DONOR]);
		*link_end(link)->welcome = packet->msg.welcome;
		link->authenticated = true;
		wake_up_all(&link->wait);
		break;
	case MESSAGE:
		history_heard(connection->machine[DONOR]);
		link->control.received(link, &packet->msg, packet->size);
		break;
	case RDMA_DONE:
		lane_complete(&link->lane[packet->lane], packet);
		break;
	default:
		ocm_link_fail(link, packet->kind == REFUSE ? -ECONNREFUSED : -ECONNRESET);
	}
}

/* Keys do not expire, lanes do not compete, and nothing is patched. */
bool ocm_auth_valid(u64 key_id)
{
	return true;
}

void ocm_lane_yield(struct ocm_lane *lane)
{
}

void ocm_lane_destroy(struct ocm_lane *lane)
{
}

void ocm_patch_queue_init(struct ocm_link *link)
{
}

void ocm_patch_queue_stop(struct ocm_link *link)
{
}

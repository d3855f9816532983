// SPDX-License-Identifier: GPL-2.0-only
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "conn.h"

#define DEPTH		64
#define SLOT		KiB
#define BUFFER_SIZE	(CONN_DATA_SIZE + DEPTH * SLOT)
#define PATIENCE_MS	((int)scaled(20000, 60000))

static const struct rdma_conn_param defaults = {
	.responder_resources = 1,
	.initiator_depth = 1,
	.retry_count = 7,
	.rnr_retry_count = 7,
};

static struct rdma_cm_event *take_event(struct rdma_event_channel *channel, int ms)
{
	struct pollfd fd = { .fd = channel->fd, .events = POLLIN };
	struct rdma_cm_event *event = NULL;

	if (poll(&fd, 1, ms) == 1)
		must(!rdma_get_cm_event(channel, &event));
	return event;
}

/* Returns its type, or -1 if none comes. */
static int next_event(struct conn *conn, int ms)
{
	struct rdma_cm_event *event = take_event(conn->channel, ms);
	int type;

	if (!event)
		return -1;
	type = event->event;
	rdma_ack_cm_event(event);
	return type;
}

static struct conn *conn_new(void)
{
	struct conn *conn = calloc(1, sizeof(*conn));

	must(conn);
	conn->channel = rdma_create_event_channel();
	must(conn->channel);
	return conn;
}

static char *slot(const struct conn *conn, uint64_t index)
{
	return conn->data + CONN_DATA_SIZE + index * SLOT;
}

static void post_receive(struct conn *conn, uint64_t index)
{
	struct ibv_sge sge = { (uintptr_t)slot(conn, index), SLOT, conn->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 }, *bad;

	must(!ibv_post_recv(conn->id->qp, &wr, &bad));
}

/* All connections share the device's default protection domain. */
static void create_qp(struct conn *conn)
{
	struct ibv_qp_init_attr attr = {
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	attr.send_cq = conn->sends = ibv_create_cq(conn->id->verbs, DEPTH, NULL, NULL, 0);
	attr.recv_cq = conn->receives = ibv_create_cq(conn->id->verbs, DEPTH, NULL, NULL, 0);
	must(conn->sends && conn->receives);
	must(!rdma_create_qp(conn->id, NULL, &attr));

	conn->data = aligned_alloc(PAGE, BUFFER_SIZE);
	must(conn->data);
	/* On iWARP, the buffer of a READ needs remote write access. */
	conn->mr = ibv_reg_mr(conn->id->pd, conn->data, BUFFER_SIZE,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	must(conn->mr);
	for (int i = 0; i < DEPTH; i++)
		post_receive(conn, i);
}

struct conn *conn_prepare(const struct sockaddr *to)
{
	struct conn *conn = conn_new();

	must(!rdma_create_id(conn->channel, &conn->id, NULL, RDMA_PS_TCP));
	must(!rdma_resolve_addr(conn->id, NULL, (struct sockaddr *)to, PATIENCE_MS));
	must(next_event(conn, PATIENCE_MS) == RDMA_CM_EVENT_ADDR_RESOLVED);
	must(!rdma_resolve_route(conn->id, PATIENCE_MS));
	must(next_event(conn, PATIENCE_MS) == RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_qp(conn);
	return conn;
}

void conn_request(struct conn *conn, const void *data, size_t size)
{
	struct rdma_conn_param param = defaults;

	param.private_data = data;
	param.private_data_len = size;
	must(!rdma_connect(conn->id, &param));
}

bool conn_accepted(struct conn *conn)
{
	int event = next_event(conn, PATIENCE_MS);

	if (event != RDMA_CM_EVENT_ESTABLISHED && event != RDMA_CM_EVENT_REJECTED)
		die("connecting ended with event %d", event);
	return event == RDMA_CM_EVENT_ESTABLISHED;
}

struct conn *conn_open(const struct sockaddr *to, const void *data, size_t size)
{
	struct conn *conn = conn_prepare(to);

	conn_request(conn, data, size);
	if (conn_accepted(conn))
		return conn;
	conn_close(conn);
	return NULL;
}

void conn_close(struct conn *conn)
{
	rdma_disconnect(conn->id);
	rdma_destroy_qp(conn->id);
	must(!ibv_dereg_mr(conn->mr));
	must(!ibv_destroy_cq(conn->sends) && !ibv_destroy_cq(conn->receives));
	must(!rdma_destroy_id(conn->id));
	rdma_destroy_event_channel(conn->channel);
	free(conn->data);
	free(conn);
}

struct rdma_cm_id *conn_listen(const struct sockaddr *addr)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	must(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	must(!rdma_bind_addr(id, (struct sockaddr *)addr));
	must(!rdma_listen(id, 16));
	return id;
}

struct conn *conn_accept(struct rdma_cm_id *listener, void *data, size_t size, unsigned int ms)
{
	struct rdma_cm_event *event = take_event(listener->channel, (int)ms);
	struct rdma_conn_param param = defaults;
	struct conn *conn;

	if (!event)
		return NULL;
	must(event->event == RDMA_CM_EVENT_CONNECT_REQUEST);
	must(event->param.conn.private_data_len >= size);
	memcpy(data, event->param.conn.private_data, size);
	param.responder_resources = event->param.conn.responder_resources;
	param.initiator_depth = 0;

	conn = conn_new();
	conn->id = event->id;
	rdma_ack_cm_event(event);
	must(!rdma_migrate_id(conn->id, conn->channel));
	create_qp(conn);
	conn->hung_up = rdma_accept(conn->id, &param) ||
			next_event(conn, PATIENCE_MS) != RDMA_CM_EVENT_ESTABLISHED;
	return conn;
}

bool conn_hung_up(struct conn *conn)
{
	if (!conn->hung_up && next_event(conn, 0) >= 0) {
		conn->hung_up = true;
		rdma_disconnect(conn->id);
	}
	return conn->hung_up;
}

/* Returns false if the far end hangs up first. */
static bool await(struct conn *conn, struct ibv_cq *cq, struct ibv_wc *wc)
{
	uint64_t deadline = now_ms() + PATIENCE_MS;

	for (;;) {
		bool over = conn_hung_up(conn);

		if (ibv_poll_cq(cq, 1, wc) == 1)
			return wc->status == IBV_WC_SUCCESS;
		if (over)
			return false;
		if (now_ms() > deadline)
			die("the far end neither answers nor hangs up");
		sleep_ms(1);
	}
}

static bool post(struct conn *conn, enum ibv_wr_opcode op, uint32_t key, uint64_t addr, size_t size)
{
	struct ibv_sge sge = { (uintptr_t)conn->data, size, conn->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = !!size,
		.opcode = op,
		.wr.rdma = { addr, key },
	};

	must(size <= CONN_DATA_SIZE);
	return !conn_hung_up(conn) && !ibv_post_send(conn->id->qp, &wr, &bad);
}

bool conn_rdma(struct conn *conn, enum ibv_wr_opcode op, uint32_t key, uint64_t addr, size_t size)
{
	struct ibv_wc wc;

	return post(conn, op, key, addr, size) && await(conn, conn->sends, &wc);
}

bool conn_send(struct conn *conn, const void *data, size_t size)
{
	memcpy(conn->data, data, size);
	return conn_rdma(conn, IBV_WR_SEND, 0, 0, size);
}

void conn_burst(struct conn *conn, const void *data, size_t size, unsigned int count)
{
	struct ibv_send_wr wr[DEPTH], *bad;
	struct ibv_sge sge[DEPTH];

	must(count && count <= DEPTH && count * size <= CONN_DATA_SIZE);
	memcpy(conn->data, data, count * size);
	for (unsigned int i = 0; i < count; i++) {
		sge[i] = (struct ibv_sge){ (uintptr_t)conn->data + i * size, size, conn->mr->lkey };
		wr[i] = (struct ibv_send_wr){
			.next = i + 1 < count ? &wr[i + 1] : NULL,
			.sg_list = &sge[i],
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
		};
	}
	must(!ibv_post_send(conn->id->qp, wr, &bad));
}

static size_t unpack(struct conn *conn, const struct ibv_wc *wc, void *data, size_t max)
{
	must(wc->byte_len && wc->byte_len <= max);
	memcpy(data, slot(conn, wc->wr_id), wc->byte_len);
	if (!conn->hung_up)
		post_receive(conn, wc->wr_id);
	return wc->byte_len;
}

size_t conn_poll(struct conn *conn, void *data, size_t max)
{
	struct ibv_wc wc;

	if (ibv_poll_cq(conn->receives, 1, &wc) != 1 || wc.status != IBV_WC_SUCCESS)
		return 0;
	return unpack(conn, &wc, data, max);
}

size_t conn_receive(struct conn *conn, void *data, size_t max)
{
	struct ibv_wc wc;

	return await(conn, conn->receives, &wc) ? unpack(conn, &wc, data, max) : 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Connecting, accepting and tearing down through the RDMA connection manager. See conn.h. */
#include <linux/rcupdate.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_sa.h>

#include "compat.h"
#include "fabric/conn.h"

/* Short: a live neighbour answers ARP at once, and the node list may have many dead nodes. */
#define ADDR_TIMEOUT_MS		1000
/* Resend after 4.096 us << 16, or 268 ms. RoCE's default can be most of the suspicion time. */
#define ACK_TIMEOUT		16
#define MAX_RETRIES		7
#define SIW_QUIRK_PERIOD	(HZ / 4)

void ocm_conn_init(struct ocm_conn *conn, void (*failed)(void *owner, int error), void *owner)
{
	*conn = (struct ocm_conn){ .vector = -1, .failed = failed, .owner = owner };
	init_waitqueue_head(&conn->wait);
}

void ocm_conn_fail(struct ocm_conn *conn, int error)
{
	if (cmpxchg(&conn->error, 0, error))
		return;
	wake_up_all(&conn->wait);
	conn->failed(conn->owner, error);
}

int ocm_wc_error(const struct ib_wc *wc)
{
	switch (wc->status) {
	case IB_WC_WR_FLUSH_ERR:
		return -ECONNRESET;
	case IB_WC_RETRY_EXC_ERR:
	case IB_WC_RNR_RETRY_EXC_ERR:
		return -ETIMEDOUT;
	case IB_WC_LOC_LEN_ERR:
		return -EPROTO;
	default:
		pr_warn_ratelimited("%s: %s\n", dev_name(&wc->qp->device->dev),
				    ib_wc_status_msg(wc->status));
		return -EIO;
	}
}

static void conn_set_stage(struct ocm_conn *conn, enum ocm_conn_stage stage)
{
	WRITE_ONCE(conn->stage, stage);
	wake_up_all(&conn->wait);
}

static int conn_wait_stage(struct ocm_conn *conn, enum ocm_conn_stage stage, unsigned long timeout)
{
	if (!wait_event_idle_timeout(conn->wait, READ_ONCE(conn->stage) >= stage ||
				     ocm_conn_error(conn), timeout))
		ocm_conn_fail(conn, -EHOSTUNREACH);
	return ocm_conn_error(conn);
}

static int conn_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ocm_conn *conn = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		conn_set_stage(conn, OCM_CONN_HAS_ADDR);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		conn_set_stage(conn, OCM_CONN_HAS_ROUTE);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		conn_set_stage(conn, OCM_CONN_ESTABLISHED);
		break;
	case RDMA_CM_EVENT_REJECTED:
		ocm_conn_fail(conn, event->status == IB_CM_REJ_STALE_CONN ? -EAGAIN :
									    -ECONNREFUSED);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		ocm_conn_fail(conn, -EHOSTUNREACH);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		ocm_conn_fail(conn, -ENODEV);
		break;
	default:
		ocm_conn_fail(conn, -ECONNRESET);
		break;
	}
	return 0;
}

static void conn_qp_event(struct ib_event *event, void *context)
{
	struct ocm_conn *conn = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		/* Data arrived before the connection manager's last handshake message. */
		rdma_notify(conn->id, event->event);
		break;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		ocm_conn_fail(conn, -EIO);
		break;
	default:
		break;
	}
}

unsigned int ocm_port_mtu(const struct rdma_cm_id *id)
{
	const struct rdma_dev_addr *addr = &id->route.addr.dev_addr;
	enum ib_mtu mtu = IB_MTU_256;
	struct ib_port_attr port;
	struct net_device *net;

	/* On Ethernet, a VLAN's MTU can be below its port's, and ib_query_port() takes rtnl. */
	net = rdma_protocol_ib(id->device, id->port_num) ? NULL :
	      dev_get_by_index(addr->net, addr->bound_dev_if);
	if (net)
		mtu = iboe_get_mtu(READ_ONCE(net->mtu));
	else if (!ib_query_port(id->device, id->port_num, &port))
		mtu = port.active_mtu;
	dev_put(net);
	return max(ib_mtu_enum_to_int(mtu), 256);
}

/*
 * rdma_destroy_id() unblocks a removal of the device before it puts the id's GID entry, so
 * the entry can outlive the GID table. A reference to the device makes the removal wait.
 */
void ocm_destroy_cm_id(struct rdma_cm_id *id)
{
	struct ib_device *device = READ_ONCE(id->device);
	bool held = device && ib_device_try_get(device);

	rdma_destroy_id(id);
	if (held)
		ib_device_put(device);
}

/* Setting even 0 would override the site's default for RoCE. */
static void conn_set_tos(struct rdma_cm_id *id, u8 tos)
{
	if (tos)
		rdma_set_service_type(id, tos);
}

int ocm_conn_resolve(struct ocm_conn *conn, const struct ocm_route *route)
{
	union ocm_addr from = route->from, to = route->to;
	bool same_family = from.sa.sa_family == to.sa.sa_family;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(&init_net, conn_cm_event, conn, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	conn->id = id;
	conn_set_tos(id, route->tos);

	/* Exclude device removal, which makes the core warn, or leave a request to a freed id. */
	rdma_lock_handler(id);
	err = rdma_resolve_addr(id, same_family ? &from.sa : NULL, &to.sa, ADDR_TIMEOUT_MS);
	rdma_unlock_handler(id);
	if (err == -ENODEV || err == -EADDRNOTAVAIL)
		return -ENODEV;
	if (err)
		return err == -ENOMEM ? err : -EHOSTUNREACH;
	err = conn_wait_stage(conn, OCM_CONN_HAS_ADDR, route->timeout);
	if (err)
		return err;

	/* On InfiniBand, keep the timeout that follows from the subnet manager's path. */
	if (rdma_protocol_roce(id->device, id->port_num))
		rdma_set_ack_timeout(id, ACK_TIMEOUT);
	err = rdma_resolve_route(id, jiffies_to_msecs(route->timeout));
	if (!err)
		err = conn_wait_stage(conn, OCM_CONN_HAS_ROUTE, route->timeout);
	if (err)
		return err;

	/* RoCE takes the path's MTU from this end alone, and the far end drops what is larger. */
	if (id->route.path_rec)
		id->route.path_rec->mtu = min_t(u8, id->route.path_rec->mtu,
						ib_mtu_int_to_enum(route->max_mtu));
	return 0;
}

void ocm_conn_adopt(struct ocm_conn *conn, const struct ocm_incoming *incoming)
{
	conn->id = incoming->id;
	conn->id->context = conn;
	conn->id->event_handler = conn_cm_event;
	conn->peer_reads = incoming->reads;
}

int ocm_conn_create_qp(struct ocm_conn *conn, struct ocm_pd *pd,
		       const struct ib_qp_cap *cap, enum ib_poll_context context)
{
	struct ib_qp_init_attr attr = {
		.event_handler = conn_qp_event,
		.qp_context = conn,
		.cap = *cap,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_device *device = conn->id->device;
	struct ib_cq *cq;
	int err, size;

	err = ocm_pd_attach(pd, conn);
	if (err)
		return err;

	conn->receives = cap->max_recv_wr;
	attr.cap.max_send_wr++;
	attr.cap.max_recv_wr++;
	attr.cap.max_recv_sge = 1;

	/* After an error, even unsignalled work requests complete. */
	size = attr.cap.max_send_wr + attr.cap.max_recv_wr;
	if (conn->vector < 0 || device->num_comp_vectors < 2)
		cq = ib_alloc_cq_any(device, conn, size, context);
	else
		cq = ib_alloc_cq(device, conn, size, conn->vector % device->num_comp_vectors, context);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	conn->cq = cq;
	attr.send_cq = cq;
	attr.recv_cq = cq;
	return rdma_create_qp(conn->id, pd->ib_pd, &attr);
}

int ocm_conn_connect(struct ocm_conn *conn, const void *data, u8 size, unsigned long timeout)
{
	const struct ib_device_attr *attrs = &conn->id->device->attrs;
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = size,
		.initiator_depth = min_t(int, attrs->max_qp_init_rd_atom, U8_MAX),
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = MAX_RETRIES,
	};

	return rdma_connect(conn->id, &param) ?:
	       conn_wait_stage(conn, OCM_CONN_ESTABLISHED, timeout);
}

static void conn_siw_quirk_done(struct ib_cq *cq, struct ib_wc *wc)
{
}

static void conn_siw_quirk_work(struct work_struct *work)
{
	struct ocm_conn *conn = container_of(work, struct ocm_conn, siw_quirk.work);
	static struct ib_cqe cqe = { .done = conn_siw_quirk_done };
	struct ib_sge empty = {};
	struct ib_rdma_wr write = {
		.wr = { .wr_cqe = &cqe, .opcode = IB_WR_RDMA_WRITE, .sg_list = &empty, .num_sge = 1 },
	};

	if (!ocm_conn_error(conn) && !ib_post_send(conn->id->qp, &write.wr, NULL))
		queue_delayed_work(ocm_system_unbound_wq, &conn->siw_quirk, SIW_QUIRK_PERIOD);
}

void ocm_conn_siw_quirk_start(struct ocm_conn *conn)
{
	INIT_DELAYED_WORK(&conn->siw_quirk, conn_siw_quirk_work);
	if (conn->id->device->ops.driver_id == RDMA_DRIVER_SIW)
		queue_delayed_work(ocm_system_unbound_wq, &conn->siw_quirk, SIW_QUIRK_PERIOD);
}

void ocm_conn_siw_quirk_stop(struct ocm_conn *conn)
{
	cancel_delayed_work_sync(&conn->siw_quirk);
}

int ocm_conn_accept(struct ocm_conn *conn, u8 tos)
{
	struct rdma_cm_id *id = conn->id;
	struct rdma_conn_param param = {
		.responder_resources = min_t(int, id->device->attrs.max_qp_rd_atom,
					     conn->peer_reads),
		.rnr_retry_count = MAX_RETRIES,
	};
	int err;

	conn_set_tos(id, tos);
	rdma_lock_handler(id);
	err = rdma_accept(id, &param);
	rdma_unlock_handler(id);
	return err;
}

void ocm_conn_stop(struct ocm_conn *conn)
{
	if (conn->stopped)
		return;
	conn->stopped = true;
	ocm_conn_fail(conn, -ESHUTDOWN);
	if (!conn->id || !conn->id->qp)
		return;

	/* This fails if @conn never connected, but draining stops the queue pair anyway. */
	rdma_disconnect(conn->id);
	ib_drain_sq(conn->id->qp);
	if (conn->receives)
		ib_drain_rq(conn->id->qp);
	conn->drained = get_state_synchronize_rcu();
}

void ocm_conn_destroy(struct ocm_conn *conn)
{
	ocm_conn_stop(conn);
	if (conn->id && conn->id->qp) {
		/* The drain's softirq may still re-arm the CQ, and ib_free_cq() does not wait. */
		cond_synchronize_rcu(conn->drained);
		rdma_destroy_qp(conn->id);
	}
	if (conn->cq)
		ib_free_cq(conn->cq);
	if (conn->id)
		ocm_destroy_cm_id(conn->id);
	ocm_pd_detach(conn);
}

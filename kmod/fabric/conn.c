// SPDX-License-Identifier: GPL-2.0-only
/* Connecting, accepting and tearing down through the RDMA connection manager. See conn.h. */
#include <linux/rcupdate.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_sa.h>
#include <rdma/rdma_cm_ib.h>

#include "compat.h"
#include "fabric/conn.h"

/* Enough for ARP's second request, and no more: the node list may have many dead nodes. */
#define ADDR_TIMEOUT_MS		1500
#define DRAIN_TIMEOUT		(10 * HZ)
#define MAX_RETRIES		7
#define SIW_QUIRK_PERIOD	(HZ / 4)

static const char rejection[] = "oncilla";

void ocm_conn_init(struct ocm_conn *conn, void (*failed)(void *owner, int error), void *owner)
{
	/* Some iWARP devices begin a connection with a read of their own, so ask for one. */
	*conn = (struct ocm_conn){ .vector = -1, .reads = 1, .failed = failed, .owner = owner };
	INIT_LIST_HEAD(&conn->entry);
	init_waitqueue_head(&conn->wait);
	init_completion(&conn->flushed);
}

void ocm_conn_fail(struct ocm_conn *conn, int error)
{
	if (cmpxchg(&conn->error, 0, error))
		return;
	wake_up_all(&conn->wait);
	conn->failed(conn->owner, error);
}

int ocm_wc_error(const struct ib_cq *cq, const struct ib_wc *wc)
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
		pr_warn_ratelimited("%s: %s\n", dev_name(&cq->device->dev),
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

/*
 * iWARP drivers disagree about the status of a rejection, so ours carry private data. After a TCP
 * reset irdma reports our own request as such.
 */
static int conn_rejection_error(struct rdma_cm_id *id, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;

	if (rdma_protocol_iwarp(id->device, id->port_num))
		return param->private_data_len >= sizeof(rejection) &&
		       !memcmp(param->private_data, rejection, sizeof(rejection)) ? -EBUSY :
										    -ECONNREFUSED;
	switch (event->status) {
	case IB_CM_REJ_INVALID_SERVICE_ID:
		return -ECONNREFUSED;
	case IB_CM_REJ_STALE_CONN:
		return -EAGAIN;
	default:
		return -EBUSY;
	}
}

void ocm_reject(struct rdma_cm_id *id)
{
	rdma_reject(id, rejection, sizeof(rejection), IB_CM_REJ_CONSUMER_DEFINED);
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
		ocm_conn_fail(conn, conn_rejection_error(id, event));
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

/* Setting even 0 would override the site's default. */
static void conn_set_options(struct rdma_cm_id *id, struct ocm_conn_options options)
{
	if (options.tos)
		rdma_set_service_type(id, options.tos);
	if (options.ack_timeout)
		rdma_set_ack_timeout(id, options.ack_timeout);
}

/*
 * On InfiniBand a route is a query to the subnet manager, so reuse a known one. RoCE works it out
 * locally, and gives each connection a flow label of its own.
 */
static int conn_resolve_route(struct ocm_conn *conn, const struct ocm_route *route)
{
	const struct rdma_cm_id *known = route->known ? route->known->id : NULL;
	struct rdma_cm_id *id = conn->id;
	struct sa_path_rec path;

	if (!known || known->device != id->device || known->port_num != id->port_num ||
	    !rdma_protocol_ib(id->device, id->port_num))
		return rdma_resolve_route(id, jiffies_to_msecs(route->timeout)) ?:
		       conn_wait_stage(conn, OCM_CONN_HAS_ROUTE, route->timeout);

	path = *known->route.path_rec;
	path.mtu = route->known->path_mtu;
	return rdma_set_ib_path(id, &path);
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
	conn_set_options(id, route->options);

	/* Exclude device removal, which makes the core warn, or leave a request to a freed id. */
	rdma_lock_handler(id);
	err = rdma_resolve_addr(id, same_family ? &from.sa : NULL, &to.sa, ADDR_TIMEOUT_MS);
	rdma_unlock_handler(id);
	if (err == -ENODEV || err == -EADDRNOTAVAIL)
		return -ENODEV;
	if (err)
		return err == -ENOMEM ? err : -EHOSTUNREACH;
	err = conn_wait_stage(conn, OCM_CONN_HAS_ADDR, route->timeout) ?:
	      conn_resolve_route(conn, route);
	if (err || !id->route.path_rec)
		return err;

	/* RoCE takes the path's MTU from this end alone, and the far end drops what is larger. */
	conn->path_mtu = id->route.path_rec->mtu;
	id->route.path_rec->mtu = min_t(u8, conn->path_mtu, ib_mtu_int_to_enum(route->max_mtu));
	return 0;
}

void ocm_conn_adopt(struct ocm_conn *conn, const struct ocm_incoming *incoming)
{
	conn->id = incoming->id;
	conn->id->context = conn;
	conn->id->event_handler = conn_cm_event;
	conn->reads = incoming->reads;
	conn->unanswered = true;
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
	int size;

	if (device != pd->ib_pd->device)
		return -ENODEV;
	conn->pd = ocm_pd_get(pd);
	conn->receives = cap->max_recv_wr;
	attr.cap.max_send_wr++;
	attr.cap.max_recv_wr++;
	attr.cap.max_recv_sge = 1;

	/* After an error, even unsignalled work requests complete. */
	size = attr.cap.max_send_wr + attr.cap.max_recv_wr;
	if (conn->vector < 0)
		cq = ib_alloc_cq_any(device, conn, size, context);
	else
		cq = ib_alloc_cq(device, conn, size, conn->vector, context);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	conn->cq = cq;
	attr.send_cq = cq;
	attr.recv_cq = cq;
	return rdma_create_qp(conn->id, pd->ib_pd, &attr) ?: ocm_device_attach(conn);
}

int ocm_conn_connect(struct ocm_conn *conn, const void *data, u8 size, unsigned long timeout)
{
	const struct ib_device_attr *attrs = &conn->id->device->attrs;
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = size,
		.initiator_depth = min_t(int, attrs->max_qp_init_rd_atom, conn->reads),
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

int ocm_conn_accept(struct ocm_conn *conn, struct ocm_conn_options options)
{
	struct rdma_cm_id *id = conn->id;
	struct rdma_conn_param param = {
		.responder_resources = min_t(int, id->device->attrs.max_qp_rd_atom, conn->reads),
		.rnr_retry_count = MAX_RETRIES,
	};
	int err;

	conn_set_options(id, options);
	conn->unanswered = false;
	rdma_lock_handler(id);
	err = rdma_accept(id, &param);
	rdma_unlock_handler(id);
	return err;
}

static void conn_marker_done(struct ib_cq *cq, struct ib_wc *wc)
{
	complete(&container_of(wc->wr_cqe, struct ocm_conn, marker)->flushed);
}

/* As ib_drain_qp(), which neither reports a failure nor gives up on a silent device. */
static bool conn_flush(struct ocm_conn *conn)
{
	struct ib_rdma_wr send = {
		.wr = { .wr_cqe = &conn->marker, .opcode = IB_WR_RDMA_WRITE },
	};
	struct ib_recv_wr receive = { .wr_cqe = &conn->marker };
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct ib_qp *qp = conn->id->qp;
	/* A link has many queue pairs, and one long wait for a silent device is enough. */
	unsigned long timeout = READ_ONCE(conn->pd->undrained) ? HZ / 4 : DRAIN_TIMEOUT;

	conn->marker.done = conn_marker_done;
	if (ib_modify_qp(qp, &attr, IB_QP_STATE) || ib_post_send(qp, &send.wr, NULL) ||
	    !wait_for_completion_timeout(&conn->flushed, timeout))
		return false;
	return !conn->receives || (!ib_post_recv(qp, &receive, NULL) &&
				   wait_for_completion_timeout(&conn->flushed, timeout));
}

bool ocm_conn_drain(struct ocm_conn *conn)
{
	if (conn->stopped)
		return conn->drained;
	conn->stopped = true;
	ocm_conn_fail(conn, -ESHUTDOWN);
	conn->drained = true;
	if (!conn->id || !conn->id->qp)
		return true;

	/* This fails if @conn never connected, but flushing stops the queue pair anyway. */
	if (!conn->unanswered)
		rdma_disconnect(conn->id);
	conn->drained = conn_flush(conn);
	WRITE_ONCE(conn->pd->undrained, !conn->drained);
	conn->drained_at = get_state_synchronize_rcu();
	if (!conn->drained)
		pr_warn_ratelimited("%s: a queue pair could not be drained\n",
				    dev_name(&conn->id->device->dev));
	return conn->drained;
}

/*
 * A device whose firmware has stalled may refuse, and then can still use the memory of what was
 * posted. Nothing may be freed until it gives in or is removed.
 */
static void conn_destroy_qp(struct ocm_conn *conn)
{
	struct ib_qp *qp = conn->id->qp;
	bool removed = false;

	/* It hides a failure, but the CQ is still in use after one. */
	rdma_destroy_qp(conn->id);
	while (atomic_read(&conn->cq->usecnt) && !removed) {
		pr_err_ratelimited("%s cannot destroy a queue pair: reset it, or reload its driver\n",
				   dev_name(&conn->id->device->dev));
		schedule_timeout_idle(HZ);
		removed = ocm_pd_device_removed(conn->pd);
		ib_destroy_qp(qp);
	}
}

static void conn_destroy_queues(struct ocm_conn *conn)
{
	if (conn->id && conn->id->qp) {
		ocm_device_detach(conn);
		/* The last completion's softirq may still re-arm the CQ, and ib_free_cq() does not wait. */
		cond_synchronize_rcu(conn->drained_at);
		conn_destroy_qp(conn);
		if (!conn->drained)
			synchronize_rcu();
	}
	if (conn->cq)
		ib_free_cq(conn->cq);
	conn->cq = NULL;
}

void ocm_conn_stop(struct ocm_conn *conn)
{
	/* Only destroying the queues ends the work that the device did not flush. */
	if (!ocm_conn_drain(conn))
		conn_destroy_queues(conn);
}

void ocm_conn_destroy(struct ocm_conn *conn)
{
	ocm_conn_stop(conn);
	conn_destroy_queues(conn);
	if (conn->unanswered) {
		rdma_lock_handler(conn->id);
		ocm_reject(conn->id);
		rdma_unlock_handler(conn->id);
	}
	if (conn->id)
		ocm_destroy_cm_id(conn->id);
	ocm_pd_put(conn->pd);
}

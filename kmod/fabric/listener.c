// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "fabric/listener.h"
#include "fabric/mr.h"

#define BACKLOG		128
#define RETRY_INTERVAL	(HZ / 4)

struct ocm_listener {
	union ocm_addr addr;
	bool (*incoming)(const struct ocm_incoming *incoming);
	struct mutex lock;		/* protects id and closing; CM events do not take it */
	struct rdma_cm_id *id;
	bool closing;
	bool stale;			/* id is on a device that no longer has the address */
	struct delayed_work restart;
};

static int listener_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ocm_listener *listener = id->context;
	struct ocm_incoming incoming;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		incoming = (struct ocm_incoming){
			.id = id,
			.data = event->param.conn.private_data,
			.size = event->param.conn.private_data_len,
			/* Some iWARP drivers swap the two, and our peers set only one. */
			.reads = max(event->param.conn.responder_resources,
				     event->param.conn.initiator_depth),
		};
		if (listener->incoming(&incoming))
			return 0;
		ocm_reject(id);
		/* The core destroys the new id. */
		return -ECONNREFUSED;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		WRITE_ONCE(listener->stale, true);
		mod_delayed_work(system_long_wq, &listener->restart, 0);
		return 0;
	default:
		return 0;
	}
}

static int listener_start(struct ocm_listener *listener)
{
	union ocm_addr addr = listener->addr;
	struct rdma_cm_id *id;
	int err;

	lockdep_assert_held(&listener->lock);

	id = rdma_create_id(&init_net, listener_cm_event, listener, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);

	WRITE_ONCE(listener->stale, false);
	err = rdma_bind_addr(id, &addr.sa);
	/* Loopback and wildcard addresses bind to no device. */
	if (!err && !id->device)
		err = -ENODEV;
	if (!err)
		err = rdma_listen(id, BACKLOG);
	if (err) {
		ocm_destroy_cm_id(id);
		return err;
	}
	listener->id = id;
	return 0;
}

static void listener_stop(struct ocm_listener *listener)
{
	lockdep_assert_held(&listener->lock);

	if (listener->id)
		ocm_destroy_cm_id(listener->id);
	listener->id = NULL;
}

/* Polls, since no single event says that a device, an address and a GID are all back. */
static void listener_restart_work(struct work_struct *work)
{
	struct ocm_listener *listener = container_of(work, struct ocm_listener, restart.work);

	mutex_lock(&listener->lock);
	if (READ_ONCE(listener->stale))
		listener_stop(listener);
	if (!listener->id && !listener->closing && listener_start(listener))
		queue_delayed_work(system_long_wq, &listener->restart, RETRY_INTERVAL);
	mutex_unlock(&listener->lock);
}

struct ocm_listener *ocm_listener_create(const union ocm_addr *addr,
					 bool (*incoming)(const struct ocm_incoming *incoming))
{
	struct ocm_listener *listener;
	int err;

	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->addr = *addr;
	listener->incoming = incoming;
	mutex_init(&listener->lock);
	INIT_DELAYED_WORK(&listener->restart, listener_restart_work);

	mutex_lock(&listener->lock);
	err = listener_start(listener);
	mutex_unlock(&listener->lock);
	if (err) {
		ocm_listener_destroy(listener);
		return ERR_PTR(err);
	}
	return listener;
}

void ocm_listener_destroy(struct ocm_listener *listener)
{
	mutex_lock(&listener->lock);
	listener->closing = true;
	listener_stop(listener);
	mutex_unlock(&listener->lock);

	cancel_delayed_work_sync(&listener->restart);
	kfree(listener);
}

bool ocm_listener_port(struct ocm_listener *listener, struct ocm_port_info *info)
{
	bool listening;

	mutex_lock(&listener->lock);
	listening = listener->id && !READ_ONCE(listener->stale);
	if (listening) {
		strscpy(info->device, dev_name(&listener->id->device->dev), sizeof(info->device));
		info->port = listener->id->port_num;
		info->mtu = ocm_port_mtu(listener->id);
		info->numa_node = ibdev_to_node(listener->id->device);
		info->key_room = ocm_device_key_room(listener->id->device);
	}
	mutex_unlock(&listener->lock);
	return listening;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * RDMA device removal. Each protection domain holds a reference to its device, and each
 * connection with a queue pair is listed on its device. Removal fails the listed connections,
 * and waits until their owners have put the last protection domain.
 */
#include <linux/slab.h>

#include "compat.h"
#include "fabric/conn.h"
#include "fabric/device.h"

struct ocm_rdma_device {
	struct list_head entry;		/* empty once removal has begun */
	struct ib_device *ib;
	struct list_head conns;
	refcount_t users;		/* protection domains, plus one until removal */
	struct completion unused;
};

struct workqueue_struct *ocm_io_wq;

/* Protects devices, and each device's conns. A connection's @failed may run under it. */
static DEFINE_MUTEX(devices_lock);
static LIST_HEAD(devices);

static struct ocm_rdma_device *fabric_device_get(struct ib_device *ib)
{
	struct ocm_rdma_device *device, *found = NULL;

	mutex_lock(&devices_lock);
	list_for_each_entry(device, &devices, entry) {
		if (device->ib == ib) {
			refcount_inc(&device->users);
			found = device;
			break;
		}
	}
	mutex_unlock(&devices_lock);
	return found;
}

static void fabric_device_put(struct ocm_rdma_device *device)
{
	if (refcount_dec_and_test(&device->users))
		complete(&device->unused);
}

struct ocm_pd *ocm_pd_create(struct ib_device *ib)
{
	struct ocm_pd *pd;
	int err = -ENODEV;

	pd = kzalloc(sizeof(*pd), GFP_KERNEL);
	if (!pd)
		return ERR_PTR(-ENOMEM);

	pd->device = fabric_device_get(ib);
	if (!pd->device)
		goto free_pd;

	pd->ib_pd = ib_alloc_pd(ib, 0);
	if (IS_ERR(pd->ib_pd)) {
		err = PTR_ERR(pd->ib_pd);
		goto put_device;
	}
	kref_init(&pd->ref);
	return pd;

put_device:
	fabric_device_put(pd->device);
free_pd:
	kfree(pd);
	return ERR_PTR(err);
}

static void pd_release(struct kref *ref)
{
	struct ocm_pd *pd = container_of(ref, struct ocm_pd, ref);

	ib_dealloc_pd(pd->ib_pd);
	fabric_device_put(pd->device);
	kfree(pd);
}

void ocm_pd_put(struct ocm_pd *pd)
{
	if (pd)
		kref_put(&pd->ref, pd_release);
}

int ocm_pd_attach(struct ocm_pd *pd, struct ocm_conn *conn)
{
	struct ocm_rdma_device *device = pd->device;
	int err = -ENODEV;

	mutex_lock(&devices_lock);
	if (!list_empty(&device->entry) && device->ib == conn->id->device) {
		list_add(&conn->entry, &device->conns);
		kref_get(&pd->ref);
		conn->pd = pd;
		err = 0;
	}
	mutex_unlock(&devices_lock);
	return err;
}

void ocm_pd_detach(struct ocm_conn *conn)
{
	if (!conn->pd)
		return;
	mutex_lock(&devices_lock);
	list_del(&conn->entry);
	mutex_unlock(&devices_lock);
	ocm_pd_put(conn->pd);
	conn->pd = NULL;
}

static struct ib_client fabric_client;

static int fabric_device_add(struct ib_device *ib)
{
	struct ocm_rdma_device *device;

	device = kzalloc(sizeof(*device), GFP_KERNEL);
	if (!device)
		return -ENOMEM;
	device->ib = ib;
	INIT_LIST_HEAD(&device->conns);
	refcount_set(&device->users, 1);
	init_completion(&device->unused);
	ib_set_client_data(ib, &fabric_client, device);

	mutex_lock(&devices_lock);
	list_add(&device->entry, &devices);
	mutex_unlock(&devices_lock);
	return 0;
}

static void fabric_device_remove(struct ib_device *ib, void *data)
{
	struct ocm_rdma_device *device = data;
	struct ocm_conn *conn;

	mutex_lock(&devices_lock);
	list_del_init(&device->entry);
	list_for_each_entry(conn, &device->conns, entry)
		ocm_conn_fail(conn, -ENODEV);
	mutex_unlock(&devices_lock);

	/* This wait is bounded: owners destroy failed connections without the peer's help. */
	fabric_device_put(device);
	wait_for_completion(&device->unused);
	kfree(device);
}

static struct ib_client fabric_client = {
	.name = KBUILD_MODNAME,
	.add = fabric_device_add,
	.remove = fabric_device_remove,
};

int ocm_fabric_init(void)
{
	int err;

	ocm_io_wq = alloc_workqueue("ocm_io", OCM_WQ_PERCPU | WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	if (!ocm_io_wq)
		return -ENOMEM;

	err = ib_register_client(&fabric_client);
	if (err)
		destroy_workqueue(ocm_io_wq);
	return err;
}

void ocm_fabric_exit(void)
{
	ib_unregister_client(&fabric_client);
	destroy_workqueue(ocm_io_wq);
}

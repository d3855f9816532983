// SPDX-License-Identifier: GPL-2.0-only
/*
 * Devices and their protection domains (PDs). Each PD holds a reference to its device, and each
 * connection with a queue pair is listed on its device. Removal fails the listed connections,
 * and waits until their owners have put the last PD.
 */
#include <linux/slab.h>

#include "compat.h"
#include "fabric/conn.h"
#include "fabric/device.h"

struct ocm_rdma_device {
	struct list_head entry;		/* empty once removal has begun */
	struct ib_device *ib;
	struct list_head conns;
	refcount_t users;		/* PDs, plus one until removal */
	atomic_t keys;
	struct completion unused;
};

struct workqueue_struct *ocm_io_wq;

/* Protects devices, their conns, and the fencing of PDs. A connection's @failed may run under it. */
static DEFINE_MUTEX(devices_lock);
static LIST_HEAD(devices);
static atomic_t last_serial;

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

void ocm_pd_renew(struct ocm_pd *pd)
{
	pd->serial = atomic_inc_return(&last_serial) ?: atomic_inc_return(&last_serial);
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
	ocm_pd_renew(pd);
	INIT_LIST_HEAD(&pd->quarantine);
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
	struct ocm_quarantined *memory, *next;
	bool empty = true;

	list_for_each_entry_safe(memory, next, &pd->quarantine, entry)
		empty &= memory->release(memory);
	/* Otherwise leak it: a key that is left would work for the next PD with this number. */
	if (empty || ocm_pd_device_removed(pd))
		ib_dealloc_pd(pd->ib_pd);
	fabric_device_put(pd->device);
	kfree(pd);
}

void ocm_pd_put(struct ocm_pd *pd)
{
	if (pd)
		kref_put(&pd->ref, pd_release);
}

bool ocm_pd_device_removed(const struct ocm_pd *pd)
{
	return list_empty(&pd->device->entry);
}

bool ocm_pd_usable(const struct ocm_pd *pd)
{
	return !READ_ONCE(pd->fenced) && !ocm_pd_device_removed(pd);
}

void ocm_pd_fence(struct ocm_pd *pd, struct ocm_quarantined *memory)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct ocm_conn *conn;

	mutex_lock(&devices_lock);
	list_add(&memory->entry, &pd->quarantine);
	list_for_each_entry(conn, &pd->device->conns, entry) {
		if (conn->pd != pd)
			continue;
		/* The owner may be waiting for our caller, so do not leave this to it. */
		ib_modify_qp(conn->id->qp, &attr, IB_QP_STATE);
		ocm_conn_fail(conn, -EIO);
	}
	WRITE_ONCE(pd->fenced, true);
	mutex_unlock(&devices_lock);
}

int ocm_device_attach(struct ocm_conn *conn)
{
	bool usable;

	mutex_lock(&devices_lock);
	usable = ocm_pd_usable(conn->pd);
	if (usable)
		list_add(&conn->entry, &conn->pd->device->conns);
	mutex_unlock(&devices_lock);
	return usable ? 0 : -ENODEV;
}

void ocm_device_detach(struct ocm_conn *conn)
{
	mutex_lock(&devices_lock);
	list_del_init(&conn->entry);
	mutex_unlock(&devices_lock);
}

atomic_t *ocm_pd_keys(const struct ocm_pd *pd)
{
	return &pd->device->keys;
}

int ocm_device_keys(struct ib_device *ib)
{
	struct ocm_rdma_device *device = fabric_device_get(ib);
	int keys = 0;

	if (device) {
		keys = atomic_read(&device->keys);
		fabric_device_put(device);
	}
	return keys;
}

/* No driver answers ib_get_vector_affinity(). mlx5 starts with the CPUs nearest to the card. */
unsigned int ocm_device_vector_cpu(struct ib_device *ib, unsigned int vector)
{
	if (ib->ops.driver_id == RDMA_DRIVER_MLX5)
		return cpumask_local_spread(vector, ibdev_to_node(ib));
	return vector;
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

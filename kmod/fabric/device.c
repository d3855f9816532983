// SPDX-License-Identifier: GPL-2.0-only
/* RDMA devices come and go; this ties protection domains to them. */
#include <linux/slab.h>

#include "conn.h"
#include "device.h"

struct ocm_device {
	struct list_head entry;		/* empty once removal has begun */
	struct ib_device *ib;
	struct list_head conns;
	refcount_t users;		/* domains, and one until removal */
	struct completion unused;
};

struct workqueue_struct *ocm_io_wq;

/* Protects the list and each device's conns. Taken before the locks of conn owners. */
static DEFINE_MUTEX(devices_lock);
static LIST_HEAD(devices);

static struct ocm_device *device_get(struct ib_device *ib)
{
	struct ocm_device *device, *found = NULL;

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

static void device_put(struct ocm_device *device)
{
	if (refcount_dec_and_test(&device->users))
		complete(&device->unused);
}

struct ocm_domain *ocm_domain_create(struct ib_device *ib)
{
	struct ocm_domain *domain;
	int err = -ENODEV;

	domain = kzalloc(sizeof(*domain), GFP_KERNEL);
	if (!domain)
		return ERR_PTR(-ENOMEM);

	domain->device = device_get(ib);
	if (!domain->device)
		goto free_domain;

	domain->pd = ib_alloc_pd(ib, 0);
	if (IS_ERR(domain->pd)) {
		err = PTR_ERR(domain->pd);
		goto put_device;
	}
	kref_init(&domain->ref);
	return domain;

put_device:
	device_put(domain->device);
free_domain:
	kfree(domain);
	return ERR_PTR(err);
}

static void domain_release(struct kref *ref)
{
	struct ocm_domain *domain = container_of(ref, struct ocm_domain, ref);

	ib_dealloc_pd(domain->pd);
	device_put(domain->device);
	kfree(domain);
}

void ocm_domain_put(struct ocm_domain *domain)
{
	if (domain)
		kref_put(&domain->ref, domain_release);
}

int ocm_domain_attach(struct ocm_domain *domain, struct ocm_conn *conn)
{
	struct ocm_device *device = domain->device;
	int err = -ENODEV;

	mutex_lock(&devices_lock);
	if (!list_empty(&device->entry) && device->ib == conn->id->device) {
		list_add(&conn->entry, &device->conns);
		kref_get(&domain->ref);
		conn->domain = domain;
		err = 0;
	}
	mutex_unlock(&devices_lock);
	return err;
}

void ocm_domain_detach(struct ocm_conn *conn)
{
	if (!conn->domain)
		return;
	mutex_lock(&devices_lock);
	list_del(&conn->entry);
	mutex_unlock(&devices_lock);
	ocm_domain_put(conn->domain);
	conn->domain = NULL;
}

static struct ib_client client;

static int device_added(struct ib_device *ib)
{
	struct ocm_device *device;

	device = kzalloc(sizeof(*device), GFP_KERNEL);
	if (!device)
		return -ENOMEM;
	device->ib = ib;
	INIT_LIST_HEAD(&device->conns);
	refcount_set(&device->users, 1);
	init_completion(&device->unused);
	ib_set_client_data(ib, &client, device);

	mutex_lock(&devices_lock);
	list_add(&device->entry, &devices);
	mutex_unlock(&devices_lock);
	return 0;
}

static void device_removed(struct ib_device *ib, void *data)
{
	struct ocm_device *device = data;
	struct ocm_conn *conn;

	mutex_lock(&devices_lock);
	list_del_init(&device->entry);
	list_for_each_entry(conn, &device->conns, entry)
		ocm_conn_fail(conn, -ENODEV);
	mutex_unlock(&devices_lock);

	/* The owners of failed connections take them down without asking the peer. */
	device_put(device);
	wait_for_completion(&device->unused);
	kfree(device);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = device_added,
	.remove = device_removed,
};

int ocm_fabric_init(void)
{
	int err;

	ocm_io_wq = alloc_workqueue("ocm_io", WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	if (!ocm_io_wq)
		return -ENOMEM;

	err = ib_register_client(&client);
	if (err)
		destroy_workqueue(ocm_io_wq);
	return err;
}

void ocm_fabric_exit(void)
{
	ib_unregister_client(&client);
	destroy_workqueue(ocm_io_wq);
}

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_FABRIC_DEVICE_H
#define OCM_FABRIC_DEVICE_H

#include <linux/kref.h>
#include <rdma/ib_verbs.h>

struct ocm_conn;
struct ocm_rdma_device;

/* A protection domain. Removal of its device waits until it is freed. */
struct ocm_pd {
	struct kref ref;
	struct ocm_rdma_device *device;
	struct ib_pd *ib_pd;
};

struct ocm_pd *ocm_pd_create(struct ib_device *ib);
void ocm_pd_put(struct ocm_pd *pd);

/* While @conn is attached it holds @pd, and removal of the device fails @conn. */
int ocm_pd_attach(struct ocm_pd *pd, struct ocm_conn *conn);
void ocm_pd_detach(struct ocm_conn *conn);

/* For work that moves data, and so must make progress under memory pressure. */
extern struct workqueue_struct *ocm_io_wq;

int ocm_fabric_init(void);
void ocm_fabric_exit(void);

#endif

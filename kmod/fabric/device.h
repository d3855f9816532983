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
	u32 serial;			/* not 0; changes when its keys are to be renewed */
	bool fenced;
	bool undrained;			/* the last drain of one of its queue pairs failed */
	struct list_head quarantine;	/* of &struct ocm_quarantined */
};

/* Memory with a key that the device would not destroy. */
struct ocm_quarantined {
	struct list_head entry;
	/* Runs once the PD has no queue pairs. Returns whether the key is gone now. */
	bool (*release)(struct ocm_quarantined *memory);
};

struct ocm_pd *ocm_pd_create(struct ib_device *ib);
void ocm_pd_put(struct ocm_pd *pd);

static inline struct ocm_pd *ocm_pd_get(struct ocm_pd *pd)
{
	kref_get(&pd->ref);
	return pd;
}

/* Makes the MR sets that @pd has now count as stale. Not while any is being registered. */
void ocm_pd_renew(struct ocm_pd *pd);

/* Whether new connections can use @pd. If not, its owner must put it soon. */
bool ocm_pd_usable(const struct ocm_pd *pd);
bool ocm_pd_device_removed(const struct ocm_pd *pd);

/* Stops the queue pairs of @pd, lets no other join, and keeps @memory until all are destroyed. */
void ocm_pd_fence(struct ocm_pd *pd, struct ocm_quarantined *memory);

/* While @conn is attached it has a queue pair, and fencing its PD or removing its device fails it. */
int ocm_device_attach(struct ocm_conn *conn);
void ocm_device_detach(struct ocm_conn *conn);

/* The count of a device's keys that are in MR sets (mr.h): to change it, and to read it. */
atomic_t *ocm_pd_keys(const struct ocm_pd *pd);
int ocm_device_keys(struct ib_device *ib);

/* The CPU that the driver chooses for a completion vector. The interrupt may have been moved. */
unsigned int ocm_device_vector_cpu(struct ib_device *ib, unsigned int vector);

/* For work that moves data, and so must make progress under memory pressure. */
extern struct workqueue_struct *ocm_io_wq;

int ocm_fabric_init(void);
void ocm_fabric_exit(void);

#endif

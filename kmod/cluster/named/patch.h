/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A patch stores only some bytes of a range, which no RDMA operation can. The borrower writes the
 * range and a bitmap to a slot of the session's stage, a staging buffer on the donor (stage.c).
 * Then PATCH asks the donor to copy the bytes whose bits are set.
 */
#ifndef OCM_CLUSTER_NAMED_PATCH_H
#define OCM_CLUSTER_NAMED_PATCH_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "cluster/wire/wire.h"

struct ocm_access;
struct ocm_link;

/* One for each link. Each slot has a work item, which takes patches until none is left. */
struct ocm_patch_queue {
	struct mutex stage_lock;	/* protects the next two */
	bool staged;			/* STAGE has been answered */
	u32 key;			/* of the stage */
	spinlock_t lock;		/* protects the next two */
	struct list_head queued;
	unsigned long busy;		/* a bit for each slot */
	struct ocm_patch_slot {
		struct work_struct work;
		struct ocm_link *link;
	} slot[OCM_WIRE_STAGE_SLOTS];
};

void ocm_patch_queue_init(struct ocm_link *link);

/* As ocm_lane_submit(), for a masked access. */
void ocm_patch_queue_submit(struct ocm_link *link, struct ocm_access *access);

/* After the lanes have stopped: ends every patch. */
void ocm_patch_queue_stop(struct ocm_link *link);

extern struct workqueue_struct *ocm_patch_wq;

#endif

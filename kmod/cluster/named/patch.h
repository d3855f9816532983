/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A patch writes only some bytes of a range, which no device can. The borrower
 * writes the range and a bitmap to a slot of the session's *stage*, and then asks
 * the donor to copy the bytes whose bits are set.
 */
#ifndef OCM_CLUSTER_NAMED_PATCH_H
#define OCM_CLUSTER_NAMED_PATCH_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "cluster/wire/wire.h"

struct ocm_access;
struct ocm_account;
struct ocm_link;
struct ocm_session;

/* The borrower's end. Each slot has a work item, which takes patches until none is left. */
struct ocm_patcher {
	struct mutex stage_lock;	/* protects the next two */
	bool staged;
	u32 key;
	spinlock_t lock;		/* protects the next two */
	struct list_head queued;
	unsigned long busy;
	struct ocm_patch_slot {
		struct work_struct work;
		struct ocm_link *link;
	} slot[OCM_WIRE_STAGE_SLOTS];
};

/* The donor's end, made at the first STAGE. */
struct ocm_stage {
	void *memory;
	struct ocm_mr_set *mr_set;
};

void ocm_patcher_init(struct ocm_link *link);

/* As ocm_lane_submit(), for a masked access. */
void ocm_patcher_submit(struct ocm_link *link, struct ocm_access *access);

/* After the lanes have stopped: ends every patch. */
void ocm_patcher_stop(struct ocm_link *link);

int ocm_patch_init(void);
void ocm_patch_exit(void);

/* These serve STAGE and PATCH. */
const struct ocm_mr_set *ocm_stage_open(struct ocm_session *session);
int ocm_stage_apply(struct ocm_session *session, const struct ocm_wire_patch *patch);

/* Once the lanes are dead. */
void ocm_stage_close(struct ocm_session *session);

#endif

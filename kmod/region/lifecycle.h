/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_LIFECYCLE_H
#define OCM_REGION_LIFECYCLE_H

#include <linux/oncilla_netlink.h>
#include <linux/sched.h>
#include <linux/uidgid.h>

#include "region/core/closing.h"
#include "region/monitor/job_tag.h"
#include "region/monitor/stats.h"

struct ocm_region_info {
	u64 id;
	u64 length;
	char name[OCM_MAX_REGION_NAME + 1];	/* any bytes; empty if it has none */
	u64 shared_id;			/* the same on every node; 0 without a name */
	kuid_t uid;
	pid_t pid;			/* the creator, in the initial namespace */
	char comm[TASK_COMM_LEN];
	struct ocm_store_status store;
	u64 resident;
	u64 dirty;
	struct ocm_counters counters;
	struct ocm_job_tag creator;
};

/* The caller must end with ocm_region_put(), published or not. */
struct ocm_region *ocm_region_create(u64 length, u32 flags, u32 copies, u32 node);
struct ocm_region *ocm_region_snapshot(struct ocm_region *source);
/* Likewise, but without the stores that @source has not written back. */
struct ocm_region *ocm_region_share_store(struct ocm_region *source);
/* This node's one region for @named, which is created if there is none. */
struct ocm_region *ocm_region_get_named(struct ocm_named *named);
/* Adds the region to ocm_regions and announces it. Only the first call does anything. */
void ocm_region_publish(struct ocm_region *region);

void ocm_region_describe(struct ocm_region *region, struct ocm_region_info *info);
/* Describes the region with the lowest id at or above @id, if there is one. */
bool ocm_region_info_next(u64 id, struct ocm_region_info *info);

/* Counts the regions, also those that are closed but not yet gone. */
unsigned int ocm_region_count(void);

/* Once no file is left: waits until every region is gone. */
void ocm_region_wait_for_all(void);

/* @notify may sleep. */
int ocm_region_init(void (*notify)(enum ocm_region_event event,
				   const struct ocm_region_info *info));
void ocm_region_exit(void);

#endif

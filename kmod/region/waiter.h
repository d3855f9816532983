/* SPDX-License-Identifier: GPL-2.0-only */
/* The threads that wait for a region's donors. */
#ifndef OCM_REGION_WAITER_H
#define OCM_REGION_WAITER_H

#include <linux/oncilla_netlink.h>
#include <linux/sched.h>
#include <linux/uidgid.h>

struct ocm_region;

/* On the stack of its thread. */
struct ocm_waiter {
	struct list_head link;
	struct task_struct *task;
	enum ocm_wait_kind kind;
	u64 offset;
	unsigned long since;
};

struct ocm_waiter_info {
	u64 region;
	pid_t tgid;		/* these two in the initial namespace */
	pid_t tid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
	enum ocm_wait_kind kind;
	u64 offset;
	unsigned long age;	/* in jiffies */
	u32 donor;		/* see ocm_store_blame() */
};

void ocm_waiter_add(struct ocm_region *region, struct ocm_waiter *waiter, enum ocm_wait_kind kind,
		    u64 offset, unsigned long since);
void ocm_waiter_remove(struct ocm_region *region, struct ocm_waiter *waiter);

/* Describes the first waiter at or after (@id, @tid), by region and then thread, if there is one. */
bool ocm_waiter_next(u64 id, pid_t tid, struct ocm_waiter_info *info);

#endif

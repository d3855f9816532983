/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the threads that are blocked in a fault or a flush, for reports. */
#ifndef OCM_REGION_MONITOR_BLOCKED_TASKS_H
#define OCM_REGION_MONITOR_BLOCKED_TASKS_H

#include <linux/oncilla_netlink.h>
#include <linux/sched.h>
#include <linux/uidgid.h>

struct ocm_region;

/* On the stack of its thread. */
struct ocm_blocked_task {
	struct list_head link;
	struct task_struct *task;
	enum ocm_wait_kind kind;
	u64 offset;
	unsigned long since;
};

struct ocm_blocked_task_info {
	u64 region;
	pid_t tgid;		/* these two in the initial namespace */
	pid_t tid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
	enum ocm_wait_kind kind;
	u64 offset;
	unsigned long age;	/* in jiffies */
	u32 donor;		/* see ocm_store_awaited_donor() */
};

void ocm_blocked_task_add(struct ocm_region *region, struct ocm_blocked_task *blocked,
			  enum ocm_wait_kind kind, u64 offset, unsigned long since);
void ocm_blocked_task_remove(struct ocm_region *region, struct ocm_blocked_task *blocked);

/* Describes the first blocked task at or after (@id, @tid), by region id and then thread id. */
bool ocm_blocked_task_next(u64 id, pid_t tid, struct ocm_blocked_task_info *info);

#endif

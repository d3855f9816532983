// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>

#include "region/core/region.h"
#include "region/monitor/blocked_tasks.h"
#include "store/inflight.h"

void ocm_blocked_task_add(struct ocm_region *region, struct ocm_blocked_task *blocked,
			  enum ocm_wait_kind kind, u64 offset, unsigned long since)
{
	*blocked = (struct ocm_blocked_task){
		.task = current, .kind = kind, .offset = offset, .since = since,
	};
	spin_lock(&region->lock);
	list_add_tail(&blocked->link, &region->blocked_tasks);
	spin_unlock(&region->lock);
}

void ocm_blocked_task_remove(struct ocm_region *region, struct ocm_blocked_task *blocked)
{
	spin_lock(&region->lock);
	list_del(&blocked->link);
	spin_unlock(&region->lock);
}

static bool blocked_task_describe_first(struct ocm_region *region, pid_t tid,
					struct ocm_blocked_task_info *info)
{
	struct ocm_blocked_task *blocked, *first = NULL;

	spin_lock(&region->lock);
	list_for_each_entry(blocked, &region->blocked_tasks, link)
		if (blocked->task->pid >= tid && (!first || blocked->task->pid < first->task->pid))
			first = blocked;
	if (first) {
		*info = (struct ocm_blocked_task_info){
			.region = region->id,
			.tgid = first->task->tgid,
			.tid = first->task->pid,
			.uid = task_cred_xxx(first->task, euid),
			.kind = first->kind,
			.offset = first->offset,
			.age = jiffies - first->since,
		};
		get_task_comm(info->comm, first->task);
	}
	spin_unlock(&region->lock);

	if (first)
		info->donor = ocm_store_awaited_donor(region->store, info->offset);
	return first;
}

bool ocm_blocked_task_next(u64 id, pid_t tid, struct ocm_blocked_task_info *info)
{
	struct ocm_region *region;
	bool found = false;

	for (; !found && (region = ocm_region_hold_next(id)); tid = 0) {
		found = blocked_task_describe_first(region, region->id == id ? tid : 0, info);
		id = region->id + 1;
		ocm_region_unhold(region);
		cond_resched();
	}
	return found;
}

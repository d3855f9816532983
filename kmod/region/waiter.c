// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>

#include "region/region.h"
#include "region/waiter.h"
#include "store/traffic.h"

void ocm_waiter_add(struct ocm_region *region, struct ocm_waiter *waiter, enum ocm_wait_kind kind,
		    u64 offset, unsigned long since)
{
	*waiter = (struct ocm_waiter){ .task = current, .kind = kind, .offset = offset, .since = since };
	spin_lock(&region->lock);
	list_add_tail(&waiter->link, &region->waiters);
	spin_unlock(&region->lock);
}

void ocm_waiter_remove(struct ocm_region *region, struct ocm_waiter *waiter)
{
	spin_lock(&region->lock);
	list_del(&waiter->link);
	spin_unlock(&region->lock);
}

static bool describe_first(struct ocm_region *region, pid_t tid, struct ocm_waiter_info *info)
{
	struct ocm_waiter *waiter, *first = NULL;

	spin_lock(&region->lock);
	list_for_each_entry(waiter, &region->waiters, link)
		if (waiter->task->pid >= tid && (!first || waiter->task->pid < first->task->pid))
			first = waiter;
	if (first) {
		*info = (struct ocm_waiter_info){
			.region = region->id,
			.tgid = first->task->tgid,
			.tid = first->task->pid,
			.uid = task_euid(first->task),
			.kind = first->kind,
			.offset = first->offset,
			.age = jiffies - first->since,
		};
		get_task_comm(info->comm, first->task);
	}
	spin_unlock(&region->lock);

	if (first)
		info->donor = ocm_store_blame(region->store, info->offset);
	return first;
}

bool ocm_waiter_next(u64 id, pid_t tid, struct ocm_waiter_info *info)
{
	struct ocm_region *region;
	bool found = false;

	for (; !found && (region = ocm_region_hold_next(id)); tid = 0) {
		found = describe_first(region, region->id == id ? tid : 0, info);
		id = region->id + 1;
		ocm_region_unhold(region);
		cond_resched();
	}
	return found;
}

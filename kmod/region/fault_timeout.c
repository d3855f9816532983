// SPDX-License-Identifier: GPL-2.0-only
/*
 * Remembers the faults that have just timed out. One access can fault several times: when
 * the fault is retried, and in the kernel's copy routines. Without a record, each of those
 * faults would wait for a whole timeout.
 */

#include <linux/slab.h>

#include "region/fault_timeout.h"

#define RECORD_LIFETIME	(HZ / 2)

struct ocm_timed_out_fault {
	struct list_head link;
	pid_t pid;
	pgoff_t index;
	bool user_mode;
	unsigned long expires;
};

void ocm_fault_timeout_add(struct ocm_region *region, pgoff_t index, bool user_mode)
{
	struct ocm_timed_out_fault *record = kmalloc(sizeof(*record), GFP_NOWAIT | __GFP_NOWARN);

	if (!record)
		return;
	record->pid = current->pid;
	record->index = index;
	record->user_mode = user_mode;
	record->expires = jiffies + RECORD_LIFETIME;
	spin_lock(&region->lock);
	list_add(&record->link, &region->timed_out_faults);
	spin_unlock(&region->lock);
}

bool ocm_fault_timed_out(struct ocm_region *region, pgoff_t index, bool user_mode)
{
	struct ocm_timed_out_fault *record, *next;
	bool found = false;

	if (list_empty(&region->timed_out_faults))
		return false;

	spin_lock(&region->lock);
	list_for_each_entry_safe(record, next, &region->timed_out_faults, link) {
		bool expired = time_after(jiffies, record->expires);
		bool matches = !expired && record->pid == current->pid && record->index == index &&
			       record->user_mode == user_mode;

		found |= matches;
		/* User mode gets SIGBUS now, so its next fault is a new access. */
		if (expired || (matches && user_mode)) {
			list_del(&record->link);
			kfree(record);
		}
	}
	spin_unlock(&region->lock);
	return found;
}

void ocm_fault_timeout_destroy(struct ocm_region *region)
{
	struct ocm_timed_out_fault *record, *next;

	list_for_each_entry_safe(record, next, &region->timed_out_faults, link)
		kfree(record);
}

// SPDX-License-Identifier: GPL-2.0-only

#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "region/monitor/group.h"
#include "region/monitor/stats.h"

static DEFINE_HASHTABLE(groups, 6);
static DEFINE_MUTEX(groups_lock);

static struct ocm_group *group_find_or_add(u64 key, struct ocm_group *fresh)
{
	struct ocm_group *group;

	mutex_lock(&groups_lock);
	hash_for_each_possible(groups, group, node, key)
		if (group->key == key && kref_get_unless_zero(&group->refs))
			break;
	if (!group && fresh)
		hash_add(groups, &fresh->node, key);
	mutex_unlock(&groups_lock);
	if (group)
		kvfree(fresh);
	return group ?: fresh;
}

struct ocm_group *ocm_group_open(const struct ocm_ioc_group *args, work_func_t clock_work)
{
	struct ocm_group *group = group_find_or_add(args->key, NULL);

	if (group)
		return group;
	/* Without the lock, since the caller's cgroup can make this wait for long. */
	group = kvzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	if (!group)
		return NULL;

	kref_init(&group->refs);
	group->key = args->key;
	group->limit = min_t(u64, DIV_ROUND_UP_ULL(args->limit, PAGE_SIZE), totalram_pages());
	group->copies = args->copies;
	mutex_init(&group->lock);
	INIT_LIST_HEAD(&group->regions);
	INIT_WORK(&group->clock.work, clock_work);
	init_waitqueue_head(&group->clock.wait);
	ocm_refaults_init(&group->refaults);
	return group_find_or_add(args->key, group);
}

static void group_release(struct kref *refs)
{
	struct ocm_group *group = container_of(refs, struct ocm_group, refs);

	mutex_lock(&groups_lock);
	hash_del(&group->node);
	mutex_unlock(&groups_lock);
	mutex_destroy(&group->lock);
	kvfree(group);
}

void ocm_group_put(struct ocm_group *group)
{
	if (group)
		kref_put(&group->refs, group_release);
}

static u64 group_placed(struct ocm_region *region)
{
	struct ocm_store_status status;

	ocm_store_status(region->store, &status);
	return status.placed;
}

void ocm_group_add(struct ocm_group *group, struct ocm_region *region, struct mm_struct *mm)
{
	struct ocm_group_member *member = &region->member;
	struct ocm_region *before;

	kref_get(&group->refs);
	mmgrab(mm);
	member->group = group;
	member->mm = mm;
	member->inherited = group_placed(region);

	mutex_lock(&group->lock);
	list_for_each_entry_reverse(before, &group->regions, member.link)
		if (before->id < region->id)
			break;
	list_add(&member->link, &before->member.link);
	group->totals.out_regions++;
	mutex_unlock(&group->lock);
}

static void group_set_count(atomic_long_t *sum, atomic_long_t *part, long pages)
{
	if (atomic_long_read(part) != pages)
		atomic_long_add(pages - atomic_long_xchg(part, pages), sum);
}

void ocm_group_count_local(struct ocm_region *region)
{
	struct ocm_group_member *member = &region->member;
	struct ocm_group *group = member->group;
	long local;

	group_set_count(&group->cached, &member->cached, READ_ONCE(region->mapping->nrpages));
	group_set_count(&group->anonymous, &member->anonymous,
			get_mm_counter(member->mm, MM_ANONPAGES) +
			PFN_DOWN(mm_pgtables_bytes(member->mm)));
	local = atomic_long_read(&group->cached) + atomic_long_read(&group->anonymous);
	if (local > READ_ONCE(group->peak_local))
		WRITE_ONCE(group->peak_local, local);
}

static void group_add_counters(struct ocm_ioc_group_query *sums, struct ocm_region *region)
{
	struct ocm_counters counters;

	ocm_stats_of_region(region, &counters);
	sums->out_read += counters.read;
	sums->out_written += counters.written;
	sums->out_stall_ns += counters.stall_ns;
}

void ocm_group_remove(struct ocm_region *region)
{
	struct ocm_group_member *member = &region->member;
	struct ocm_group *group = member->group;

	if (!group)
		return;
	ocm_refaults_forget(&group->refaults, region);
	group_set_count(&group->cached, &member->cached, 0);
	group_set_count(&group->anonymous, &member->anonymous, 0);
	mutex_lock(&group->lock);
	group_add_counters(&group->totals, region);
	list_del(&member->link);
	mutex_unlock(&group->lock);
}

void ocm_group_put_member(struct ocm_region *region)
{
	if (region->member.mm)
		mmdrop(region->member.mm);
	ocm_group_put(region->member.group);
}

struct ocm_region *ocm_group_hold_next(struct ocm_group *group, u64 id)
{
	struct ocm_region *region, *found = NULL;

	mutex_lock(&group->lock);
	list_for_each_entry(region, &group->regions, member.link) {
		if (region->id >= id && ocm_region_try_hold(region)) {
			found = region;
			break;
		}
	}
	mutex_unlock(&group->lock);
	return found;
}

/* What a child shares with its parent counts twice only up to what the child has written. */
static void group_measure_placed(struct ocm_region *region)
{
	struct ocm_group_member *member = &region->member;
	u64 placed = group_placed(region), *peak = &member->group->totals.out_peak_placed;
	struct ocm_counters counters;

	ocm_stats_of_region(region, &counters);
	*peak = max(*peak, placed);
	member->placed = placed - min(placed, member->inherited -
					      min(member->inherited, counters.written));
}

static void group_sum_placed(struct ocm_group *group)
{
	struct ocm_region *region;
	u64 sum = 0;

	list_for_each_entry(region, &group->regions, member.link)
		if (!READ_ONCE(region->dying))
			sum += region->member.placed;
	group->totals.out_peak_placed = max(group->totals.out_peak_placed, sum);
}

void ocm_group_note_peak(struct ocm_region *region)
{
	struct ocm_group *group = region->member.group;

	mutex_lock(&group->lock);
	group_measure_placed(region);
	group_sum_placed(group);
	mutex_unlock(&group->lock);
}

void ocm_group_note_refusal(struct ocm_group *group, int err)
{
	mutex_lock(&group->lock);
	group->totals.out_refusals++;
	group->totals.out_refusal = -err;
	mutex_unlock(&group->lock);
}

void ocm_group_query(struct ocm_group *group, struct ocm_ioc_group_query *query)
{
	struct ocm_ioc_group_query sums;
	struct ocm_region *region;

	mutex_lock(&group->lock);
	list_for_each_entry(region, &group->regions, member.link)
		group_measure_placed(region);
	group_sum_placed(group);
	sums = group->totals;
	list_for_each_entry(region, &group->regions, member.link) {
		group_add_counters(&sums, region);
		sums.out_running += !!atomic_read(&region->member.mm->mm_users);
	}
	mutex_unlock(&group->lock);

	sums.size = query->size;
	sums.more = query->more;
	sums.out_peak_local = PFN_PHYS(READ_ONCE(group->peak_local));
	sums.out_would_read = ocm_refaults_estimate(&group->refaults, sums.out_read,
						    query->more >> PAGE_SHIFT);
	*query = sums;
}

// SPDX-License-Identifier: GPL-2.0-only

#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "region/monitor/group.h"
#include "region/writeback/budget.h"
#include "region/writeback/memcg.h"
#include "region/writeback/wb.h"

/* Modules are not told when a cgroup is removed, so poll for that. */
#define PRUNE_PERIOD	HZ

static void wb_prune_all(struct work_struct *work);
static DECLARE_DELAYED_WORK(wb_prune_work, wb_prune_all);

static struct ocm_wb *wb_find(struct ocm_region *region, struct mem_cgroup *memcg)
{
	struct ocm_wb *wb, *found = NULL;

	rcu_read_lock();
	ocm_for_each_wb_rcu(wb, region) {
		if (wb->budget->memcg == memcg && refcount_inc_not_zero(&wb->users)) {
			found = wb;
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

static void wb_free(struct ocm_wb *wb)
{
	xa_destroy(&wb->blocks);
	ocm_budget_put(wb->budget);
	kfree_rcu(wb, rcu);
}

static struct ocm_wb *wb_create(struct ocm_region *region, struct mem_cgroup *memcg)
{
	struct mem_cgroup *old = set_active_memcg(memcg);
	struct ocm_wb *wb, *fresh;

	fresh = kzalloc(sizeof(*fresh), GFP_NOFS | __GFP_RETRY_MAYFAIL | __GFP_NOWARN |
				       (memcg ? __GFP_ACCOUNT : 0));
	set_active_memcg(old);
	if (!fresh)
		return NULL;

	fresh->budget = ocm_budget_get(memcg, ocm_limited_group(region));
	if (!fresh->budget) {
		kfree(fresh);
		return NULL;
	}
	refcount_set(&fresh->users, 2);
	fresh->region = region;
	xa_init_flags(&fresh->blocks, XA_FLAGS_LOCK_BH);
	INIT_LIST_HEAD(&fresh->queue);
	INIT_LIST_HEAD(&fresh->active_writes);

	spin_lock(&region->lock);
	wb = wb_find(region, memcg);
	if (!wb) {
		spin_lock(&fresh->budget->lock);
		list_add_tail(&fresh->budget_link, &fresh->budget->wb_list);
		spin_unlock(&fresh->budget->lock);
		list_add_tail_rcu(&fresh->region_link, &region->wb_list);
	}
	spin_unlock(&region->lock);
	if (wb) {
		wb_free(fresh);
		return wb;
	}
	if (memcg)
		queue_delayed_work(ocm_region_wq, &wb_prune_work, PRUNE_PERIOD);
	return fresh;
}

static struct ocm_wb *wb_find_or_create(struct ocm_region *region, struct mem_cgroup *memcg)
{
	memcg = ocm_memcg_nonroot(memcg);
	return wb_find(region, memcg) ?: wb_create(region, memcg);
}

struct ocm_wb *ocm_wb_of_folio(struct ocm_region *region, struct folio *folio)
{
	struct mem_cgroup *memcg = ocm_memcg_of_folio(folio);
	struct ocm_wb *wb = wb_find_or_create(region, memcg);

	mem_cgroup_put(memcg);
	return wb;
}

struct ocm_wb *ocm_wb_of_current(struct ocm_region *region)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(current->mm);
	struct ocm_wb *wb = wb_find_or_create(region, memcg);

	mem_cgroup_put(memcg);
	return wb;
}

struct ocm_wb *ocm_wb_next(struct ocm_region *region, struct ocm_wb *wb)
{
	struct ocm_wb *next = wb;

	rcu_read_lock();
	do {
		next = list_next_or_null_rcu(&region->wb_list,
					     next ? &next->region_link : &region->wb_list,
					     struct ocm_wb, region_link);
	} while (next && !refcount_inc_not_zero(&next->users));
	rcu_read_unlock();
	ocm_wb_put(wb);
	return next;
}

/* Adding a block takes a reference and the wb's lock, so it cannot race with this test. */
static bool wb_try_kill(struct ocm_wb *wb)
{
	bool killed;

	xa_lock_bh(&wb->blocks);
	killed = xa_empty(&wb->blocks) && refcount_dec_if_one(&wb->users);
	xa_unlock_bh(&wb->blocks);
	return killed;
}

static void wb_destroy(struct ocm_wb *wb)
{
	list_del_rcu(&wb->region_link);
	spin_lock(&wb->budget->lock);
	list_del(&wb->budget_link);
	spin_unlock(&wb->budget->lock);
	wb_free(wb);
}

static void wb_prune(struct ocm_region *region)
{
	struct ocm_wb *wb, *next;

	spin_lock(&region->lock);
	list_for_each_entry_safe(wb, next, &region->wb_list, region_link)
		if (ocm_memcg_is_removed(wb->budget->memcg) && wb_try_kill(wb))
			wb_destroy(wb);
	spin_unlock(&region->lock);
}

/* Without pruning, a wb would keep a removed cgroup in memory until the region is freed. */
static void wb_prune_all(struct work_struct *work)
{
	struct ocm_region *region;
	unsigned int removed;
	u64 id = 0;

	if (!ocm_budget_count_cgroups(&removed))
		return;
	while (removed && (region = ocm_region_hold_next(id))) {
		wb_prune(region);
		id = region->id + 1;
		ocm_region_unhold(region);
		cond_resched();
	}
	queue_delayed_work(ocm_region_wq, &wb_prune_work, PRUNE_PERIOD);
}

void ocm_wb_destroy_all(struct ocm_region *region)
{
	struct ocm_wb *wb, *next;

	list_for_each_entry_safe(wb, next, &region->wb_list, region_link) {
		WARN_ON_ONCE(!refcount_dec_if_one(&wb->users));
		wb_destroy(wb);
	}
}

void ocm_wb_exit(void)
{
	cancel_delayed_work_sync(&wb_prune_work);
}

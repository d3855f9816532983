// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creates, publishes and destroys regions. A region is allocated, gets its store, is started, and
 * is published once the ioctl that made it can no longer fail. After the last ocm_region_put(),
 * region_free_work() aborts the store, waits for every hold and frees the region.
 */

#include <linux/cred.h>
#include <linux/slab.h>

#include "named/named.h"
#include "region/cache/cache.h"
#include "region/cache/inode.h"
#include "region/cache/prefetch.h"
#include "region/core/range_lock.h"
#include "region/fault_timeout.h"
#include "region/lifecycle.h"
#include "region/monitor/group.h"
#include "region/rw.h"
#include "region/writeback/dirty.h"
#include "region/writeback/flush.h"
#include "region/writeback/throttle.h"

/* At most one listed region for each &struct ocm_named: the one that gets its callback. */
static LIST_HEAD(named_regions);
static DEFINE_MUTEX(named_regions_lock);

static atomic_long_t last_id;
static atomic_t nr_regions;
static void (*notify_hook)(enum ocm_region_event event, const struct ocm_region_info *info);

void ocm_region_describe(struct ocm_region *region, struct ocm_region_info *info)
{
	*info = (struct ocm_region_info){
		.id = region->id,
		.length = region->length,
		.uid = region->uid,
		.pid = region->pid,
		.resident = (u64)READ_ONCE(region->mapping->nrpages) << PAGE_SHIFT,
		.dirty = (u64)ocm_dirty_pages(region) << PAGE_SHIFT,
	};
	memcpy(info->comm, region->comm, sizeof(info->comm));
	if (region->named) {
		const struct ocm_named_info *named = ocm_named_info(region->named);

		memcpy(&info->shared_id, &named->uuid, sizeof(info->shared_id));
		info->shared_id |= 1;
		strscpy(info->name, named->name, sizeof(info->name));
	}
	ocm_store_status(region->store, &info->store);
	ocm_stats_of_region(region, &info->counters);
	ocm_job_tag_find(region, NULL, &info->creator);
}

bool ocm_region_info_next(u64 id, struct ocm_region_info *info)
{
	struct ocm_region *region = ocm_region_hold_next(id);

	if (!region)
		return false;

	ocm_region_describe(region, info);
	ocm_region_unhold(region);
	return true;
}

unsigned int ocm_region_count(void)
{
	return atomic_read(&nr_regions);
}

void ocm_region_wait_for_all(void)
{
	wait_var_event(&nr_regions, !atomic_read(&nr_regions));
}

static void region_health_work(struct work_struct *work)
{
	struct ocm_region *region = container_of(work, struct ocm_region, health_work);
	struct ocm_region_info info;

	if (!ocm_region_try_hold(region))
		return;

	if (ocm_store_lost_bytes(region->store)) {
		ocm_cache_drop_lost(region);
		ocm_region_wake_pollers(region, EPOLLERR | EPOLLPRI);
	}

	ocm_region_describe(region, &info);
	if (info.store.health != region->health && xa_load(&ocm_regions, region->id)) {
		region->health = info.store.health;
		if (region->health == OCM_LOST && !region->named)
			this_cpu_inc(ocm_node_stats->losses);
		notify_hook(OCM_REGION_HEALTH, &info);
	}
	ocm_region_unhold(region);
}

static void region_store_changed(void *owner)
{
	struct ocm_region *region = owner;

	queue_work(ocm_region_wq, &region->health_work);
}

static void region_unlist_named(struct ocm_region *region)
{
	lockdep_assert_held(&named_regions_lock);
	list_del_init(&region->named_link);
	ocm_named_set_callback(region->named, NULL, NULL);
}

static void region_free(struct ocm_region *region)
{
	ocm_group_put_member(region);
	ocm_job_tag_destroy(region);
	free_percpu(region->fetched_bytes);
	free_percpu(region->counters);
	kfree(region);
}

static void region_free_work(struct work_struct *work)
{
	struct ocm_region *region = container_of(work, struct ocm_region, free_work);
	bool published = xa_erase(&ocm_regions, region->id);
	struct ocm_region_info info;

	if (region->named) {
		mutex_lock(&named_regions_lock);
		if (!list_empty(&region->named_link))
			region_unlist_named(region);
		mutex_unlock(&named_regions_lock);
	}
	ocm_region_abort(region);
	ocm_region_unhold(region);
	/* After this no I/O, transfer or writeback is left, and work items do nothing. */
	wait_var_event(&region->holds, !atomic_read(&region->holds));

	ocm_group_remove(region);
	ocm_region_describe(region, &info);
	if (region->named)
		ocm_named_put(region->named);
	else
		ocm_store_destroy(region->store);
	/* After this, a late dirtying of a pinned page cannot queue mark_work. */
	truncate_inode_pages(region->mapping, 0);
	cancel_work_sync(&region->mark_work);
	cancel_work_sync(&region->health_work);

	ocm_dirty_destroy(region);
	ocm_prefetch_destroy(region);
	ocm_fault_timeout_destroy(region);
	iput(region->mapping->host);

	if (published)
		notify_hook(OCM_REGION_DESTROYED, &info);
	if (atomic_dec_and_test(&nr_regions))
		wake_up_var(&nr_regions);
	ocm_closing_end(&region->closing);
	region_free(region);
}

static struct ocm_region *region_alloc_bare(u64 length)
{
	struct ocm_region *region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);

	if (!region)
		return NULL;

	INIT_LIST_HEAD(&region->task_tags);
	region->counters = alloc_percpu_gfp(struct ocm_counters, GFP_KERNEL_ACCOUNT);
	region->fetched_bytes = alloc_percpu_gfp(long, GFP_KERNEL_ACCOUNT);
	if (!region->counters || !region->fetched_bytes) {
		region_free(region);
		return NULL;
	}

	kref_init(&region->users);
	region->id = atomic_long_inc_return(&last_id);
	region->length = length;
	region->pages = DIV_ROUND_UP_ULL(length, PAGE_SIZE);
	region->store_in_cache = ocm_region_store;
	region->last_progress = jiffies;
	INIT_LIST_HEAD(&region->wb_list);
	init_waitqueue_head(&region->wait);
	ocm_prefetch_init(region);
	spin_lock_init(&region->range_list_lock);
	INIT_LIST_HEAD(&region->range_locks);
	spin_lock_init(&region->lock);
	INIT_LIST_HEAD(&region->timed_out_faults);
	INIT_LIST_HEAD(&region->blocked_tasks);
	INIT_LIST_HEAD(&region->pollers);
	INIT_LIST_HEAD(&region->named_link);
	xa_init_flags(&region->twins, XA_FLAGS_LOCK_BH);
	init_waitqueue_head(&region->word_wait);
	region->health = OCM_HEALTHY;
	INIT_WORK(&region->health_work, region_health_work);
	INIT_WORK(&region->mark_work, ocm_dirty_mark_work);
	INIT_WORK(&region->free_work, region_free_work);
	region->uid = current_euid();
	region->pid = task_tgid_nr(current);
	get_task_comm(region->comm, current->group_leader);
	return region;
}

/* Returns a region that lacks only its store. */
static struct ocm_region *region_alloc(u64 length)
{
	struct ocm_region *region = region_alloc_bare(length);
	int err;

	if (!region)
		return ERR_PTR(-ENOMEM);

	err = xa_reserve(&ocm_regions, region->id, GFP_KERNEL_ACCOUNT);
	if (err)
		goto err_region;

	err = ocm_inode_create(region);
	if (err)
		goto err_id;
	return region;

err_id:
	xa_release(&ocm_regions, region->id);
err_region:
	region_free(region);
	return ERR_PTR(err);
}

static void region_free_unstarted(struct ocm_region *region)
{
	cancel_work_sync(&region->health_work);
	iput(region->mapping->host);
	xa_release(&ocm_regions, region->id);
	region_free(region);
}

/* From here on the region's work items may run, and only ocm_region_put() ends it. */
static struct ocm_region *region_start(struct ocm_region *region)
{
	atomic_inc(&nr_regions);
	atomic_set_release(&region->holds, 1);
	return region;
}

/* The range lock keeps the snapshot from sharing an extent that a put has just reserved. */
static struct ocm_store *region_snapshot_store(struct ocm_region *source,
					       const struct ocm_store_params *params)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_store *store;
	struct ocm_range_lock range_lock;
	int err;

	err = ocm_lock_range(source, &range_lock, OCM_RANGE_SHARED, 0, source->length, &deadline);
	if (err)
		return ERR_PTR(err);
	store = ocm_store_snapshot(source->store, params);
	ocm_unlock_range(source, &range_lock);
	return store;
}

static int region_make_store(struct ocm_region *region, struct ocm_store_params *params,
			     struct ocm_region *source)
{
	params->changed = region_store_changed;
	params->owner = region;
	region->store = source ? region_snapshot_store(source, params) : ocm_store_create(params);
	return PTR_ERR_OR_ZERO(region->store);
}

static struct ocm_region *region_create(u64 length, struct ocm_store_params *params,
					struct ocm_region *source)
{
	struct ocm_region *region = region_alloc(length);
	int err;

	if (IS_ERR(region))
		return region;

	err = ocm_retry_after_closing(region_make_store(region, params, source));
	if (!err)
		return region_start(region);

	region_free_unstarted(region);
	return ERR_PTR(err);
}

struct ocm_region *ocm_region_create(u64 length, u32 flags, u32 copies, u32 node)
{
	struct ocm_store_params params = {
		.length = round_up(length, PAGE_SIZE),
		.flags = flags,
		.copies = copies,
		.node = node,
	};

	if (params.length > MAX_LFS_FILESIZE)
		return ERR_PTR(-EFBIG);
	return region_create(length, &params, NULL);
}

struct ocm_region *ocm_region_share_store(struct ocm_region *source)
{
	struct ocm_store_params params = {};

	return region_create(source->length, &params, source);
}

struct ocm_region *ocm_region_snapshot(struct ocm_region *source)
{
	int err = source->named ? -EINVAL : ocm_flush_ignore_lost(source);

	return err ? ERR_PTR(err) : ocm_region_share_store(source);
}

static struct ocm_region *region_find_named(struct ocm_named *named)
{
	struct ocm_region *region;

	list_for_each_entry(region, &named_regions, named_link) {
		if (region->named != named)
			continue;
		if (kref_get_unless_zero(&region->users))
			return region;
		/* This region is closing, so a new one takes over the callback. */
		region_unlist_named(region);
		break;
	}
	return NULL;
}

struct ocm_region *ocm_region_get_named(struct ocm_named *named)
{
	struct ocm_region *region, *fresh;

	mutex_lock(&named_regions_lock);
	region = region_find_named(named);
	mutex_unlock(&named_regions_lock);
	if (region)
		return region;

	/* Without the lock, since the caller's cgroup can make this wait for long. */
	fresh = region_alloc(ocm_named_info(named)->size);
	if (IS_ERR(fresh))
		return fresh;

	mutex_lock(&named_regions_lock);
	region = region_find_named(named);
	if (!region) {
		fresh->named = ocm_named_get(named);
		fresh->store = ocm_named_store(named);
		region_start(fresh);
		list_add(&fresh->named_link, &named_regions);
		ocm_named_set_callback(named, region_store_changed, fresh);
	}
	mutex_unlock(&named_regions_lock);
	if (region)
		region_free_unstarted(fresh);
	return region ?: fresh;
}

void ocm_region_publish(struct ocm_region *region)
{
	struct ocm_region_info info;

	if (xchg(&region->published, true))
		return;
	ocm_region_describe(region, &info);
	notify_hook(OCM_REGION_CREATED, &info);
	/* The slot is reserved, so this cannot fail. */
	xa_store(&ocm_regions, region->id, region, GFP_KERNEL);
	/* Report any change of health from before the region was published. */
	region_store_changed(region);
}

int ocm_region_init(void (*notify)(enum ocm_region_event event,
				   const struct ocm_region_info *info))
{
	int err = -ENOMEM;

	notify_hook = notify;
	ocm_node_stats = alloc_percpu(struct ocm_node_stats);
	if (!ocm_node_stats)
		return -ENOMEM;

	ocm_region_wq = alloc_workqueue("ocm_region", WQ_UNBOUND, 0);
	if (!ocm_region_wq)
		goto err_stats;

	ocm_xfer_wq = alloc_workqueue("ocm_transfer", WQ_UNBOUND, 0);
	if (!ocm_xfer_wq)
		goto err_region_wq;

	ocm_teardown_wq = alloc_workqueue("ocm_teardown", WQ_UNBOUND, 0);
	if (!ocm_teardown_wq)
		goto err_xfer_wq;

	err = ocm_throttle_init();
	if (err)
		goto err_teardown_wq;

	err = ocm_inode_init();
	if (err)
		goto err_throttle;
	return 0;

err_throttle:
	ocm_throttle_exit();
err_teardown_wq:
	destroy_workqueue(ocm_teardown_wq);
err_xfer_wq:
	destroy_workqueue(ocm_xfer_wq);
err_region_wq:
	destroy_workqueue(ocm_region_wq);
err_stats:
	free_percpu(ocm_node_stats);
	return err;
}

void ocm_region_exit(void)
{
	destroy_workqueue(ocm_teardown_wq);
	destroy_workqueue(ocm_xfer_wq);
	ocm_wb_exit();
	destroy_workqueue(ocm_region_wq);
	ocm_inode_exit();
	ocm_throttle_exit();
	xa_destroy(&ocm_regions);
	free_percpu(ocm_node_stats);
}

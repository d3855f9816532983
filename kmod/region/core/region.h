/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A region is an inode whose page cache holds part of a store.
 *
 * A block is an aligned run of OCM_BLOCK_PAGES pages, and no folio crosses one.
 * Ranges are bytes, [start, end), unless they are typed pgoff_t.
 *
 * Lock order:
 *
 *	mmap_lock or a VMA's lock
 *	  a fence (fence.h)
 *	    folio lock
 *	      an account's lock (dirty.h)
 *
 * Nothing faults on user memory while it holds a fence that is not on the wire.
 */
#ifndef OCM_REGION_CORE_REGION_H
#define OCM_REGION_CORE_REGION_H

#include <linux/blkdev.h>
#include <linux/fs.h>
#include <linux/jiffies.h>
#include <linux/kref.h>
#include <linux/pagemap.h>
#include <linux/poll.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "store/store.h"

#define OCM_BLOCK_SHIFT		16
#define OCM_BLOCK_ORDER		(OCM_BLOCK_SHIFT - PAGE_SHIFT)
#define OCM_BLOCK_PAGES		(1UL << OCM_BLOCK_ORDER)
#define OCM_BLOCK_SIZE		(1UL << OCM_BLOCK_SHIFT)

#define OCM_READ_WAITS		8
#define OCM_READERS		8

/**
 * struct ocm_closing - a region or a handle that is on its way out
 * @link: in the list of them all
 * @region: the region, which outlives the entry
 * @uid: the user who opened it
 * @start: when it was closed
 */
struct ocm_closing {
	struct list_head link;
	struct ocm_region *region;
	kuid_t uid;
	unsigned long start;
};

/**
 * struct ocm_region - the local half of a region
 * @users: its handles, and copies from this region. The last one gone
 *	   aborts the store.
 * @busy: one for all @users, and one for each I/O or work item that may outlive
 *	  them. The region is freed when it reaches zero.
 * @dying: the store is aborted, so waiting is pointless
 * @id: its number on this node
 * @length: bytes, as asked for
 * @pages: @length in pages, rounded up
 * @store: the remote half
 * @mapping: the local pages; holds a reference to its inode
 * @published: it is, or is about to be, in the list of regions
 * @progress: when I/O last succeeded
 * @fetched_bytes: bytes that this CPU has fetched since ocm_throttle_expire() last acted on it
 * @epoch: counts flushes
 * @wb_list: changed under @lock, and read under RCU
 * @wait: woken when a write ends or a fence is lifted
 * @read_waits: woken when a read ends, by block number
 * @readers: stride detectors, by thread
 * @range_list_lock: guards @range_locks
 * @range_locks: in order of arrival
 * @lock: guards @timed_out_faults, @blocked_tasks, @task_tags and @pollers
 * @timed_out_faults: faults that have had their timeout
 * @blocked_tasks: see waiter.h
 * @task_tags: see origin.h
 * @pollers: one for each open file of the device
 * @health: as last reported; belongs to @health_work
 * @health_work: drops lost pages and tells whoever watches
 * @mark_work: records folios that were dirtied without a fault
 * @free_work: teardown, whose waits are not killable
 * @closing: listed while @free_work is due
 * @uid: the creator
 * @pid: the creator
 * @comm: the creator
 * @counters: see stats.h
 * @named: what @store belongs to if the region is named, else NULL
 * @named_link: in the list of named regions
 * @writers: handles that may write
 * @draft: it is one, and this node made it
 * @twins: by page; see twin.h
 * @word_wait: woken, with its offset, when this node changes a word atomically
 */
struct ocm_region {
	struct kref users;
	atomic_t busy;
	bool dying;
	u64 id;
	u64 length;
	pgoff_t pages;
	struct ocm_store *store;
	struct address_space *mapping;
	int published;

	unsigned long progress;
	unsigned long __percpu *fetched_bytes;
	atomic64_t epoch;
	struct list_head wb_list;
	wait_queue_head_t wait;
	wait_queue_head_t read_waits[OCM_READ_WAITS];
	struct ocm_reader *readers[OCM_READERS];

	spinlock_t range_list_lock;
	struct list_head range_locks;

	spinlock_t lock;
	struct list_head timed_out_faults;
	struct list_head blocked_tasks;
	struct list_head task_tags;
	struct list_head pollers;

	enum ocm_health health;
	struct work_struct health_work;
	struct work_struct mark_work;
	struct work_struct free_work;
	struct ocm_closing closing;

	kuid_t uid;
	pid_t pid;
	char comm[TASK_COMM_LEN];
	struct ocm_counters __percpu *counters;

	struct ocm_named *named;
	struct list_head named_link;
	atomic_t writers;
	bool draft;
	struct xarray twins;
	wait_queue_head_t word_wait;
};

/* The wait queue of an open file, for poll(). */
struct ocm_poller {
	struct list_head link;
	wait_queue_head_t *queue;
};

/* The published regions, by id. */
extern struct xarray ocm_regions;

extern struct workqueue_struct *ocm_region_wq, *ocm_xfer_wq, *ocm_teardown_wq;

/* Holds the region with the lowest id at or above @id, if there is one. */
struct ocm_region *ocm_region_hold_next(u64 id);

void ocm_region_wake_pollers(struct ocm_region *region, __poll_t events);

/* Fails all of its I/O, once nobody needs that. */
void ocm_region_abort(struct ocm_region *region);

static inline void ocm_region_get(struct ocm_region *region)
{
	kref_get(&region->users);
}

static inline void ocm_region_hold(struct ocm_region *region)
{
	atomic_inc(&region->busy);
}

static inline bool ocm_region_try_hold(struct ocm_region *region)
{
	return !READ_ONCE(region->dying) && atomic_inc_not_zero(&region->busy);
}

/* Any context. */
static inline void ocm_region_unhold(struct ocm_region *region)
{
	if (atomic_dec_and_test(&region->busy))
		wake_up_var(&region->busy);
}

static inline void ocm_wake(wait_queue_head_t *queue)
{
	if (wq_has_sleeper(queue))
		wake_up_all(queue);
}

/* Returns whether I/O may be plugged. An outer plug could end anywhere, and late. */
static inline bool ocm_start_plug(struct blk_plug *plug)
{
	blk_start_plug(plug);
	return current->plug == plug;
}

static inline struct ocm_region *ocm_region_of(struct address_space *mapping)
{
	return mapping->host->i_private;
}

/* Of the ways in which I/O fails, users see only these. */
static inline int ocm_uapi_errno(int err)
{
	return err == -ETIMEDOUT || err == -ECANCELED ? -EIO : err;
}

/* The bits of @nr pages from @index, which lie in one block. */
static inline u16 ocm_block_mask(pgoff_t index, unsigned long nr)
{
	return (BIT(nr) - 1) << (index % OCM_BLOCK_PAGES);
}

static inline u16 ocm_folio_mask(struct folio *folio)
{
	return ocm_block_mask(folio->index, folio_nr_pages(folio));
}

#endif

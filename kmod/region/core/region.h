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
#include <linux/poll.h>
#include <linux/sizes.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "region/core/closing.h"
#include "region/info.h"

#define OCM_BLOCK_SHIFT		16
#define OCM_BLOCK_ORDER		(OCM_BLOCK_SHIFT - PAGE_SHIFT)
#define OCM_BLOCK_PAGES		(1UL << OCM_BLOCK_ORDER)
#define OCM_BLOCK_SIZE		(1UL << OCM_BLOCK_SHIFT)

#define OCM_READ_WAITS		8
#define OCM_READERS		8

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
 * @expire_debt: bytes that this CPU has fetched since ocm_writeback_expired() last acted on it
 * @epoch: counts flushes
 * @wb_list: changed under @lock, and read under RCU
 * @wait: woken when a write ends or a fence is lifted
 * @read_waits: woken when a read ends, by block number
 * @readers: stride detectors, by thread
 * @range_list_lock: guards @range_locks
 * @range_locks: in order of arrival
 * @lock: guards @fault_timeouts, @blocked_tasks, @task_tags and @handles
 * @fault_timeouts: faults that have had their timeout
 * @blocked_tasks: see waiter.h
 * @task_tags: see origin.h
 * @handles: those whose device's file is open
 * @health: as last reported; belongs to @health_work
 * @health_work: drops lost pages and tells whoever watches
 * @adopt_work: records folios that were dirtied without a fault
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
	unsigned long __percpu *expire_debt;
	atomic64_t epoch;
	struct list_head wb_list;
	wait_queue_head_t wait;
	wait_queue_head_t read_waits[OCM_READ_WAITS];
	struct ocm_reader *readers[OCM_READERS];

	spinlock_t range_list_lock;
	struct list_head range_locks;

	spinlock_t lock;
	struct list_head fault_timeouts;
	struct list_head blocked_tasks;
	struct list_head task_tags;
	struct list_head handles;

	enum ocm_health health;
	struct work_struct health_work;
	struct work_struct adopt_work;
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

struct ocm_deadline;

extern struct workqueue_struct *ocm_region_wq, *ocm_xfer_wq, *ocm_teardown_wq;

/* The caller must end with ocm_region_put(), published or not. */
struct ocm_region *ocm_region_create(u64 length, u32 flags, u32 copies, u32 node);
struct ocm_region *ocm_region_snapshot(struct ocm_region *source);

/* A named region is made in two steps, so that no lock need be held while it is allocated. */
struct ocm_region *ocm_region_alloc(u64 length);
void ocm_region_start_named(struct ocm_region *region, struct ocm_named *named);

/* Instead of starting it. */
void ocm_region_abandon(struct ocm_region *region);

/* Only the first call does anything. */
void ocm_region_publish(struct ocm_region *region);

/* As ocm_store_reserve() and ocm_store_prepare(), but they wait for silent donors. */
int ocm_region_reserve(struct ocm_region *region, u64 start, u64 end);
int ocm_region_prepare(struct ocm_region *region, u64 offset, const struct ocm_deadline *deadline);

/* Holds the region with the lowest id at or above @id, if there is one. */
struct ocm_region *ocm_region_hold_next(u64 id);

void ocm_region_put(struct ocm_region *region);
void ocm_region_describe(struct ocm_region *region, struct ocm_region_info *info);

/* The store's callback. */
void ocm_region_changed(void *owner);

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

static inline void ocm_region_progress(struct ocm_region *region)
{
	if (time_after(jiffies, READ_ONCE(region->progress)))
		WRITE_ONCE(region->progress, jiffies);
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
static inline int ocm_user_error(int err)
{
	return err == -ETIMEDOUT || err == -ECANCELED ? -EIO : err;
}

/**
 * struct ocm_deadline - one limit for all the waits of an operation
 * @start: when it began
 * @limit: how long it may wait, in jiffies
 * @strict: count from @start. Otherwise count from the region's last
 *	    successful I/O, since a long queue is not a silent donor.
 */
struct ocm_deadline {
	unsigned long start;
	unsigned long limit;
	bool strict;
};

static inline struct ocm_deadline ocm_deadline(void)
{
	return (struct ocm_deadline){ .start = jiffies, .limit = ocm_store_timeout() };
}

/* Whether the caller, or the process that this worker faults for, has a fatal signal. */
bool ocm_caller_is_gone(void);

/* Whether the caller has taken such a signal, and is exiting. */
bool ocm_caller_was_killed(void);

/* Returns the jiffies left, or -EINTR, -ETIMEDOUT or -ECANCELED. */
long ocm_deadline_left(struct ocm_region *region, const struct ocm_deadline *deadline);

/* Sleeps before another try. Returns 0, or an error as above. */
int ocm_deadline_pause(struct ocm_region *region, const struct ocm_deadline *deadline,
		       long pause);

/* Nothing wakes a waiter when a donor falls silent, so it looks up this often. */
#define OCM_WAIT_SLICE	((long)HZ / 4)

/* Waits on one of the region's queues. Returns 0, or an error as above. */
#define ocm_region_wait(region, queue, condition, deadline)			\
({										\
	long __left = 0;							\
										\
	while (!(condition)) {							\
		__left = ocm_deadline_left(region, deadline);			\
		if (__left < 0)							\
			break;							\
		__left = min(__left, OCM_WAIT_SLICE);				\
		wait_event_killable_timeout(*(queue),				\
			(condition) || READ_ONCE((region)->dying), __left);	\
		__left = 0;							\
	}									\
	(int)__left;								\
})

#endif

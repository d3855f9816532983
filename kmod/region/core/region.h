/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A region is an inode whose page cache holds the local part of a store. The store (store/store.h)
 * is the remote part, on the donors.
 *
 * A block is an aligned run of OCM_BLOCK_PAGES pages. A folio lies in one block, unless it is
 * huge: then it has OCM_HUGE_BLOCKS whole ones. Ranges are bytes, [start, end), unless they are
 * typed pgoff_t.
 *
 * A region has two counts, as a superblock has. A user (ocm_region_get()) keeps it working. A hold
 * (ocm_region_hold()) only keeps it from being freed.
 *
 * Documentation/contributing.rst has the lock order.
 *
 * Do not fault on user memory while holding a range lock, unless the lock belongs to a write that
 * has been submitted, whose completion will unlock it.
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

#define OCM_HUGE_ORDER		(OCM_STORE_WIDE_SHIFT - PAGE_SHIFT)
#define OCM_HUGE_PAGES		(1UL << OCM_HUGE_ORDER)
#define OCM_HUGE_SIZE		(1UL << OCM_STORE_WIDE_SHIFT)
#define OCM_HUGE_BLOCKS		(OCM_HUGE_PAGES / OCM_BLOCK_PAGES)

/* A region or a handle that has been closed, but whose teardown has not ended. See closing.h. */
struct ocm_closing {
	struct list_head link;
	struct ocm_region *region;	/* outlives this entry */
	kuid_t uid;			/* who opened the region or handle */
	unsigned long start;		/* when it was closed */
	bool recurs;			/* another may begin as soon as it has ended */
};

/* A region's part in its group (group.h). Counts of pages are as last added to the group's. */
struct ocm_group_member {
	struct ocm_group *group;	/* with a reference, or NULL */
	struct mm_struct *mm;		/* whose heap it is; held by mmgrab() */
	struct list_head link;		/* this and the next two are under the group's lock */
	u64 placed;			/* bytes on donors, as last seen */
	u64 inherited;			/* the part that it shared with its parent at first */
	atomic_long_t cached;
	atomic_long_t anonymous;
};

struct ocm_region {
	struct kref users;			/* handles, and copies from this region */
	atomic_t holds;				/* I/O, work items, one for all @users */
	bool dying;				/* the store is aborted, so waiting is pointless */
	u64 id;					/* unique on this node */
	u64 length;				/* in bytes, as asked for */
	pgoff_t pages;				/* @length in pages, rounded up */
	struct ocm_store *store;
	struct address_space *mapping;		/* with a reference to its inode */
	int published;				/* it is in ocm_regions, or about to be */
	/* ocm_region_store(), for the layers below it. */
	int (*store_in_cache)(struct ocm_region *region, loff_t *pos, struct iov_iter *from);

	unsigned long last_progress;		/* when an I/O last succeeded */
	long __percpu *fetched_bytes;		/* paces ocm_throttle_reader(), which resets it */
	atomic_long_t written_since_fetch;	/* pages; see throttle_write_for() */
	atomic64_t flush_seq;			/* counts flushes */
	struct list_head wb_list;		/* changed under @lock, read under RCU */
	wait_queue_head_t wait;			/* a write, range lock or member has ended */

	struct xarray ra_states;		/* for each thread; see cache/prefetch.c */
	atomic_long_t read_ahead;		/* pages that all streams have fetched */
	pgoff_t retried_stores[16];		/* see fault_retried_store() */
	pgoff_t split_next;			/* see ocm_split_next_huge() */
	struct ocm_drop_behind *drop_behind;	/* NULL until a run thrashes */

	spinlock_t range_list_lock;		/* guards @range_locks; taken with softirqs off */
	struct list_head range_locks;		/* held and waiting, in order of arrival */

	spinlock_t lock;			/* guards the next four lists */
	struct list_head timed_out_faults;	/* see fault_timeout.c */
	struct list_head blocked_tasks;		/* see monitor/blocked_tasks.h */
	struct list_head task_tags;		/* see monitor/job_tag.c */
	struct list_head pollers;		/* one for each open file of the device */

	enum ocm_health health;			/* as last reported; belongs to @health_work */
	struct work_struct health_work;		/* drops lost pages, and reports @health */
	struct work_struct mark_work;		/* records folios dirtied without a fault */
	struct work_struct free_work;		/* teardown, whose waits are not killable */
	struct ocm_closing closing;		/* listed until @free_work ends */

	kuid_t uid;				/* these three describe the creator */
	pid_t pid;
	char comm[TASK_COMM_LEN];
	struct ocm_counters __percpu *counters;

	struct ocm_named *named;		/* owns @store; NULL if the region has no name */
	struct list_head named_link;		/* under named_regions_lock in lifecycle.c */
	atomic_t writers;			/* handles that may write */
	bool draft;				/* this node created it, and has yet to commit it */
	struct xarray twins;			/* by page index; see writeback/twin.h */
	wait_queue_head_t word_wait;		/* this node changed a word; keyed by offset */

	struct ocm_group_member member;		/* only a heap's region is in a group */
	bool unpaged;				/* a heap with no I/O yet; stores take no extents */
	pgoff_t frozen_first;			/* stores to these pages wait; see heap/vma.c */
	pgoff_t frozen_end;
	unsigned long frozen_at;		/* since when */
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

/* Fails all waiting and future I/O. Call it once no user needs that I/O. */
void ocm_region_abort(struct ocm_region *region);

static inline void ocm_region_get(struct ocm_region *region)
{
	kref_get(&region->users);
}

static inline void ocm_region_hold(struct ocm_region *region)
{
	atomic_inc(&region->holds);
}

static inline bool ocm_region_try_hold(struct ocm_region *region)
{
	return !READ_ONCE(region->dying) && atomic_inc_not_zero(&region->holds);
}

/* Any context. */
static inline void ocm_region_unhold(struct ocm_region *region)
{
	if (atomic_dec_and_test(&region->holds))
		wake_up_var(&region->holds);
}

static inline void ocm_wake(wait_queue_head_t *queue)
{
	if (wq_has_sleeper(queue))
		wake_up_all(queue);
}

/* Returns the value for &ocm_io.plugged: false inside an outer plug, which could end late. */
static inline bool ocm_start_plug(struct blk_plug *plug)
{
	blk_start_plug(plug);
	return current->plug == plug;
}

static inline struct ocm_region *ocm_region_of(struct address_space *mapping)
{
	return mapping->host->i_private;
}

/* Maps the errors of I/O to those that the uapi documents. */
static inline int ocm_uapi_errno(int err)
{
	return err == -ETIMEDOUT || err == -ECANCELED ? -EIO : err;
}

/* The bits, in a mask of their block, of the @nr pages from @index. */
static inline u16 ocm_block_mask(pgoff_t index, unsigned long nr)
{
	return (BIT(nr) - 1) << (index % OCM_BLOCK_PAGES);
}

/* The bits of a folio in each of its blocks. */
static inline u16 ocm_folio_mask(struct folio *folio)
{
	return ocm_block_mask(folio->index, min_t(long, folio_nr_pages(folio), OCM_BLOCK_PAGES));
}

/* The number of the block after the folio's last. */
static inline unsigned long ocm_folio_end_block(struct folio *folio)
{
	return DIV_ROUND_UP(folio->index + folio_nr_pages(folio), OCM_BLOCK_PAGES);
}

static inline bool ocm_folio_is_huge(struct folio *folio)
{
	return folio_order(folio) == OCM_HUGE_ORDER;
}

/*
 * A huge folio must lie in one extent, so that it is lost or out of reach only as a whole. In a
 * named region its first store would have to copy all of it into twins.
 */
static inline bool ocm_region_allows_huge(struct ocm_region *region)
{
	return !region->named && ocm_store_has_wide_stripes(region->store);
}

/* Only a hint, unless the caller has the folio locked. */
static inline bool ocm_index_is_huge(struct ocm_region *region, pgoff_t index)
{
	struct xarray *pages = &region->mapping->i_pages;

	return xa_get_order(pages, index) == OCM_HUGE_ORDER && !xa_is_value(xa_load(pages, index));
}

#endif

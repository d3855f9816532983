/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An extent is a piece of a store, and a replica is one donor's memory for it. Invariants:
 *
 * - Every good replica has every completed write. A replica that misses a write is dropped
 *   before that write completes, and never comes back.
 * - A page that is not @written reads as zeros, whatever the donors hold.
 * - With no good replica left, every @reserved page is @lost. A page is @reserved once it
 *   was reserved or written: in a store that is not thin, always.
 * - Extents that share a replica share their @charge, and an extent whose @charge is shared
 *   is never written. An extent without a @charge has no @reserved pages.
 * - A snapshot's extent and its source's are @sharers until one gets replicas of its own.
 *   A good replica of one has the written pages of all, so one sharer repairs for all.
 * - In an encrypted extent, a @written page has the same tag in all sharers. After a failed
 *   write it has none, and cannot be read.
 */
#ifndef OCM_STORE_EXTENT_H
#define OCM_STORE_EXTENT_H

#include <linux/oncilla.h>

#include "cluster/loan.h"
#include "store/quota.h"
#include "store/tags.h"

/* One more than a store can want, to move a replica without first losing it. */
#define OCM_REPLICA_SLOTS	(OCM_MAX_COPIES + 1)

struct ocm_replica {
	struct ocm_loan *loan;
	bool good;			/* else it is being built: written, never read */
};

/* A write to bytes [start, end) of the extent. */
struct ocm_extent_range {
	struct list_head entry;
	u32 start;
	u32 end;
	bool exclusive;			/* shares no page with another granted range */
	/* Set when granted: the write must add zeros up to the page boundary at that end. */
	bool pad_head;
	bool pad_tail;
};

typedef void ocm_write_granted(struct ocm_extent_range *range);

struct ocm_extent {
	u32 length;
	struct ocm_cipher *cipher;	/* its store's, or NULL */
	struct mutex provision_lock;	/* so that one caller gets the replicas for all */
	struct list_head sharers;	/* a ring, under sharers_lock */

	spinlock_t lock;		/* protects the rest; from softirqs; before a node's lock */
	struct ocm_extent_charge *charge;
	unsigned int nr_replicas;
	struct ocm_replica replica[OCM_REPLICA_SLOTS];
	unsigned int nr_lost;
	unsigned int nr_exclusive;	/* how many @writes are exclusive, or pad */
	struct list_head writes;
	struct list_head waiting;
	unsigned int barrier_first;	/* in pages; empty if there is no barrier */
	unsigned int barrier_end;
	struct completion *barrier_ready;	/* until no write is inside the barrier */
	unsigned int nr_snapshotting;	/* while not 0, no write is granted */
	struct ocm_tag_table **tags;
	unsigned long *reserved;
	unsigned long *lost;
	unsigned long written[];
};

struct ocm_extent *ocm_extent_create(u32 length, struct ocm_cipher *cipher, gfp_t gfp);
void ocm_extent_destroy(struct ocm_extent *extent);

/* These need the lock. */
struct ocm_replica *ocm_extent_find(struct ocm_extent *extent, const struct ocm_loan *loan);
void ocm_extent_add(struct ocm_extent *extent, struct ocm_loan *loan, bool good);
void ocm_extent_drop(struct ocm_extent *extent, struct ocm_replica *replica);
bool ocm_extent_any_lost(struct ocm_extent *extent, u32 start, u32 end);
void ocm_extent_reserve(struct ocm_extent *extent, u32 start, u32 end);
void ocm_extent_lose_page(struct ocm_extent *extent, u32 offset, atomic64_t *lost_bytes);

/* Whether @extent has replicas, and shares them with no other extent. */
static inline bool ocm_extent_writable(const struct ocm_extent *extent)
{
	return extent->nr_replicas && refcount_read(&extent->charge->ref) == 1;
}

/*
 * Gives the new extent @to the charge, replicas, bitmaps and tags of @extent, which has no
 * write on the wire. @to does not become a sharer, so repair leaves it as it is.
 */
void ocm_extent_share(struct ocm_extent *extent, struct ocm_extent *to);

/* For an extent with replicas. Fails while a sharer is repairing them. */
bool ocm_extent_begin_repair(struct ocm_extent *extent);

/* Returns false if the extent has given up its replicas since it began. */
bool ocm_extent_end_repair(struct ocm_extent *extent);

/* Counts the good replicas on donors that are connected. */
unsigned int ocm_extent_readable(struct ocm_extent *extent);

/* Counts those of them that are not corrupt. */
unsigned int ocm_extent_intact(struct ocm_extent *extent);

/* Returns a readable one, picked by @choice and intact if any is, with a reference; or NULL. */
struct ocm_loan *ocm_extent_source(struct ocm_extent *extent, unsigned int choice);

/* Returns how far from @start, up to @end, pages are all written or all not. */
u32 ocm_extent_run(struct ocm_extent *extent, u32 start, u32 end, bool *written);

/* These take the lock. */

/* Drops replicas that their donors no longer have. Returns whether @lost_bytes grew. */
bool ocm_extent_prune(struct ocm_extent *extent, atomic64_t *lost_bytes);

/* Whole pages. Lost ones stay lost unless the extent has a replica again. */
void ocm_extent_discard(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes);

/* Whole pages. Gives back the replicas if that leaves nothing reserved. Sleeps. */
void ocm_extent_unreserve(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes);

/*
 * Takes over @count loans in place of all replicas, and swaps *@charge with the extent's.
 * Returns false, and does nothing, unless the extent's is still @expected. Sleeps.
 */
bool ocm_extent_replace(struct ocm_extent *extent, const struct ocm_extent_charge *expected,
			struct ocm_extent_charge **charge, struct ocm_loan **loans,
			unsigned int count);

/*
 * Narrows [*@start, *@end) to the pages that a new replica needs, from the first to the last
 * that this extent or a sharer has written. Returns false if there are none. Sleeps.
 */
bool ocm_extent_written_span(struct ocm_extent *extent, u32 *start, u32 *end);

/* Gives the sharers the good replicas of @extent in place of theirs. Sleeps. */
void ocm_extent_update_sharers(struct ocm_extent *extent);

/* Shares @extent with @to once its writes have ended, and keeps out new ones meanwhile. */
int ocm_extent_snapshot(struct ocm_extent *extent, struct ocm_extent *to, unsigned long timeout,
			ocm_write_granted *granted);

/* write_range.c. @granted is called, under the lock, for each write that can now go ahead. */

/* These need the lock. Beginning returns whether @range was granted at once. */
bool ocm_extent_write_begin(struct ocm_extent *extent, struct ocm_extent_range *range);
void ocm_extent_write_end(struct ocm_extent *extent, struct ocm_extent_range *range, bool wrote,
			  ocm_write_granted *granted);
bool ocm_extent_writing(struct ocm_extent *extent, u32 start, u32 end);

/*
 * These take the lock. There is one barrier, and it only moves forward. Raising extends it over
 * [@start, @end) and waits for the writes there; lower it even if that timed out (false).
 * Lowering frees what lies before @end.
 */
bool ocm_extent_raise_barrier(struct ocm_extent *extent, u32 start, u32 end, unsigned long timeout);
void ocm_extent_lower_barrier(struct ocm_extent *extent, u32 end, ocm_write_granted *granted);

/* Blocks new writes and waits for granted ones. Unblock, under the lock, even after an error. */
int ocm_extent_block_writes(struct ocm_extent *extent, unsigned long timeout);
void ocm_extent_unblock_writes(struct ocm_extent *extent, ocm_write_granted *granted);

#endif

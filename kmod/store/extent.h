/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An extent and its copies. What always holds:
 *
 * - Every good copy has every completed write. A copy that misses one is
 *   dropped before that write completes, and never comes back.
 * - A page that is not "written" reads as zeros, whatever the donors hold.
 * - With no good copy left, every page that is "taken" is "lost". A page is
 *   taken once it was reserved or written: in a store that is not thin, always.
 * - Extents that share a copy share their ticket, and nobody writes to an extent
 *   whose ticket is shared. Without a ticket nothing is taken.
 * - A snapshot's extent and its source's are "sharers" until one gets copies of its
 *   own. A good copy of one has the written pages of all, so one repairs for all.
 *
 * Writes and repair keep out of each other's way by pages. A write holds its
 * pages, usually shared with other writes; repair fences off the pages that it
 * copies, once those who held them are done.
 */
#ifndef OCM_STORE_EXTENT_H
#define OCM_STORE_EXTENT_H

#include <linux/oncilla.h>

#include "cluster/loan.h"
#include "store/quota.h"

/* One more than a store can want, to move a copy without first losing it. */
#define OCM_REPLICA_SLOTS	(OCM_MAX_COPIES + 1)

struct ocm_replica {
	struct ocm_loan *loan;
	bool good;			/* else it is being built: written, never read */
};

/* Bytes [start, end) of the extent. */
struct ocm_extent_range {
	struct list_head entry;
	u32 start;
	u32 end;
	/* Set when granted: it must write zeros up to the page boundary there. */
	bool pad_head;
	bool pad_tail;
};

struct ocm_extent {
	u32 length;
	struct mutex provision_lock;	/* so that one caller gets the copies for all */
	struct list_head sharers;	/* a ring, under sharers_lock */

	spinlock_t lock;		/* protects the rest; from softirqs; before a node's lock */
	struct ocm_extent_charge *charge;
	unsigned int nr_replicas;
	struct ocm_replica replica[OCM_REPLICA_SLOTS];
	unsigned int nr_lost;
	unsigned int nr_padding;	/* of the holds */
	struct list_head writes;
	struct list_head waiting;
	unsigned int barrier_first;	/* pages; empty if there is no fence */
	unsigned int barrier_end;
	struct completion *barrier_ready;	/* until the fence has no holds inside */
	unsigned int frozen;		/* by snapshots: no hold is granted */
	unsigned long *reserved;
	unsigned long *lost;
	unsigned long written[];
};

struct ocm_extent *ocm_extent_create(u32 length, gfp_t gfp);
void ocm_extent_destroy(struct ocm_extent *extent);

/* These need the lock. */
struct ocm_replica *ocm_extent_find(struct ocm_extent *extent, const struct ocm_loan *loan);
void ocm_extent_add(struct ocm_extent *extent, struct ocm_loan *loan, bool good);
void ocm_extent_drop(struct ocm_extent *extent, struct ocm_replica *replica);
bool ocm_extent_any_lost(struct ocm_extent *extent, u32 start, u32 end);
bool ocm_extent_writing(struct ocm_extent *extent, u32 start, u32 end);

void ocm_extent_reserve(struct ocm_extent *extent, u32 start, u32 end);

/* Has copies, and has them to itself. */
static inline bool ocm_extent_writable(const struct ocm_extent *extent)
{
	return extent->nr_replicas && refcount_read(&extent->charge->ref) == 1;
}

/*
 * Gives the new extent @to the ticket, copies and pages of @extent, which has no write on
 * the wire. It is no sharer, so repair leaves it as it is.
 */
void ocm_extent_share(struct ocm_extent *extent, struct ocm_extent *to);

/* Of an extent with copies. Fails while a sharer is at it. */
bool ocm_extent_begin_repair(struct ocm_extent *extent);

/* Returns false if the extent has given up its copies since it began. */
bool ocm_extent_end_repair(struct ocm_extent *extent);

/* Good copies on donors that are connected. */
unsigned int ocm_extent_readable(struct ocm_extent *extent);

/* One of those, by @choice, with a reference; or NULL. */
struct ocm_loan *ocm_extent_source(struct ocm_extent *extent, unsigned int choice);

/* Returns how far from @start, up to @end, pages are all written or all not. */
u32 ocm_extent_run(struct ocm_extent *extent, u32 start, u32 end, bool *written);

/* Returns whether @range was granted; else a later release hands it over. */
bool ocm_extent_write_begin(struct ocm_extent *extent, struct ocm_extent_range *range);

/* Calls @granted, under the lock, for each hold that can now go ahead. */
void ocm_extent_write_end(struct ocm_extent *extent, struct ocm_extent_range *range, bool wrote,
			  void (*granted)(struct ocm_extent_range *range));

/* These take the lock. */

bool ocm_extent_is_writable(struct ocm_extent *extent);

/* Drops copies that their donors no longer have. Returns whether @lost_bytes grew. */
bool ocm_extent_prune(struct ocm_extent *extent, atomic64_t *lost_bytes);

/* Whole pages. Lost ones stay lost unless the extent has a copy again. */
void ocm_extent_discard(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes);

/* Whole pages. Gives back the copies if that leaves nothing taken. Sleeps. */
void ocm_extent_unreserve(struct ocm_extent *extent, u32 start, u32 end, atomic64_t *lost_bytes);

/*
 * Takes over @count loans in place of all copies, and exchanges *@charge for the extent's.
 * Returns false, and does nothing, unless that is still @expected. Sleeps.
 */
bool ocm_extent_replace(struct ocm_extent *extent, const struct ocm_extent_charge *expected,
			struct ocm_extent_charge **charge, struct ocm_loan **loans, unsigned int count);

/* Fills @written with the pages that a new copy needs: those of any sharer too. Sleeps. */
void ocm_extent_all_written(struct ocm_extent *extent, unsigned long *written);

/* Gives the sharers the good copies of @extent in place of theirs. Sleeps. */
void ocm_extent_update_sharers(struct ocm_extent *extent);

/* Shares @extent with @to once its writes have ended, and keeps out new ones meanwhile. */
int ocm_extent_snapshot(struct ocm_extent *extent, struct ocm_extent *to, unsigned long timeout,
			void (*granted)(struct ocm_extent_range *range));

/* One fence at a time, and to be lifted even if this timed out and returned false. */
bool ocm_extent_raise_barrier(struct ocm_extent *extent, u32 start, u32 end, unsigned long timeout);
void ocm_extent_lower_barrier(struct ocm_extent *extent, void (*granted)(struct ocm_extent_range *range));

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A store is the remote half of a region: bytes that can be read and written,
 * whichever donors hold them and whatever happens to those. Everything here
 * may sleep unless it says otherwise.
 */
#ifndef OCM_STORE_STORE_H
#define OCM_STORE_STORE_H

#include <linux/atomic.h>
#include <linux/bvec.h>
#include <linux/oncilla.h>

#include "store/io_group.h"

struct mem_cgroup;
struct ocm_charge;
struct ocm_store;

#define OCM_ANY_NODE	U32_MAX

/* For what grows with a store: a cgroup that has no room for it gets an error, and no OOM kill. */
#define OCM_GFP_CHARGE	(__GFP_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

enum ocm_store_flags {
	/* Takes memory as it is written or reserved. */
	OCM_STORE_THIN = BIT(0),
	/* Thin, but must fit at creation, is never on this node, and may use emergency reserves. */
	OCM_STORE_SWAP = BIT(1),
	/* With OCM_STORE_THIN: looks for no donor until it needs one. */
	OCM_STORE_LAZY = BIT(2),
	/* Donors get only ciphertext, and a page that no replica has unchanged is lost. */
	OCM_STORE_ENCRYPT = BIT(3),
	/* Ignores the site's default for that. */
	OCM_STORE_PLAIN = BIT(4),
};

/**
 * struct ocm_store_params - what to create
 * @length: bytes, in whole pages
 * @flags: of &enum ocm_store_flags
 * @copies: 0 for the configured default
 * @node: rank to hold the first replica, or OCM_ANY_NODE
 * @changed: the health changed, or more was lost. Runs in a work item, never
 *	     twice at once, and may come before ocm_store_create() returns. It
 *	     holds no lock, but repair waits for it: queue anything slow.
 * @owner: for @changed
 */
struct ocm_store_params {
	u64 length;
	u32 flags;
	u32 copies;
	u32 node;
	void (*changed)(void *owner);
	void *owner;
};

struct ocm_store_status {
	u32 copies;
	bool encrypted;
	enum ocm_health health;
	u64 placed;		/* bytes that have donors, counted once for all replicas */
	u64 degraded;
	u64 lost;
};

enum ocm_io_kind {
	OCM_IO_DEMAND,		/* a read that must not queue behind others; submitting may poll for it */
	OCM_IO_READ,
	OCM_IO_WRITE,
};

/**
 * struct ocm_io - a read or write of one range, of any size and alignment, except that a write to
 *		   an encrypted store is of whole pages
 * @kind: direction and urgency
 * @offset: first byte in the store
 * @length: bytes, not 0
 * @vec: the local memory; an entry may span the pages of a folio
 * @masked: only for a managed store, and a write of whole pages in an aligned 64 KiB.
 *	    @vec has an entry for each page, and then one for each page's little-endian
 *	    bitmap. Only the bytes whose bits are set are stored.
 * @plugged: the caller's own blk_plug is the current one. A read that is not urgent, or
 *	     a write, may wait for others until that is finished or the caller sleeps.
 * @memcg: pays for the store's records of the I/O, and is held by the caller until @done.
 *	   NULL if @vec is charged memory that no other I/O uses: that limits the records.
 * @skip: bytes of @vec before the first one used
 * @done: called once, when no device touches @vec any more: from a softirq, a
 *	  work item or ocm_store_submit() itself. It must not sleep or submit.
 *	  In a group it is optional, may change @error, and must not free the I/O.
 * @private: for @done
 * @group: if set, the I/O counts in it from submission until after @done
 * @error: for @done. -EIO: part of the range is lost. -ETIMEDOUT: its donors
 *	   were silent for the timeout, and may come back. -ECANCELED: aborted.
 *	   -ENOMEM: worth another try. -ENOSPC: a write needed more memory from
 *	   donors, and there is none. -EACCES: a managed store's owner refused. After
 *	   a failed write the range holds unspecified bytes until it is written again.
 *	   In an encrypted store, reading it may fail with -EIO until then.
 * @pending: private to the store
 *
 * A read sees every write whose @done was called before it was submitted.
 * Overlapping I/O in flight has no order. Bytes never written read as zeros,
 * without the network.
 */
struct ocm_io {
	enum ocm_io_kind kind;
	bool masked;
	bool plugged;
	u64 offset;
	u32 length;
	u32 skip;
	struct mem_cgroup *memcg;
	const struct bio_vec *vec;
	void (*done)(struct ocm_io *io);
	void *private;
	struct ocm_io_group *group;
	int error;
	atomic_t pending;
};

/* Charges the caller's user and cgroup. Killable; errors as OCM_IOC_CREATE. */
struct ocm_store *ocm_store_create(const struct ocm_store_params *params);

/* A store with what @source's completed writes left. Uses only @changed and @owner of @params. */
struct ocm_store *ocm_store_snapshot(struct ocm_store *source,
				     const struct ocm_store_params *params);

/* Fails all waiting and future I/O. What is on the wire ends within seconds. */
void ocm_store_abort(struct ocm_store *store);

/* After the last @done was called. Waits out repair: call it from a work item. */
void ocm_store_destroy(struct ocm_store *store);

/*
 * Never waits for the network or for other I/O, and allocates with GFP_NOIO, so it is safe
 * with folios locked and in reclaim. It queues without limit: callers bound their I/O.
 */
void ocm_store_submit(struct ocm_store *store, struct ocm_io *io);

/*
 * Whole pages read as zeros again. Only a lost range makes it wait, or fail with no effect.
 * Not for a managed store.
 */
int ocm_store_discard(struct ocm_store *store, u64 offset, u64 length);

/* Of a thin store: discards, and returns the extents that are left unused. Needs no network. */
void ocm_store_unreserve(struct ocm_store *store, u64 offset, u64 length);

/*
 * Gets now the memory that writes to the range would need. Killable. Fails as creation does,
 * or with -ENOTCONN while the donors to copy from are silent.
 */
int ocm_store_reserve(struct ocm_store *store, u64 offset, u64 length);

/* Borrows nothing. Fails as creating another store of @length, with the same copies, would. */
int ocm_store_check_room(struct ocm_store *store, u64 length);

/* What the donors that are connected lend, and how much of it this node could still have. */
void ocm_store_pool_space(u64 *total, u64 *free, u64 *available);

/* Reserves one page, with fewer replicas if need be. Without @wait, may give -EAGAIN. */
int ocm_store_prepare(struct ocm_store *store, u64 offset, bool wait);

/*
 * Thin stores borrow a little ahead of use. This gives all of that back, for an allocation that
 * found no room. Another try may help if ocm_store_spares_seq() has changed since the last began.
 */
void ocm_store_return_spares(void);
unsigned long ocm_store_spares_seq(void);

/* Stands for the user and cgroup whose caps the store counts against, as long as it exists. */
const struct ocm_charge *ocm_store_payer(const struct ocm_store *store);

bool ocm_store_is_thin(const struct ocm_store *store);
bool ocm_store_is_encrypted(const struct ocm_store *store);

/* Whether some pages of an extent can be lost while others are not. */
static inline bool ocm_store_loses_single_pages(const struct ocm_store *store)
{
	return ocm_store_is_thin(store) || ocm_store_is_encrypted(store);
}

/* Reads of an encrypted page that had been changed, since the module was loaded. */
u64 ocm_store_auth_failures(void);

/* Whether each aligned 2 MiB lies in one extent. */
#define OCM_STORE_WIDE_SHIFT	21
bool ocm_store_has_wide_stripes(const struct ocm_store *store);

/* These do not sleep, but need interrupts on. A range being written is not zero. */
bool ocm_store_is_zero(struct ocm_store *store, u64 offset, u32 length);
bool ocm_store_is_lost(struct ocm_store *store, u64 offset, u32 length);
u64 ocm_store_lost_bytes(struct ocm_store *store);

/* Likewise. Whether I/O would wait, as some of the range is only on disconnected donors. */
bool ocm_store_is_silent(struct ocm_store *store, u64 offset, u32 length);

/* Likewise. Whether the page is lost, or is encrypted and its last write failed. */
bool ocm_store_is_unreadable(struct ocm_store *store, u64 offset);

/* Makes one more page lost, in an extent that has lost pages already. */
void ocm_store_lose_page(struct ocm_store *store, u64 offset);

/* Finds the first lost range at or after *start, as [*start, *end). */
bool ocm_store_next_lost(struct ocm_store *store, u64 *start, u64 *end);

void ocm_store_status(struct ocm_store *store, struct ocm_store_status *status);

/* A page of zeros that any device can read. */
extern struct page *ocm_store_zero_page;

/* Stores that exist or are being created. While suspended, creating fails with -ENETDOWN. */
unsigned int ocm_store_count(void);
void ocm_store_suspend_creation(bool suspend);

/* How long an access may wait, in jiffies. Any context. */
unsigned long ocm_store_timeout(void);

/* How long a silent donor keeps what it holds, likewise. */
unsigned long ocm_store_lease(void);

int ocm_store_init(void);
void ocm_store_exit(void);

/* Only a hint: whether any page of the range is reserved or written. */
bool ocm_store_any_reserved(struct ocm_store *store, u64 start, u64 end);

#endif

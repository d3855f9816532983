/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_STORE_INTERNAL_H
#define OCM_STORE_INTERNAL_H

#include <linux/llist.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/xarray.h>

#include "cluster/config.h"
#include "cluster/wire/geometry.h"
#include "compat.h"
#include "store/extent.h"
#include "store/inflight.h"
#include "store/managed.h"
#include "store/pool.h"
#include "store/quota.h"

/* What spare.c knows of one store, under spares_lock. */
struct ocm_spares {
	struct work_struct work;	/* borrows more */
	unsigned int count;		/* also those being borrowed */
	unsigned long period;		/* the number of the one that @taken counts */
	unsigned int taken;		/* new extents in this period */
	unsigned int taken_before;	/* and in the one before */
};

struct ocm_store {
	struct ocm_geometry geo;
	struct xarray extents;		/* only added; a thin store starts with none */
	const struct ocm_store_ops *ops;	/* NULL unless it is managed */
	struct ocm_cipher *cipher;	/* NULL unless it is encrypted */
	unsigned int flags;
	unsigned int copies;
	bool snapshotted;		/* it is a snapshot, or has had one */
	bool aborted;
	struct ocm_charge *charge;
	struct mem_cgroup *memcg;	/* the creator's, which pays for tags, and later extents */
	struct list_head entry;		/* under stores_lock */
	atomic64_t lost_bytes;

	struct work_struct health_work;	/* quick: notices losses, and tells the owner */
	enum ocm_health reported;
	atomic_t unreported_loss;	/* found by a read, or by ocm_store_set_replicas() */
	void (*changed)(void *owner);
	void *owner;

	struct llist_head unprovisioned;	/* writes whose extents are not writable */
	struct work_struct provision_work;
	struct ocm_spares spares;

	struct delayed_work repair_work;	/* slow: makes and moves replicas */
};

/* The part of a range that lies in one stripe: bytes [start, end) of an extent. */
struct ocm_piece {
	u64 next;			/* where in the store the next piece starts */
	struct ocm_extent *extent;
	u32 start;
	u32 end;
};

/* Moves on to the next piece before @end that has an extent, if there is one. */
static inline bool ocm_store_walk(struct ocm_store *store, struct ocm_piece *piece, u64 end)
{
	unsigned long index;
	u32 size;

	if (piece->next >= end)
		return false;
	index = ocm_geometry_find(&store->geo, piece->next, &piece->start);
	piece->extent = xa_load(&store->extents, index);
	if (unlikely(!piece->extent)) {
		piece->extent = xa_find(&store->extents, &index, (end - 1) >> OCM_THIN_SHIFT,
					XA_PRESENT);
		if (!piece->extent)
			return false;
		if (piece->next < (u64)index << OCM_THIN_SHIFT) {
			piece->next = (u64)index << OCM_THIN_SHIFT;
			piece->start = 0;
		}
	}
	size = min(end - piece->next, OCM_STRIPE - piece->next % OCM_STRIPE);
	piece->end = piece->start + size;
	piece->next += size;
	return true;
}

static inline unsigned int ocm_store_pool_flags(const struct ocm_store *store)
{
	return store->flags & OCM_STORE_SWAP ? OCM_POOL_NO_SELF : 0;
}

/* Lets swap allocate from the emergency reserves, until ocm_store_leave_reserves(). */
static inline unsigned int ocm_store_enter_reserves(const struct ocm_store *store)
{
	return store->flags & OCM_STORE_SWAP ? memalloc_noreclaim_save() : UINT_MAX;
}

static inline void ocm_store_leave_reserves(unsigned int cookie)
{
	if (cookie != UINT_MAX)
		memalloc_noreclaim_restore(cookie);
}

/* Call when something happened to a replica. Does not sleep. */
static inline void ocm_store_check_health(struct ocm_store *store)
{
	queue_work(ocm_system_unbound_wq, &store->health_work);
}

/* extent.c: creates the extent if the store does not have it yet. NULL without memory. */
struct ocm_extent *ocm_store_extent(struct ocm_store *store, unsigned long index, gfp_t gfp);

/* io.c: memory that an I/O cannot do without. @memcg, unless NULL, pays even past its limit. */
void *ocm_io_alloc(struct mem_cgroup *memcg, size_t size);

/* retry.c */
void ocm_io_retry_now(void);
void ocm_op_unblock(struct ocm_extent_range *range);
void ocm_io_visit_parked(struct ocm_node *node, ocm_op_visitor *visit, void *data);
int ocm_retry_init(void);
void ocm_retry_exit(void);

/* health.c */
void ocm_store_health_work(struct work_struct *work);

/* provision.c */
void ocm_op_provision_work(struct work_struct *work);
/*
 * Makes @extent writable, with at least @min_replicas, though it may not stay so. Killable.
 * Fails with -ENOTCONN where waiting may help, else as for OCM_IOC_CREATE.
 */
int ocm_extent_provision(struct ocm_store *store, struct ocm_extent *extent,
			 unsigned int min_replicas);

/* As that, for one replica, but spares are given up if they are what takes the room. */
int ocm_extent_provision_for_write(struct ocm_store *store, struct ocm_extent *extent);

/* spare.c. Taking returns a charge and fills @loans with all replicas, or returns NULL. */
struct ocm_extent_charge *ocm_spare_take(struct ocm_store *store, struct ocm_loan **loans);
/* Call when a thin store has given replicas to a new extent. */
void ocm_spares_refill(struct ocm_store *store);
void ocm_spares_work(struct work_struct *work);
void ocm_spares_stop(struct ocm_store *store);
void ocm_spares_exit(void);

/* repair.c */
void ocm_repair_work(struct work_struct *work);
void ocm_repair_queue_work(struct ocm_store *store);
int ocm_repair_init(void);
void ocm_repair_exit(void);

/* rebuild.c: fills @target, already added to @extent, and makes it good. */
int ocm_rebuild(const bool *aborted, struct ocm_extent *extent, struct ocm_loan *target);

#endif

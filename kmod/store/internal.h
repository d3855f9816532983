/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_STORE_INTERNAL_H
#define OCM_STORE_INTERNAL_H

#include "cluster/config.h"
#include "extent.h"
#include "geometry.h"
#include "quota.h"
#include "store.h"

struct ocm_store {
	struct ocm_geometry geo;
	struct ocm_extent **extent;
	unsigned int copies;
	bool aborted;
	struct ocm_charge *charge;
	struct list_head entry;		/* under stores_lock */
	atomic64_t lost_bytes;

	struct work_struct review;	/* quick: notices losses, and tells the owner */
	enum ocm_health reported;
	void (*changed)(void *owner);
	void *owner;

	struct delayed_work repair;	/* slow: makes and moves copies */
};

/* The part of a range that lies in one stripe: bytes [start, end) of an extent. */
struct ocm_piece {
	u64 next;			/* where in the store the next piece starts */
	struct ocm_extent *extent;
	u32 start;
	u32 end;
};

/* Moves on to the next piece before @end, if there is one. */
static inline bool ocm_store_walk(struct ocm_store *store, struct ocm_piece *piece, u64 end)
{
	u32 size;

	if (piece->next >= end)
		return false;
	size = min(end - piece->next, OCM_STRIPE - piece->next % OCM_STRIPE);
	piece->extent = store->extent[ocm_geometry_find(&store->geo, piece->next, &piece->start)];
	piece->end = piece->start + size;
	piece->next += size;
	return true;
}

/* health.c. Asking for a review says that something happened to a copy; it does not sleep. */
void ocm_store_review(struct ocm_store *store);
void ocm_review_work(struct work_struct *work);

/* io.c */
void ocm_io_retry_now(void);
void ocm_io_granted(struct ocm_hold *hold);
int ocm_io_init(void);
void ocm_io_exit(void);

/* repair.c */
void ocm_repair_work(struct work_struct *work);
void ocm_repair_kick(struct ocm_store *store);
int ocm_repair_init(void);
void ocm_repair_exit(void);

/* rebuild.c: fills @target, already added to @extent, and makes it good. */
int ocm_rebuild(struct ocm_store *store, struct ocm_extent *extent, struct ocm_loan *target);

#endif

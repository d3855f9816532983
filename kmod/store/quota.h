/* SPDX-License-Identifier: GPL-2.0-only */
/* What each user, group and cgroup has borrowed, against its cap. */
#ifndef OCM_STORE_QUOTA_H
#define OCM_STORE_QUOTA_H

#include <linux/refcount.h>

#include "cluster/caps.h"

struct ocm_charge;
struct ocm_extent;

/* The part of a charge that pays for one extent, and that snapshots share with it. */
struct ocm_extent_charge {
	refcount_t ref;
	struct ocm_charge *charge;
	u64 bytes;
	struct ocm_extent *repairer;	/* the sharer that is repairing, if any */
};

/*
 * Charges a user, all of that user's groups, and a cgroup and those above: the same as @payer does,
 * or with NULL the caller's. -EDQUOT past any cap.
 */
struct ocm_charge *ocm_quota_charge(const struct ocm_charge *payer, u64 bytes);
/* What its extent charges took stays charged until they are put. */
void ocm_quota_uncharge(struct ocm_charge *charge);
/* Whether the caps would let @charge grow by @bytes now. */
bool ocm_quota_has_room(const struct ocm_charge *charge, u64 bytes);

/* Takes @bytes from what @charge has spare, or charges more. */
struct ocm_extent_charge *ocm_extent_charge_create(struct ocm_charge *charge, u64 bytes);
/* Sleeps. @extent_charge may be NULL. */
void ocm_extent_charge_put(struct ocm_extent_charge *extent_charge);

u64 ocm_quota_used(const struct ocm_cap_key *key);

#endif

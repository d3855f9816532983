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
/* An empty one of the caller's, for a store that takes memory as it is written. */
struct ocm_charge *ocm_quota_charge_thin(void);
/* What its extent charges took stays charged until they are put. */
void ocm_quota_uncharge(struct ocm_charge *charge);
/* Whether the caps would let @charge grow by @bytes now. */
bool ocm_quota_has_room(const struct ocm_charge *charge, u64 bytes);

/* Takes @bytes from what @charge has spare, or charges more. */
struct ocm_extent_charge *ocm_extent_charge_create(struct ocm_charge *charge, u64 bytes);
/* Sleeps. @extent_charge may be NULL. */
void ocm_extent_charge_put(struct ocm_extent_charge *extent_charge);

u64 ocm_quota_used(const struct ocm_cap_key *key);

/* Does @charge count against the cap of @key? Does not sleep. */
bool ocm_charge_applies(const struct ocm_charge *charge, const struct ocm_cap_key *key);

/* What users and groups have in the pool that is in no charge of this node. */
struct ocm_owned {
	unsigned int count;
	struct {
		struct ocm_cap_key key;
		u64 bytes;
	} item[];
};

/* Takes over @owned, which may be NULL, in place of the last. It counts even past a cap. */
void ocm_quota_set_owned(struct ocm_owned *owned);

/* Has the user of @payer, or with NULL the caller's, a cap? Or one of that user's groups? */
bool ocm_quota_owner_is_capped(const struct ocm_charge *payer);
/* Is that so for any charge from ocm_quota_charge_thin()? */
bool ocm_quota_capped_may_grow(void);

#endif

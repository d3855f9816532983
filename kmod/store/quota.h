/* SPDX-License-Identifier: GPL-2.0-only */
/* What each user and cgroup has borrowed, against its cap. */
#ifndef OCM_STORE_QUOTA_H
#define OCM_STORE_QUOTA_H

#include "cluster/caps.h"

struct ocm_charge;

/* To the caller's user, and to its cgroup and those above. -EDQUOT past any cap. */
struct ocm_charge *ocm_quota_charge(u64 bytes);
void ocm_quota_uncharge(struct ocm_charge *charge);

u64 ocm_quota_used(const struct ocm_cap_key *key);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* The administrator's caps, in bytes. store/ and donor/ count the use and enforce them. */
#ifndef OCM_CLUSTER_CAPS_H
#define OCM_CLUSTER_CAPS_H

#include <linux/in6.h>
#include <linux/limits.h>

#define OCM_NO_CAP	U64_MAX

enum ocm_cap_kind {
	OCM_CAP_USER,
	OCM_CAP_GROUP,
	OCM_CAP_CGROUP,
	OCM_CAP_PEER,
	OCM_CAP_ANY_PEER,
};

/* Compared as bytes: it has no padding, and unused fields are zero. */
struct ocm_cap_key {
	u64 kind;
	u64 id;
	struct in6_addr peer;
};

/* A @limit of OCM_NO_CAP removes the cap. -ENOSPC past OCM_MAX_CAPS. */
int ocm_cap_set(const struct ocm_cap_key *key, u64 limit);
u64 ocm_cap_limit(const struct ocm_cap_key *key);
bool ocm_caps_any(void);

/* Returns false if @index is past the last cap. */
bool ocm_cap_at(unsigned int index, struct ocm_cap_key *key, u64 *limit);

void ocm_caps_exit(void);

#endif

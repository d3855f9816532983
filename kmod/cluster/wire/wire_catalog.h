/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The body of CATALOG and CATALOG_ANSWER. A node's catalog has entries about persistent named
 * regions, also about those of which it holds nothing. See Documentation/internals-sharing.rst.
 */
#ifndef OCM_CLUSTER_WIRE_WIRE_CATALOG_H
#define OCM_CLUSTER_WIRE_WIRE_CATALOG_H

#include "wire_part.h"

#define OCM_WIRE_DONORS		16
/* About 139 years, so that sums of times cannot overflow. */
#define OCM_WIRE_MAX_MS		(1ULL << 42)

enum ocm_catalog_op {
	OCM_CATALOG_FIND = 1,		/* by name */
	OCM_CATALOG_GET = 2,		/* by UUID */
	OCM_CATALOG_NEXT = 3,		/* after the cursor */
	OCM_CATALOG_PUT = 4,		/* merges the entry into the catalog */
	OCM_CATALOG_OPS
};

enum ocm_catalog_flags {
	OCM_CATALOG_REMOVED = 1 << 0,	/* for good; only the UUID counts */
	OCM_CATALOG_HAS_AGE = 1 << 1,
	OCM_CATALOG_EXPIRES = 1 << 2,
	OCM_CATALOG_OLD_DONORS = 1 << 3,	/* none has a catalog, to note an unlinking in */
	OCM_CATALOG_TO_DONOR = 1 << 4,	/* in a PUT: the receiver has a part, or is to get one */
	OCM_CATALOG_FLAGS = (1 << 5) - 1
};

struct ocm_wire_address {
	__u8 ip[16];			/* IPv6, or IPv4-mapped */
	__le16 port;
};

/* Times are sent as durations, so that the nodes' clocks need not agree. */
struct ocm_wire_catalog {
	__le16 op;
	__le16 status;			/* an &enum ocm_part_status */
	__le16 flags;
	__le16 nr_donors;
	__u8 uuid[16];
	__le64 cursor;
	__le64 epoch;			/* in which these were the donors */
	__le64 age_ms;
	__le64 version;			/* of the expiry */
	__le64 left_ms;			/* until the expiry */
	__le32 dead;			/* answers: a bit for each donor that was silent for a lease */
	__le32 reserved;
	struct ocm_wire_label label;
	struct ocm_wire_address donor[OCM_WIRE_DONORS];
};

#endif

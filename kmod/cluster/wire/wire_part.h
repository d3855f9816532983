/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The body of PART and PART_ANSWER. A part is what one donor holds of a named region, and a label
 * describes the region. A user is a borrower's use of a part, under an id called its handle. A
 * member is one open of the region. See Documentation/internals-sharing.rst.
 */
#ifndef OCM_CLUSTER_WIRE_WIRE_PART_H
#define OCM_CLUSTER_WIRE_WIRE_PART_H

#include <linux/types.h>

#define OCM_WIRE_NAME_SIZE	256
#define OCM_WIRE_JOB_SIZE	128
#define OCM_WIRE_LIST		128
#define OCM_WIRE_MAX_COPIES	3
#define OCM_WIRE_MAX_SIZE	(1ULL << 46)

/* A view is a user's access to an extent of a part, with id VIEW | handle << INDEX_BITS | index. */
#define OCM_WIRE_VIEW		(1ULL << 63)
#define OCM_WIRE_INDEX_BITS	24

enum ocm_part_op {
	/* These carry a label, both ways. */
	OCM_PART_FIND = 1,
	OCM_PART_PEEK = 2,
	OCM_PART_NEXT = 3,
	OCM_PART_MARK = 4,
	OCM_PART_FREEZE = 5,
	/* These carry a list. */
	OCM_PART_MAP = 6,
	OCM_PART_FORGET = 7,
	OCM_PART_JOIN = 8,
	/* These need an earlier JOIN or FREEZE under their handle. */
	OCM_PART_PAUSE = 9,
	OCM_PART_CHECK = 10,
	OCM_PART_ENROL = 11,
	OCM_PART_ADD = 12,
	OCM_PART_REMOVE = 13,
	OCM_PART_MEMBERS = 14,
	OCM_PART_FETCH_ADD = 15,
	OCM_PART_COMPARE_SWAP = 16,
	/* These are only for the user whose FREEZE froze the part. */
	OCM_PART_STAMP = 17,
	OCM_PART_ADOPT = 18,
	OCM_PART_DROP = 19,
	OCM_PART_COMMIT = 20,
	OCM_PART_OPS
};

enum ocm_part_status {
	OCM_PART_OK = 0,
	OCM_PART_UNKNOWN = 1,
	OCM_PART_AGAIN = 2,
	OCM_PART_TAKEN = 3,
	OCM_PART_DENIED = 4,
	OCM_PART_HAS_WRITER = 5,
	OCM_PART_TOO_MANY = 6,
	OCM_PART_NO_MEMORY = 7,
	OCM_PART_INVALID = 8,
	OCM_PART_STATUSES
};

enum ocm_part_flags {
	/* Of a part's state. */
	OCM_PART_FROZEN = 1 << 0,
	OCM_PART_NEW = 1 << 1,		/* being created; freed if the freeze ends before COMMIT */
	OCM_PART_DRAFT = 1 << 2,	/* not yet published by its creator */
	OCM_PART_UNLINKED = 1 << 3,
	OCM_PART_WITNESS = 1 << 4,	/* kept even without extents, to inform silent nodes */
	OCM_PART_NIC_ATOMICS = 1 << 5,	/* from release 1.0.0: its device does atomics, not its CPU */
	/* Of requests only. */
	OCM_PART_WRITE = 1 << 6,
	OCM_PART_OVERRIDE = 1 << 7,	/* skip permission checks: root, or already open */
	OCM_PART_STALE = 1 << 8,	/* the part's extents are out of date */
	OCM_PART_PUBLISH = 1 << 9,	/* MARK: end the draft, do not unlink */
	OCM_PART_EXISTING = 1 << 10,	/* ADD: only take over members that are listed */
	OCM_PART_KEEPER = 1 << 11,	/* NEXT: from the donor's own repair work; STUCK is valid */
	OCM_PART_STUCK = 1 << 12,	/* no room elsewhere for the parts' excess */
	OCM_PART_FLAGS = (1 << 13) - 1
};

#define OCM_WIRE_PERSISTENT	1U
#define OCM_WIRE_DRAFTED	2U

struct ocm_wire_label {
	__le64 size;
	__u8 creator[16];		/* IPv6, or IPv4-mapped */
	__le32 uid;
	__le32 gid;
	__le16 port;			/* the creator's */
	__le16 mode;
	__le16 copies;
	__le16 flags;
	char name[OCM_WIRE_NAME_SIZE];	/* both end with a NUL */
	char job[OCM_WIRE_JOB_SIZE];
};

/* The fields from @epoch to @last_member are as in &struct ocm_part_state. */
struct ocm_wire_part {
	__le16 op;
	__le16 status;
	__le32 flags;
	__u8 uuid[16];
	__le64 handle;
	__le64 value;
	__le64 extra;
	__le32 index;
	__le32 offset;
	__le32 uid;
	__le32 gid;
	__le64 epoch;
	__le64 floor;			/* the committed epoch */
	__le32 nr_parts;
	__le32 place;
	__le32 nr_lost;
	__le32 nr_held;
	__le32 nr_users;
	__le32 nr_active;
	__le32 last_member;
	__le32 count;			/* of the list */
	union {
		struct ocm_wire_label label;
		__le32 list[OCM_WIRE_LIST];
	};
};

static inline __u64 ocm_wire_view_handle(__u64 id)
{
	return (id & ~OCM_WIRE_VIEW) >> OCM_WIRE_INDEX_BITS;
}

static inline __u32 ocm_wire_view_index(__u64 id)
{
	return id & ((1U << OCM_WIRE_INDEX_BITS) - 1);
}

static inline int ocm_part_has_label(unsigned int op)
{
	return op <= OCM_PART_FREEZE;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A part is what one donor holds of a named region. These are the requests about parts, in
 * host byte order. wire/wire_part.h defines the terms, and Documentation/protocol.rst the requests.
 */
#ifndef OCM_CLUSTER_NAMED_PART_H
#define OCM_CLUSTER_NAMED_PART_H

#include <linux/uuid.h>

#include "cluster/node.h"

struct ocm_account;
struct ocm_session;

/* Describes a region. It never changes, and every part of the region has the same. */
struct ocm_label {
	u64 size;
	union ocm_addr creator;
	u32 uid;
	u32 gid;
	u16 mode;
	u16 copies;
	bool persistent;
	bool drafted;			/* its creator asked for a draft */
	char name[OCM_WIRE_NAME_SIZE];
	char job[OCM_WIRE_JOB_SIZE];
};

struct ocm_part_state {
	u32 flags;
	u64 epoch;			/* of the last STAMP here */
	u64 committed;			/* epoch of the last COMMIT here: older parts are stale */
	u32 nr_parts;			/* in the region, as of that COMMIT */
	u32 place;			/* this part's index among those parts */
	u32 nr_lost;			/* extents that none of those parts has */
	u32 nr_held;			/* extents that this part has */
	u32 nr_users;
	u32 nr_active;			/* users that may do I/O */
	u32 last_member;		/* the highest member id so far */
};

/* A request, which its answer overwrites. A successful answer has the part's state. */
struct ocm_part_msg {
	enum ocm_part_op op;
	uuid_t uuid;
	u64 handle;
	u64 value;
	u64 extra;
	u32 index;
	u32 offset;
	u32 uid;
	u32 gid;
	struct ocm_part_state state;
	u32 count;
	union {
		struct ocm_label label;
		u32 list[OCM_WIRE_LIST];
	};
};

static inline void ocm_part_msg_init(struct ocm_part_msg *msg, enum ocm_part_op op,
				     const uuid_t *uuid)
{
	memset(msg, 0, sizeof(*msg));
	msg->op = op;
	msg->uuid = *uuid;
}

/* Checks @uid and @gid against the mode. Of @flags, only WRITE and OVERRIDE count. */
bool ocm_label_permits(const struct ocm_label *label, u32 uid, u32 gid, u32 flags);

/*
 * Sends @msg and waits for the answer. The donor's errors are -ENOENT, -EAGAIN, -EEXIST, -EACCES,
 * -EBUSY, -ENFILE, -ENOMEM and -EINVAL. -ENOTCONN: not sent. -ECONNRESET, -EINTR: maybe served.
 */
int ocm_part_call(struct ocm_node *node, struct ocm_part_msg *msg);

/* Called, without arguments, when this node's parts may need draining or repair. */
extern struct blocking_notifier_head ocm_part_notifier;

/* For catalog_call.c, whose messages have the same labels and statuses. */
void ocm_label_encode(struct ocm_wire_label *out, const struct ocm_label *label);
void ocm_label_decode(struct ocm_label *label, const struct ocm_wire_label *in);
enum ocm_part_status ocm_part_status_of(int err);
int ocm_part_errno(enum ocm_part_status status);

/* For serve.c: overwrites a PART with its answer. */
void ocm_part_serve(struct ocm_account *account, struct ocm_wire_msg *wire);

#endif

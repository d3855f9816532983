/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A part is what one donor holds of a named region. These are the requests about
 * parts, in the host's byte order; Documentation/protocol.rst says what each does.
 */
#ifndef OCM_CLUSTER_NAMED_PART_H
#define OCM_CLUSTER_NAMED_PART_H

#include <linux/uuid.h>

#include "cluster/node.h"

struct ocm_account;
struct ocm_session;

/* The same in every part of a region, for ever. */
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
	u64 epoch;			/* of the last change that began here */
	u64 committed;			/* of the last that ended: older parts are stale */
	u32 nr_parts;			/* that this change left, */
	u32 place;			/* this one's number among them, */
	u32 nr_lost;			/* and the extents that none of them has */
	u32 nr_held;
	u32 nr_users;
	u32 nr_active;
	u32 last_member;
};

/* A request, which its answer overwrites. A good answer has the part's state. */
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

/* Does the mode let this user in? Of @flags, WRITE and OVERRIDE count. */
bool ocm_label_permits(const struct ocm_label *label, u32 uid, u32 gid, u32 flags);

/*
 * The donor's verdict is -ENOENT, -EAGAIN, -EEXIST, -EACCES, -EBUSY, -ENFILE, -ENOMEM or
 * -EINVAL. -ENOTCONN: not sent. After -ECONNRESET and -EINTR, it may have been served.
 */
int ocm_part_call(struct ocm_node *node, struct ocm_part_msg *msg);

/* The donor says that its parts need looking after. The notifiers get nothing. */
extern struct blocking_notifier_head ocm_part_notifier;

/* Inside this layer: overwrites a PART with its answer. */
void ocm_part_serve(struct ocm_session *session, struct ocm_account *account,
		    struct ocm_wire_msg *wire);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* Reports which I/O waits for which donor. Never waits for the network, even through a lock. */
#ifndef OCM_STORE_INFLIGHT_H
#define OCM_STORE_INFLIGHT_H

#include "store/store.h"

struct ocm_node;

enum ocm_op_state {
	OCM_OP_POSTED,		/* with the device */
	OCM_OP_QUEUED,		/* for room in its lane, or for keys */
	OCM_OP_PARKED,		/* between tries, as when the link is down */
};

struct ocm_op_info {
	enum ocm_io_kind kind;
	enum ocm_op_state state;
	u32 length;
	unsigned long age;	/* in jiffies: of this try, or if parked, of all */
};

/* Must not sleep. */
typedef void ocm_op_visitor(const struct ocm_op_info *op, void *data);

void ocm_store_visit_ops(struct ocm_node *node, ocm_op_visitor *visit, void *data);

/*
 * The rank of the donor that an access at @offset most likely waits for: a silent one that
 * holds it, else any silent one of the store's, else one that holds it. Or OCM_ANY_NODE.
 */
u32 ocm_store_awaited_donor(struct ocm_store *store, u64 offset);

#endif

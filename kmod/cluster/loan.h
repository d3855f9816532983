/* SPDX-License-Identifier: GPL-2.0-only */
/* A loan is one extent that a donor holds for us, across links. */
#ifndef OCM_CLUSTER_LOAN_H
#define OCM_CLUSTER_LOAN_H

#include "cluster/link.h"
#include "cluster/node.h"

struct ocm_loan {
	refcount_t ref;
	struct ocm_node *node;
	u64 id;
	u32 length;
	bool nic_atomics;		/* of a view: its donor's device does them */

	/* The node's lock protects the rest. */
	struct list_head entry;		/* in loans or returning, until lost */
	bool lost;
	bool leaving;
	u8 key_shift;
	u64 generation;			/* of the link that the keys are good for; set last */
	u32 *keys;
};

/*
 * The caller fills in all but the key. rdma.addr is the offset in the extent,
 * and the range may not cross a multiple of 1 << OCM_WIRE_KEY_SHIFT.
 */
struct ocm_access {
	struct ocm_rdma rdma;
	struct ocm_loan *loan;
	enum ocm_lane_kind lane;
	bool masked;			/* a write to a view, whose memory ends with a bitmap */
	bool plugged;			/* as in &struct ocm_io */
};

/* Zeroed memory. Fails with -ENOMEM, -EDQUOT, -EINTR, or -ENOTCONN if the node is not up. */
struct ocm_loan *ocm_loan_create(struct ocm_node *node, u32 length);

/* Likewise, but the donor of @source copies that. Nobody may be writing to it. */
struct ocm_loan *ocm_loan_clone(struct ocm_loan *source);

/*
 * A loan of nothing, whose id names our use of a part of a named region. It keeps the
 * link, and ends that use when it is put. -ENOMEM or -ENOTCONN.
 */
struct ocm_loan *ocm_loan_handle(struct ocm_node *node);

/* An extent of that part, or NULL. It owns nothing, and is granted at its first access. */
struct ocm_loan *ocm_loan_view(const struct ocm_loan *handle, u32 index, u32 length,
			       bool nic_atomics);

static inline struct ocm_loan *ocm_loan_get(struct ocm_loan *loan)
{
	refcount_inc(&loan->ref);
	return loan;
}

/* The last one returns the memory, now or when the donor is back. Does not sleep. */
void ocm_loan_put(struct ocm_loan *loan);

/* One try, which ends within about the suspicion time. The caller keeps the loan. */
void ocm_loan_submit(struct ocm_access *access);

static inline bool ocm_loan_lost(const struct ocm_loan *loan)
{
	return READ_ONCE(loan->lost);
}

static inline bool ocm_loan_reachable(const struct ocm_loan *loan)
{
	return ocm_node_is_up(loan->node) && !ocm_loan_lost(loan);
}

/*
 * Should this loan move to another donor? A yes counts against what the donor
 * wants back, until the loan is freed or ocm_loan_cancel_move() is called.
 */
bool ocm_loan_begin_move(struct ocm_loan *loan);
void ocm_loan_cancel_move(struct ocm_loan *loan);

/* Tells the donor whether there was nowhere to go. */
static inline void ocm_loan_set_stuck(struct ocm_loan *loan, bool stuck)
{
	WRITE_ONCE(loan->node->stuck, stuck);
}

/* Calls @visit, which must not sleep, for the &struct ocm_access.rdma of each access under way. */
void ocm_loans_visit(struct ocm_node *node,
		     void (*visit)(const struct ocm_rdma *rdma, bool posted, void *data), void *data);

/* For the node's work, when its link has no users left. */
void ocm_loans_hang_up(struct ocm_node *node);
u64 ocm_loans_expire(struct ocm_node *node);

void ocm_loan_work(struct work_struct *work);

#endif

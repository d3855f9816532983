/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A loan is one extent that a donor holds for this node. It survives reconnects, and is "lost"
 * once the donor no longer has it. Named regions use the structure for two more things:
 *
 *   handle  length 0. Its id names this node as a user of a part; putting it ends that use.
 *   view    OCM_WIRE_VIEW in the id. Gives access to an extent that the part owns.
 */
#ifndef OCM_CLUSTER_LOAN_H
#define OCM_CLUSTER_LOAN_H

#include "cluster/link.h"

struct ocm_loan {
	refcount_t ref;
	struct ocm_node *node;
	u64 id;
	u32 length;
	bool nic_atomics;		/* of a view: the donor leaves atomics to its device */
	atomic64_t auth_failures;	/* kept by its user; see ocm_loan_corrupt() */

	/* The node's lock protects the rest. */
	struct list_head entry;		/* in loans or returning, until lost */
	bool lost;
	bool leaving;			/* counted in node->leaving */
	u8 key_shift;
	u64 generation;			/* of the link that @keys came by; set last */
	u32 *keys;			/* RDMA remote keys, one for each 1 << key_shift bytes */
};

/*
 * One read, write or atomic on a loan. The caller fills in all but rdma.key. rdma.addr is the
 * offset in the extent, and the range may not cross a multiple of 1 << OCM_WIRE_KEY_SHIFT.
 */
struct ocm_access {
	struct ocm_rdma rdma;
	struct ocm_loan *loan;
	enum ocm_lane_kind lane;
	bool masked;			/* a patch of a view: rdma.sg ends with the bitmap */
	bool plugged;			/* as in &struct ocm_io */
};

/* Zeroed memory. Fails with -ENOMEM, -EDQUOT, -EINTR, or -ENOTCONN if the node is not up. */
struct ocm_loan *ocm_loan_create(struct ocm_node *node, u32 length);

/* Likewise, but a copy of @source on the same donor. No write to @source may be under way. */
struct ocm_loan *ocm_loan_clone(struct ocm_loan *source);

/* Like any loan, a handle keeps the link from going idle. -ENOMEM or -ENOTCONN. */
struct ocm_loan *ocm_loan_handle(struct ocm_node *node);

/* A view of extent @index of @handle's part, or NULL. Its first access fetches its keys. */
struct ocm_loan *ocm_loan_view(const struct ocm_loan *handle, u32 index, u32 length,
			       bool nic_atomics);

static inline struct ocm_loan *ocm_loan_get(struct ocm_loan *loan)
{
	refcount_inc(&loan->ref);
	return loan;
}

/* The last put returns the memory, now or when the donor is back. Does not sleep. */
void ocm_loan_put(struct ocm_loan *loan);

/* Tries once, and ends within about the suspicion time. The caller holds the loan until then. */
void ocm_loan_submit(struct ocm_access *access);

static inline bool ocm_loan_lost(const struct ocm_loan *loan)
{
	return READ_ONCE(loan->lost);
}

/* Has a page of it failed authentication, which another replica has or may have? */
static inline bool ocm_loan_corrupt(const struct ocm_loan *loan)
{
	return atomic64_read(&loan->auth_failures);
}

static inline bool ocm_loan_reachable(const struct ocm_loan *loan)
{
	return ocm_node_is_up(loan->node) && !ocm_loan_lost(loan);
}

/*
 * Returns whether @loan should move to another donor. If so, it counts against the donor's excess
 * until it is freed or ocm_loan_cancel_move() is called.
 */
bool ocm_loan_begin_move(struct ocm_loan *loan);
void ocm_loan_cancel_move(struct ocm_loan *loan);

/* The next PING tells the donor whether a move failed for lack of room elsewhere. */
static inline void ocm_loan_set_stuck(struct ocm_loan *loan, bool stuck)
{
	WRITE_ONCE(loan->node->stuck, stuck);
}

/* Calls @visit, which must not sleep, for the &ocm_access.rdma of each access under way. */
void ocm_loans_visit(struct ocm_node *node,
		     void (*visit)(const struct ocm_rdma *rdma, bool posted, void *data),
		     void *data);

/* For liveness.c, while the node's link has no users. */
void ocm_loans_fail_waiting(struct ocm_node *node);
u64 ocm_loans_expire(struct ocm_node *node);
void ocm_loan_work(struct work_struct *work);

#endif

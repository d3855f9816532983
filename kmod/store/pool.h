/* SPDX-License-Identifier: GPL-2.0-only */
/* A pool lists the donors that one caller may borrow from. It searches for more as needed. */
#ifndef OCM_STORE_POOL_H
#define OCM_STORE_POOL_H

#include "cluster/loan.h"
#include "cluster/wire/geometry.h"
#include "store/placement.h"

enum ocm_pool_flags {
	OCM_POOL_NO_SEARCH = BIT(0),	/* make do with the links that are up */
	OCM_POOL_NO_SELF = BIT(1),	/* not this node, even if it is alone */
};

struct ocm_pool {
	unsigned int flags;
	const bool *aborted;		/* if not NULL, ends a search as a fatal signal does */
	unsigned int round;		/* of searching */
	unsigned int nr_donors;
	struct ocm_candidate *donors;
	struct ocm_node *first_donor;	/* lends every first replica, if set */
};

/* Errors are as for OCM_IOC_CREATE. Close the pool even if opening failed. */
int ocm_pool_open(struct ocm_pool *pool, unsigned int flags, const bool *aborted);
void ocm_pool_close(struct ocm_pool *pool);

/* Borrows nothing, and fails if @copies replicas of @length bytes cannot fit. */
int ocm_pool_check_room(unsigned int flags, u64 length, unsigned int copies, const bool *aborted);

struct ocm_loan *ocm_pool_borrow(struct ocm_pool *pool, u32 length,
				 const struct ocm_neighbour *avoid, unsigned int nr_avoid);

static inline struct ocm_neighbour ocm_neighbour_of(const struct ocm_loan *loan)
{
	return (struct ocm_neighbour){ loan->node, READ_ONCE(loan->node->domain) };
}

/*
 * Borrows @copies replicas for each extent of @geo, the first from the node @rank unless that
 * is OCM_ANY_NODE. Passes each to @add, which takes its own reference if it wants one.
 */
int ocm_pool_place(const struct ocm_geometry *geo, unsigned int copies, u32 rank,
		   int (*add)(void *data, u32 index, struct ocm_loan *loan), void *data);

#endif

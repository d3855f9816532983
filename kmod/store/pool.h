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

/* Gets all replicas of the extent @index, and takes its own references if it wants them. */
typedef int ocm_pool_add(void *data, u32 index, struct ocm_loan **loans);

/*
 * Borrows @copies replicas for each extent of @geo in [@first, @end), from many donors at once.
 * Calls @add in order and in the caller's task, until that fails. Killable.
 */
int ocm_pool_borrow_extents(struct ocm_pool *pool, const struct ocm_geometry *geo, u32 first,
			    u32 end, unsigned int copies, ocm_pool_add *add, void *data);

/* Likewise for all of @geo. First replicas are from the node @rank, unless that is OCM_ANY_NODE. */
int ocm_pool_place(const struct ocm_geometry *geo, unsigned int copies, u32 rank,
		   ocm_pool_add *add, void *data);

int ocm_pool_init(void);
void ocm_pool_exit(void);

#endif

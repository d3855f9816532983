/* SPDX-License-Identifier: GPL-2.0-only */
/* Which donor gets the next replica. Plain C, also built by the tests. */
#ifndef OCM_STORE_PLACEMENT_H
#define OCM_STORE_PLACEMENT_H

#include <linux/types.h>

/**
 * struct ocm_candidate - a donor, as placement sees it
 * @node: tells donors apart
 * @domain: equal for donors that fail together, which must be adjacent in an array
 * @free: bytes that it could lend
 * @allowance: bytes that its cap on us has left
 * @planned: bytes placed on it since those were read
 */
struct ocm_candidate {
	void *node;
	__u64 domain;
	__u64 free;
	__u64 allowance;
	__u64 planned;
};

/* What a new replica must stay away from. A @domain of 0 excludes only the node. */
struct ocm_neighbour {
	const void *node;
	__u64 domain;
};

/*
 * Could @copies of @length bytes fit? Returns 0, or -ENOSPC for too few domains,
 * -ENOMEM for too little memory, -EDQUOT if only the caps are in the way.
 */
int ocm_placement_check(const struct ocm_candidate *donors, unsigned int nr_donors,
			__u64 length, unsigned int copies);

/* Returns an index, or an error as above. Picks spread in proportion to the donors' room. */
int ocm_placement_pick(const struct ocm_candidate *donors, unsigned int nr_donors, __u32 length,
		       const struct ocm_neighbour *avoid, unsigned int nr_avoid);

#endif

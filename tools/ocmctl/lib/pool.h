/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_POOL_H
#define OCMCTL_POOL_H

#include "record.h"

/* A node with less free memory than this counts as full. */
#define POOL_MIN_FREE	(1U << 20)

/* How far a node is from taking a copy. Each standing includes those before it. */
enum standing { LISTED, ANSWERS, LENDS, HAS_ROOM, STANDINGS };

/* A failure domain. A node that the node file puts in none is one of its own. */
struct domain {
	size_t members[STANDINGS];
	uint64_t free;
};

struct member {
	const struct record *node;
	struct domain *domain;
	enum standing standing;
	uint64_t free;
};

struct pool {
	struct member *members;		/* by rank */
	size_t count;
	struct domain *all_domains;
	struct domain **by_free;	/* the one with most first */
	size_t domains[STANDINGS];	/* how many have a member of each standing */
	size_t lone_domains;		/* how many have exactly one member with room */
	bool shares_domains;
	uint64_t free;
};

#define for_each_member(pos, pool) \
	for (struct member *(pos) = (pool)->members; (pos) < (pool)->members + (pool)->count; (pos)++)

/* Why a node cannot place its copies. */
struct shortage {
	enum standing lacking;		/* too few donors have this standing */
	char problem[1280];
	char fix[160];
};

/* @nodes are as the module lists them, and must outlast @pool. One that is untried has room. */
void pool_init(struct pool *pool, const struct records *nodes);
void pool_free(struct pool *pool);

/* Returns false, or fills @shortage. */
bool pool_falls_short(const struct pool *pool, const struct member *borrower, unsigned int copies,
		      struct shortage *shortage);
/* The size of the largest region that @borrower could create now. */
uint64_t pool_largest_region(const struct pool *pool, const struct member *borrower,
			     unsigned int copies);
/* The most copies that @borrower could place after the loss of any one donor. */
size_t pool_copies_after_loss(const struct pool *pool, const struct member *borrower);
/* The free memory that @borrower can count on to replace what @lost held, wherever the rest is. */
uint64_t pool_room_for_repair(const struct pool *pool, const struct member *borrower,
			      unsigned int copies, const struct member *lost);

#endif

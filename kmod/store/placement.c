// SPDX-License-Identifier: GPL-2.0-only
#include <linux/errno.h>

#include "placement.h"

/* More than any region, and small enough to add up whatever peers claim. */
#define MAX_ROOM	(1ULL << 47)

static __u64 placement_min(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __u64 candidate_room(const struct ocm_candidate *donor)
{
	return placement_min(placement_min(donor->free, donor->allowance), MAX_ROOM);
}

/* Returns the index after the last donor in the domain of donors[@first]. */
static unsigned int placement_domain_end(const struct ocm_candidate *donors, unsigned int nr_donors,
					 unsigned int first)
{
	unsigned int end = first + 1;

	while (end < nr_donors && donors[end].domain == donors[first].domain)
		end++;
	return end;
}

int ocm_placement_check(const struct ocm_candidate *donors, unsigned int nr_donors,
			__u64 length, unsigned int copies)
{
	__u64 all_free = 0, all_room = 0;
	unsigned int i = 0, end, domains = 0;

	while (i < nr_donors) {
		__u64 in_free = 0, in_room = 0;

		/* A domain holds one replica at most. */
		for (end = placement_domain_end(donors, nr_donors, i); i < end; i++) {
			in_free += placement_min(donors[i].free, length - in_free);
			in_room += placement_min(candidate_room(&donors[i]), length - in_room);
		}
		all_free += in_free;
		all_room += in_room;
		domains++;
	}

	if (domains < copies)
		return -ENOSPC;
	if (all_free < length * copies)
		return -ENOMEM;
	return all_room < length * copies ? -EDQUOT : 0;
}

static int candidate_is_excluded(const struct ocm_candidate *donor,
				 const struct ocm_neighbour *avoid, unsigned int nr_avoid)
{
	unsigned int i;

	for (i = 0; i < nr_avoid; i++)
		if (avoid[i].node == donor->node || avoid[i].domain == donor->domain)
			return 1;
	return 0;
}

/* The highest-averages rule: the least full after this replica scores highest. Never 0. */
static __u64 placement_score(__u64 space, __u64 filled)
{
	return space / (filled / 4096 + 1) + 1;
}

int ocm_placement_pick(const struct ocm_candidate *donors, unsigned int nr_donors, __u32 length,
		       const struct ocm_neighbour *avoid, unsigned int nr_avoid)
{
	int best = -1, error = -ENOSPC;
	unsigned int i = 0, end;
	__u64 best_score = 0;

	/* Domains compete as wholes, or a large one would be left over at the end. */
	while (i < nr_donors) {
		__u64 space = 0, filled = length, top = 0;
		int choice = -1;

		for (end = placement_domain_end(donors, nr_donors, i); i < end; i++) {
			const struct ocm_candidate *donor = &donors[i];
			__u64 after = donor->planned + length;

			space += candidate_room(donor);
			filled += donor->planned;
			if (candidate_is_excluded(donor, avoid, nr_avoid))
				continue;
			if (after > candidate_room(donor)) {
				if (error != -EDQUOT)
					error = after > donor->free ? -ENOMEM : -EDQUOT;
			} else if (placement_score(candidate_room(donor), after) > top) {
				top = placement_score(candidate_room(donor), after);
				choice = (int)i;
			}
		}
		if (choice >= 0 && placement_score(space, filled) > best_score) {
			best_score = placement_score(space, filled);
			best = choice;
		}
	}
	return best < 0 ? error : best;
}

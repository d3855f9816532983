// SPDX-License-Identifier: GPL-2.0-only
#include <linux/errno.h>

#include "placement.h"

static __u64 lesser(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __u64 room(const struct ocm_candidate *donor)
{
	return lesser(donor->free, donor->allowance);
}

static int first_of_domain(const struct ocm_candidate *donors, unsigned int index)
{
	unsigned int i;

	for (i = 0; i < index; i++)
		if (donors[i].domain == donors[index].domain)
			return 0;
	return 1;
}

int ocm_placement_check(const struct ocm_candidate *donors, unsigned int nr_donors,
			__u64 length, unsigned int copies)
{
	__u64 all_free = 0, all_room = 0;
	unsigned int i, j, domains = 0;

	for (i = 0; i < nr_donors; i++) {
		__u64 in_free = 0, in_room = 0;

		if (!first_of_domain(donors, i))
			continue;
		/* A domain holds one copy at most. That also bounds what peers claim. */
		for (j = i; j < nr_donors; j++) {
			if (donors[j].domain != donors[i].domain)
				continue;
			in_free += lesser(donors[j].free, length - in_free);
			in_room += lesser(room(&donors[j]), length - in_room);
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

static int excluded(const struct ocm_candidate *donor, const struct ocm_neighbour *avoid,
		    unsigned int nr_avoid)
{
	unsigned int i;

	for (i = 0; i < nr_avoid; i++)
		if (avoid[i].node == donor->node || avoid[i].domain == donor->domain)
			return 1;
	return 0;
}

int ocm_placement_pick(const struct ocm_candidate *donors, unsigned int nr_donors, __u32 length,
		       const struct ocm_neighbour *avoid, unsigned int nr_avoid)
{
	int best = -1, error = -ENOSPC;
	__u64 best_score = 0;
	unsigned int i;

	for (i = 0; i < nr_donors; i++) {
		const struct ocm_candidate *donor = &donors[i];
		__u64 after = donor->planned + length, score;

		if (excluded(donor, avoid, nr_avoid))
			continue;
		if (after > room(donor)) {
			if (error != -EDQUOT)
				error = after > donor->free ? -ENOMEM : -EDQUOT;
			continue;
		}
		/* The highest-averages rule: the donor left least full wins. */
		score = room(donor) / (after / 4096 + 1);
		if (best < 0 || score > best_score) {
			best = (int)i;
			best_score = score;
		}
	}
	return best < 0 ? error : best;
}

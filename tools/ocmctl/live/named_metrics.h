/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_LIVE_NAMED_METRICS_H
#define OCMCTL_LIVE_NAMED_METRICS_H

#include "../lib/record.h"

/* The named regions of the whole pool, added up. All are empty if they cannot be listed. */
struct named_sums {
	struct records pool;		/* one, with DEGRADED, UNREACHABLE and LOST */
	struct records by_health;	/* REGIONS, for every HEALTH */
	struct records by_user;		/* BORROWED, for each UID and USER */
};

void sum_named_regions(struct named_sums *sums);
void named_sums_free(struct named_sums *sums);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_LIVE_RATES_H
#define OCMCTL_LIVE_RATES_H

#include "survey.h"

#define RATES_TOPICS	(TOPIC(OCM_TOPIC_TOTALS) | ALL_USES)

/* What happened between two surveys. A node that missed the first has no rates. */
struct rates {
	struct records nodes;		/* the whole cluster first, then those that answered */
	struct records processes;
	struct records jobs;
};

/* Replaces the contents of @rates. Also makes @after fit to be the next call's @before. */
void rates_between(const struct survey *before, struct survey *after, struct rates *rates);
/* Puts the greatest @field first, in each list. */
void rates_sort(struct rates *rates, int field);

#endif

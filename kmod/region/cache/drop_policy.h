/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Decides when long runs drop their pages behind them. This is plain C, which the host tests
 * build too. Counts are in pages.
 *
 * A program that sweeps more than fits is the worst case for an LRU, which evicts what is needed
 * next. It is better to drop what a run has just passed, and to keep the rest. But that is wrong
 * if the rest is no longer used, so the policy checks once in each period. A period begins with a
 * drop, and ends when runs have fetched some page twice in it. Pages that nobody touched in all
 * that time are colder than the dropped ones. Runs then keep what they fetch for a while, and
 * ordinary reclaim evicts the cold pages.
 */
#ifndef OCM_REGION_CACHE_DROP_POLICY_H
#define OCM_REGION_CACHE_DROP_POLICY_H

#include "stride.h"

#define OCM_DROP_GHOSTS		24

/* How many spans can wait for eviction. */
#define OCM_DROP_QUEUE		256

/* How many resident pages are sampled in each period. */
#define OCM_DROP_SAMPLES	32

/* All zeros to begin with. It is used only once a run has fetched pages that reclaim evicted. */
struct ocm_drop_policy {
	long keep;		/* what runs still keep before they drop again */
	long dropped;		/* in this period */
	unsigned long fetches;	/* spans, likewise */
	bool refaulted;		/* in this period a run fetched pages that reclaim had evicted */
	int idle_periods;	/* periods in a row that found idle pages */
	int quiet_periods;	/* periods in a row without @refaulted */
	struct ocm_span ghosts[OCM_DROP_GHOSTS];	/* some spans fetched in this period */
};

/* What the end of a period found. */
struct ocm_drop_usage {
	long resident;	/* the region's cached pages */
	long other;	/* page cache that is not the region's, under the same limit */
	int samples;	/* resident pages that were sampled as the period began, and still are */
	int idle;	/* those of them that were not touched */
};

/*
 * Whether to start evicting the @queued pages, in @spans, to make up for a @shortage. Runs give
 * back only what they fetch, so until that is enough, reclaim must make the room: it alone knows
 * which of the other pages are cold.
 */
bool ocm_drop_policy_due(long shortage, long queued, unsigned int spans);

/* Takes a span that is being dropped. Returns whether it begins a period. */
bool ocm_drop_policy_dropped(struct ocm_drop_policy *policy, struct ocm_span span);

/* Takes a span that a run has fetched. Returns whether it ends the period. */
bool ocm_drop_policy_fetched(struct ocm_drop_policy *policy, struct ocm_span span, bool refault);

void ocm_drop_policy_end_period(struct ocm_drop_policy *policy, const struct ocm_drop_usage *usage);

/*
 * Whether a run that has fetched @nr pages should drop them once it is past. @spare and @window
 * are as in budget_size.h.
 */
bool ocm_drop_policy_admit(struct ocm_drop_policy *policy, long nr, long spare, long window);

#endif

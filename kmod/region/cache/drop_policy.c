// SPDX-License-Identifier: GPL-2.0-only

#include "drop_policy.h"

#define MAX_PERIODS	8

static long policy_min(long a, long b)
{
	return a < b ? a : b;
}

bool ocm_drop_policy_due(long shortage, long queued, unsigned int spans)
{
	return shortage > 0 && (queued >= shortage || spans >= OCM_DROP_QUEUE * 3 / 4);
}

bool ocm_drop_policy_dropped(struct ocm_drop_policy *policy, struct ocm_span span)
{
	bool first = !policy->dropped;

	policy->dropped += span.nr;
	return first;
}

/*
 * The first ghost is the period's first fetch, which a sweep comes back to soonest. Ghost N is
 * replaced at every 2^N fetches, so that a loop of any length that starts later meets one too.
 */
static void policy_add_ghost(struct ocm_drop_policy *policy, struct ocm_span span)
{
	int slot = 0;

	if (policy->fetches)
		for (slot = 1; slot < OCM_DROP_GHOSTS - 1; slot++)
			if (policy->fetches & 1UL << (slot - 1))
				break;
	policy->ghosts[slot] = span;
	policy->fetches++;
}

bool ocm_drop_policy_fetched(struct ocm_drop_policy *policy, struct ocm_span span, bool refault)
{
	policy->refaulted |= refault;
	for (int i = 0; i < OCM_DROP_GHOSTS; i++) {
		const struct ocm_span *ghost = &policy->ghosts[i];

		if (ghost->nr && ghost->first < span.first + span.nr &&
		    span.first < ghost->first + ghost->nr)
			return true;
	}
	if (policy->dropped)
		policy_add_ghost(policy, span);
	return false;
}

/* Keep enough for the loop that has come round, and more each time that this was not enough. */
static long policy_keep_for_idle(struct ocm_drop_policy *policy, const struct ocm_drop_usage *usage)
{
	long idle = usage->samples ? usage->resident * usage->idle / usage->samples :
				     usage->resident;

	if (idle <= usage->resident / 8) {
		policy->idle_periods = 0;
		return 0;
	}
	policy->idle_periods += policy->idle_periods < MAX_PERIODS;
	return policy_min(idle, policy->dropped << policy->idle_periods);
}

/*
 * Other files' pages cannot be sampled, so let reclaim choose between them and the region's. If
 * it evicts none that runs need, let it take more each time.
 */
static long policy_keep_for_other(struct ocm_drop_policy *policy,
				  const struct ocm_drop_usage *usage)
{
	if (policy->refaulted || usage->other <= usage->resident / 16) {
		policy->quiet_periods = 0;
		return 0;
	}
	policy->quiet_periods += policy->quiet_periods < MAX_PERIODS;
	return policy_min(usage->other, usage->resident << 2 * policy->quiet_periods >> 7);
}

void ocm_drop_policy_end_period(struct ocm_drop_policy *policy, const struct ocm_drop_usage *usage)
{
	policy->keep = policy_keep_for_idle(policy, usage) + policy_keep_for_other(policy, usage);
	policy->dropped = 0;
	policy->fetches = 0;
	policy->refaulted = false;
	for (int i = 0; i < OCM_DROP_GHOSTS; i++)
		policy->ghosts[i].nr = 0;
}

bool ocm_drop_policy_admit(struct ocm_drop_policy *policy, long nr, long spare, long window)
{
	/* Eviction frees whole spans, so memory that is full can have some pages to spare. */
	if (spare > window + nr)
		return false;
	if (policy->keep <= 0)
		return true;
	policy->keep -= nr;
	return false;
}

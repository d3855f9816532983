// SPDX-License-Identifier: GPL-2.0-only
/* Selects the wb to write from, among those of all regions under a budget. */

#include "region/writeback/select.h"
#include "region/writeback/writeback.h"

/* The oldest of a few wbs is nearly as good as the oldest of all. */
#define SAMPLE_SIZE	8

static bool select_budget_is_below(struct ocm_budget *budget, struct ocm_budget *level)
{
	while (budget && budget != level)
		budget = budget->parent;
	return budget;
}

static bool select_try_get_wb(struct ocm_wb *wb)
{
	if (!ocm_region_try_hold(wb->region))
		return false;
	if (refcount_inc_not_zero(&wb->users))
		return true;
	ocm_region_unhold(wb->region);
	return false;
}

void ocm_select_put_wb(struct ocm_wb *wb)
{
	struct ocm_region *region = wb->region;

	ocm_wb_put(wb);
	ocm_region_unhold(region);
}

/* Returns the oldest of @prev and a sample of @budget's wbs, held. Puts @prev if it loses. */
static struct ocm_wb *select_sample_budget(struct ocm_budget *budget, long window,
					   struct ocm_wb *prev)
{
	struct ocm_wb *wb, *best = prev;
	unsigned int seen = 0;

	spin_lock(&budget->lock);
	list_for_each_entry(wb, &budget->wb_list, budget_link) {
		/* Writes to a silent donor must not keep those to the others from starting. */
		if (READ_ONCE(wb->active) >= window)
			ocm_writeback_active(wb);
		if (!ocm_wb_can_write(wb, window))
			continue;
		if (!best || time_before(READ_ONCE(wb->oldest), READ_ONCE(best->oldest)))
			best = wb;
		if (++seen == SAMPLE_SIZE) {
			/* The next sample starts after this one. */
			list_move(&budget->wb_list, &wb->budget_link);
			break;
		}
	}
	if (best != prev && !select_try_get_wb(best))
		best = prev;
	spin_unlock(&budget->lock);

	if (prev && best != prev)
		ocm_select_put_wb(prev);
	return best;
}

struct ocm_wb *ocm_select_wb(struct ocm_budget *level)
{
	long window = ocm_budget_window(level);
	struct ocm_wb *best = NULL;
	struct ocm_budget *budget;

	/* A parent is unlisted after its children, so RCU also protects budget->parent. */
	rcu_read_lock();
	list_for_each_entry_rcu(budget, &ocm_budgets, link)
		if (select_budget_is_below(budget, level))
			best = select_sample_budget(budget, window, best);
	rcu_read_unlock();
	return best;
}

static bool select_wb_expects_writes(struct ocm_wb *wb)
{
	if (!READ_ONCE(wb->failing))
		return READ_ONCE(wb->writeback);
	return READ_ONCE(wb->unwritten) && !READ_ONCE(wb->no_space) &&
	       time_before(jiffies, READ_ONCE(wb->failing_since) + ocm_store_lease());
}

bool ocm_select_expects_writes(struct ocm_budget *level)
{
	struct ocm_wb *wb;
	struct ocm_budget *budget;
	bool expects = false;

	rcu_read_lock();
	list_for_each_entry_rcu(budget, &ocm_budgets, link) {
		if (!select_budget_is_below(budget, level))
			continue;
		spin_lock(&budget->lock);
		list_for_each_entry(wb, &budget->wb_list, budget_link)
			expects |= select_wb_expects_writes(wb);
		spin_unlock(&budget->lock);
	}
	rcu_read_unlock();
	return expects;
}

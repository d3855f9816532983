// SPDX-License-Identifier: GPL-2.0-only
/* Chooses whose dirty pages to write, among all the regions below a budget. */

#include "region/writeback/select.h"
#include "region/writeback/writeback.h"

/* The oldest of a few accounts is nearly as good as the oldest of all. */
#define PICK_SAMPLE	8

static bool budget_is_below(struct ocm_budget *budget, struct ocm_budget *level)
{
	while (budget && budget != level)
		budget = budget->parent;
	return budget;
}

static bool budget_try_pick(struct ocm_wb *wb)
{
	if (!ocm_region_try_hold(wb->region))
		return false;
	if (refcount_inc_not_zero(&wb->users))
		return true;
	ocm_region_unhold(wb->region);
	return false;
}

void ocm_budget_unpick(struct ocm_wb *wb)
{
	struct ocm_region *region = wb->region;

	ocm_wb_put(wb);
	ocm_region_unhold(region);
}

/* Takes over the hold on @rival, and returns with one on the winner. */
static struct ocm_wb *budget_sample(struct ocm_budget *budget, long window,
				    struct ocm_wb *rival)
{
	struct ocm_wb *wb, *best = rival;
	unsigned int seen = 0;

	spin_lock(&budget->lock);
	list_for_each_entry(wb, &budget->wb_list, budget_link) {
		/* Writes to a silent donor must not keep those to the others from starting. */
		if (READ_ONCE(wb->moving) >= window)
			ocm_writeback_moving(wb);
		if (!ocm_wb_can_write(wb, window))
			continue;
		if (!best || time_before(READ_ONCE(wb->oldest), READ_ONCE(best->oldest)))
			best = wb;
		if (++seen == PICK_SAMPLE) {
			/* The next sample starts after this one. */
			list_move(&budget->wb_list, &wb->budget_link);
			break;
		}
	}
	if (best != rival && !budget_try_pick(best))
		best = rival;
	spin_unlock(&budget->lock);

	if (rival && best != rival)
		ocm_budget_unpick(rival);
	return best;
}

struct ocm_wb *ocm_budget_pick(struct ocm_budget *level)
{
	long window = ocm_budget_window(level);
	struct ocm_wb *best = NULL;
	struct ocm_budget *budget;

	/* A parent leaves the list after its children, so it outlasts them here too. */
	rcu_read_lock();
	list_for_each_entry_rcu(budget, &ocm_budgets, link)
		if (budget_is_below(budget, level))
			best = budget_sample(budget, window, best);
	rcu_read_unlock();
	return best;
}

static bool wb_expects_writes(struct ocm_wb *wb)
{
	if (!READ_ONCE(wb->failing))
		return READ_ONCE(wb->writeback);
	return READ_ONCE(wb->unwritten) && !READ_ONCE(wb->no_room) &&
	       time_before(jiffies, READ_ONCE(wb->failing_since) + ocm_store_lease());
}

bool ocm_budget_expects_writes(struct ocm_budget *level)
{
	struct ocm_wb *wb;
	struct ocm_budget *budget;
	bool expects = false;

	rcu_read_lock();
	list_for_each_entry_rcu(budget, &ocm_budgets, link) {
		if (!budget_is_below(budget, level))
			continue;
		spin_lock(&budget->lock);
		list_for_each_entry(wb, &budget->wb_list, budget_link)
			expects |= wb_expects_writes(wb);
		spin_unlock(&budget->lock);
	}
	rcu_read_unlock();
	return expects;
}

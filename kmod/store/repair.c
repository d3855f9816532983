// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives every extent the copies that it should have, where it should have them.
 * Repair and drain are one job: build a new copy, and only then drop the one that
 * is silent or unwanted. A silent copy that has missed no write is still good, and
 * may yet be the last. Of the extents that share their copies, the first to come does
 * the work for all.
 */
#include "store/internal.h"
#include "store/pool.h"

#define RETRY_INTERVAL		HZ
/* Stores repaired at once. Each takes a window of local memory. */
#define MAX_REPAIRS		4
/* However many stores are short of room, the cluster is searched only this often. */
#define SEARCH_INTERVAL		(2 * HZ)

static struct workqueue_struct *repair_wq;
static unsigned long last_search;

struct survey {
	unsigned int sound;		/* good copies whose donors are not suspect */
	unsigned int readable;
	struct ocm_neighbour avoid[OCM_REPLICA_SLOTS];
	unsigned int nr_avoid;
};

static bool silent(const struct ocm_replica *replica)
{
	return ocm_loan_lost(replica->loan) || ocm_node_suspect(replica->loan->node);
}

/* All copies are good here: only repair has others, while it builds them. */
static void take_survey(struct ocm_extent *extent, const struct ocm_loan *leaving,
			struct survey *survey)
{
	unsigned int i;

	lockdep_assert_held(&extent->lock);

	survey->sound = 0;
	survey->readable = ocm_extent_readable(extent);
	survey->nr_avoid = extent->nr_replicas;
	for (i = 0; i < extent->nr_replicas; i++) {
		struct ocm_replica *replica = &extent->replica[i];

		survey->avoid[i] = ocm_neighbour_of(replica->loan);
		/* The copy that replaces it may be in its domain. */
		if (silent(replica) || replica->loan == leaving)
			survey->avoid[i].domain = 0;
		else
			survey->sound++;
	}
}

/* Drops one copy too many, if another is there to be read. The least useful goes. */
static bool drop_surplus(struct ocm_extent *extent, unsigned int wanted,
			 const struct ocm_loan *leaving)
{
	struct ocm_replica *victim = NULL;
	unsigned int i;

	lockdep_assert_held(&extent->lock);

	if (extent->nr_replicas <= wanted)
		return false;
	for (i = 0; i < extent->nr_replicas && !victim; i++)
		if (silent(&extent->replica[i]))
			victim = &extent->replica[i];
	/* If all answer, then one that was silent came back: the oldest will do. */
	victim = victim ?: ocm_extent_find(extent, leaving) ?: extent->replica;
	if (ocm_extent_readable(extent) <= ocm_loan_reachable(victim->loan))
		return false;
	ocm_extent_drop(extent, victim);
	return true;
}

static struct ocm_loan *borrow(struct ocm_store *store, u32 length, const struct survey *survey,
			       unsigned int flags)
{
	struct ocm_loan *loan;
	struct ocm_pool pool;
	int err;

	err = ocm_pool_open(&pool, flags | OCM_POOL_NO_SELF, &store->aborted);
	loan = err ? ERR_PTR(err) : ocm_pool_borrow(&pool, length, survey->avoid, survey->nr_avoid);
	ocm_pool_close(&pool);
	return loan;
}

static struct ocm_loan *find_room(struct ocm_store *store, u32 length, const struct survey *survey)
{
	struct ocm_loan *loan = borrow(store, length, survey, OCM_POOL_NO_SEARCH);

	if (IS_ERR(loan) && time_after(jiffies, READ_ONCE(last_search) + SEARCH_INTERVAL)) {
		WRITE_ONCE(last_search, jiffies);
		loan = borrow(store, length, survey, 0);
		WRITE_ONCE(last_search, jiffies);
	}
	return loan;
}

static int add_copy(struct ocm_store *store, struct ocm_extent *extent,
		    const struct survey *survey, struct ocm_loan *leaving)
{
	struct ocm_loan *target = find_room(store, extent->length, survey);
	int err = -ENOTCONN;
	unsigned int i;
	bool added;

	if (leaving)
		ocm_loan_set_stuck(leaving, IS_ERR(target));
	if (IS_ERR(target))
		return PTR_ERR(target);

	spin_lock_bh(&extent->lock);
	added = ocm_extent_readable(extent) && extent->nr_replicas < OCM_REPLICA_SLOTS;
	/* A supply may have replaced the copies since the survey. */
	for (i = 0; i < extent->nr_replicas; i++)
		added &= extent->replica[i].loan->node != target->node;
	if (added)
		ocm_extent_add(extent, ocm_loan_get(target), false);
	spin_unlock_bh(&extent->lock);

	if (added)
		err = ocm_rebuild(&store->aborted, extent, target);
	ocm_loan_put(target);
	return err;
}

/* Returns a copy that its donor wants back, with a reference. */
static struct ocm_loan *claim_unwanted(struct ocm_extent *extent)
{
	unsigned int i;

	for (i = 0; i < extent->nr_replicas; i++) {
		struct ocm_loan *loan = extent->replica[i].loan;

		if (ocm_loan_reachable(loan) && ocm_loan_begin_move(loan))
			return ocm_loan_get(loan);
	}
	return NULL;
}

/* Returns 1 after progress, 0 if there is nothing to do, or an error to try again later. */
static int take_step(struct ocm_store *store, struct ocm_extent *extent, struct ocm_loan *leaving)
{
	struct survey survey;
	int result;

	spin_lock_bh(&extent->lock);
	if (drop_surplus(extent, store->copies, leaving)) {
		result = 1;
	} else {
		take_survey(extent, leaving, &survey);
		if (!extent->nr_replicas)
			result = 0;
		else if (survey.sound >= store->copies || !survey.readable)
			result = survey.readable == store->copies ? 0 : -ENOTCONN;
		else
			result = -EAGAIN;
	}
	spin_unlock_bh(&extent->lock);
	if (result != -EAGAIN)
		return result;

	result = add_copy(store, extent, &survey, leaving);
	if (!result && leaving) {
		spin_lock_bh(&extent->lock);
		drop_surplus(extent, store->copies, leaving);
		spin_unlock_bh(&extent->lock);
	}
	return result ?: 1;
}

/* One step for the extent and its sharers, with the result of take_step(). */
static int improve(struct ocm_store *store, struct ocm_extent *extent)
{
	struct ocm_loan *leaving;
	int result;
	bool left;

	spin_lock_bh(&extent->lock);
	if (!extent->nr_replicas || !ocm_extent_begin_repair(extent)) {
		/* The sharer that is at it may yet close, or get copies of its own. */
		result = extent->nr_replicas ? -EBUSY : 0;
		spin_unlock_bh(&extent->lock);
		return result;
	}
	leaving = claim_unwanted(extent);
	spin_unlock_bh(&extent->lock);

	result = take_step(store, extent, leaving);
	if (result > 0)
		ocm_extent_update_sharers(extent);

	spin_lock_bh(&extent->lock);
	left = ocm_extent_end_repair(extent) && !ocm_extent_find(extent, leaving);
	spin_unlock_bh(&extent->lock);
	if (leaving) {
		if (!left)
			ocm_loan_cancel_move(leaving);
		ocm_loan_put(leaving);
	}
	return result;
}

void ocm_repair_work(struct work_struct *work)
{
	struct ocm_store *store = container_of(work, struct ocm_store, repair.work);
	bool again = false, progress = false;
	struct ocm_extent *extent;
	unsigned long index;
	int result;

	xa_for_each(&store->extents, index, extent) {
		if (READ_ONCE(store->aborted))
			break;
		while ((result = improve(store, extent)) > 0)
			progress = true;
		again |= result < 0;
		cond_resched();
	}
	/* A sharer may have done the work. */
	if (progress || (!again && READ_ONCE(store->reported) == OCM_DEGRADED))
		ocm_store_check_health(store);
	if (again && !READ_ONCE(store->aborted))
		queue_delayed_work(repair_wq, &store->repair, RETRY_INTERVAL);
}

void ocm_repair_kick(struct ocm_store *store)
{
	mod_delayed_work(repair_wq, &store->repair, 0);
}

int ocm_repair_init(void)
{
	last_search = jiffies - SEARCH_INTERVAL;
	repair_wq = alloc_workqueue("ocm_repair", WQ_UNBOUND, MAX_REPAIRS);
	return repair_wq ? 0 : -ENOMEM;
}

void ocm_repair_exit(void)
{
	destroy_workqueue(repair_wq);
}

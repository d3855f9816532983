// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives every extent the replicas that it should have, where it should have them. Repair and
 * drain work alike: build a new replica, and only then drop the one that is silent, corrupt,
 * or "leaving" because its donor wants it back. A silent replica that has missed no write is
 * still good, and may yet be the last; a corrupt one may have the last copy of some other page.
 * Of extents that share replicas, one repairs for all.
 */
#include "store/internal.h"

#define RETRY_INTERVAL		HZ
/* Stores repaired at once, and helpers for all of them. Each needs a buffer in rebuild.c. */
#define MAX_REPAIRS		4
#define MAX_HELPERS		3
/* However many stores are short of room, the cluster is searched only this often. */
#define SEARCH_INTERVAL		(2 * HZ)

static struct workqueue_struct *repair_wq;
static struct workqueue_struct *helper_wq;
static unsigned long last_search;

/* One pass over a store. Helpers take extents too, so that one copies while another borrows. */
struct repair_pass {
	struct ocm_store *store;
	spinlock_t lock;		/* protects @next */
	unsigned long next;		/* the lowest index not yet taken */
	bool again;
	bool progress;
};

struct repair_helper {
	struct work_struct work;
	struct repair_pass *pass;
};

struct repair_state {
	unsigned int nr_healthy;	/* replicas that are not failing or leaving */
	unsigned int nr_readable;
	struct ocm_neighbour avoid[OCM_REPLICA_SLOTS];
	unsigned int nr_avoid;
};

static bool replica_is_failing(const struct ocm_replica *replica)
{
	return ocm_loan_lost(replica->loan) || ocm_node_suspect(replica->loan->node) ||
	       ocm_loan_corrupt(replica->loan);
}

/* All replicas are good here: others exist only while repair builds them. */
static void repair_read_state(struct ocm_extent *extent, const struct ocm_loan *leaving,
			      struct repair_state *state)
{
	unsigned int i;

	lockdep_assert_held(&extent->lock);

	state->nr_healthy = 0;
	state->nr_readable = ocm_extent_readable(extent);
	state->nr_avoid = extent->nr_replicas;
	for (i = 0; i < extent->nr_replicas; i++) {
		struct ocm_replica *replica = &extent->replica[i];

		state->avoid[i] = ocm_neighbour_of(replica->loan);
		/* The replacement may be in this replica's failure domain. */
		if (replica_is_failing(replica) || replica->loan == leaving)
			state->avoid[i].domain = 0;
		else
			state->nr_healthy++;
	}
}

/* Drops the least useful replica if there are too many, and another can be read. */
static bool repair_drop_surplus(struct ocm_extent *extent, unsigned int wanted,
				const struct ocm_loan *leaving)
{
	struct ocm_replica *victim = NULL;
	unsigned int i, count;

	lockdep_assert_held(&extent->lock);

	if (extent->nr_replicas <= wanted)
		return false;
	for (i = 0; i < extent->nr_replicas && !victim; i++)
		if (replica_is_failing(&extent->replica[i]))
			victim = &extent->replica[i];
	/* With none failing or leaving, a silent one must have come back: drop the first. */
	victim = victim ?: ocm_extent_find(extent, leaving) ?: extent->replica;
	/* A corrupt replica cannot stand in for one that may have the page that it failed. */
	if (ocm_loan_lost(victim->loan) || ocm_loan_corrupt(victim->loan))
		count = ocm_extent_readable(extent);
	else
		count = ocm_extent_intact(extent);
	if (count <= ocm_loan_reachable(victim->loan))
		return false;
	ocm_extent_drop(extent, victim);
	return true;
}

static struct ocm_loan *repair_borrow(struct ocm_store *store, u32 length,
				      const struct repair_state *state, unsigned int flags)
{
	struct ocm_loan *loan;
	struct ocm_pool pool;
	int err = ocm_pool_open(&pool, flags | OCM_POOL_NO_SELF, &store->aborted);

	loan = err ? ERR_PTR(err) : ocm_pool_borrow(&pool, length, state->avoid, state->nr_avoid);
	ocm_pool_close(&pool);
	return loan;
}

static struct ocm_loan *repair_find_donor(struct ocm_store *store, u32 length,
					  const struct repair_state *state)
{
	struct ocm_loan *loan = repair_borrow(store, length, state, OCM_POOL_NO_SEARCH);

	if (IS_ERR(loan) && time_after(jiffies, READ_ONCE(last_search) + SEARCH_INTERVAL)) {
		WRITE_ONCE(last_search, jiffies);
		loan = repair_borrow(store, length, state, 0);
		WRITE_ONCE(last_search, jiffies);
	}
	return loan;
}

static int repair_add_replica(struct ocm_store *store, struct ocm_extent *extent,
			      const struct repair_state *state, struct ocm_loan *leaving)
{
	struct ocm_loan *target = repair_find_donor(store, extent->length, state);
	int err = -ENOTCONN;
	unsigned int i;
	bool added;

	if (leaving)
		ocm_loan_set_stuck(leaving, IS_ERR(target));
	if (IS_ERR(target))
		return PTR_ERR(target);

	spin_lock_bh(&extent->lock);
	added = ocm_extent_readable(extent) && extent->nr_replicas < OCM_REPLICA_SLOTS;
	/* Provisioning may have replaced the replicas since @state was read. */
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

/* Returns a replica that its donor wants back, with a reference. */
static struct ocm_loan *repair_begin_move(struct ocm_extent *extent)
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
static int repair_step(struct ocm_store *store, struct ocm_extent *extent, struct ocm_loan *leaving)
{
	struct repair_state state;
	int result;

	spin_lock_bh(&extent->lock);
	if (repair_drop_surplus(extent, store->copies, leaving)) {
		result = 1;
	} else {
		repair_read_state(extent, leaving, &state);
		if (!extent->nr_replicas)
			result = 0;
		else if (state.nr_healthy >= store->copies || !state.nr_readable)
			result = state.nr_readable == store->copies ? 0 : -ENOTCONN;
		else
			result = -EAGAIN;
	}
	spin_unlock_bh(&extent->lock);
	if (result != -EAGAIN)
		return result;

	result = repair_add_replica(store, extent, &state, leaving);
	if (!result && leaving) {
		spin_lock_bh(&extent->lock);
		repair_drop_surplus(extent, store->copies, leaving);
		spin_unlock_bh(&extent->lock);
	}
	return result ?: 1;
}

/* One step for the extent and its sharers, with the result of repair_step(). */
static int repair_extent(struct ocm_store *store, struct ocm_extent *extent)
{
	struct ocm_loan *leaving;
	int result;
	bool left;

	spin_lock_bh(&extent->lock);
	if (!extent->nr_replicas || !ocm_extent_begin_repair(extent)) {
		/* Try again: the repairing sharer may be closed, or get replicas of its own. */
		result = extent->nr_replicas ? -EBUSY : 0;
		spin_unlock_bh(&extent->lock);
		return result;
	}
	leaving = repair_begin_move(extent);
	spin_unlock_bh(&extent->lock);

	result = repair_step(store, extent, leaving);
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

/* Repairs the next extent that nobody has taken. Returns false if there is none. */
static bool repair_pass_next(struct repair_pass *pass)
{
	struct ocm_store *store = pass->store;
	struct ocm_extent *extent;
	int result;

	spin_lock(&pass->lock);
	extent = xa_find(&store->extents, &pass->next, ULONG_MAX, XA_PRESENT);
	if (extent)
		pass->next++;
	spin_unlock(&pass->lock);
	if (!extent || READ_ONCE(store->aborted))
		return false;

	while ((result = repair_extent(store, extent)) > 0)
		WRITE_ONCE(pass->progress, true);
	if (result < 0)
		WRITE_ONCE(pass->again, true);
	return true;
}

static void repair_helper_work(struct work_struct *work)
{
	while (repair_pass_next(container_of(work, struct repair_helper, work)->pass))
		cond_resched();
}

static void repair_pass_with_helpers(struct repair_pass *pass)
{
	struct repair_helper helper[MAX_HELPERS];
	unsigned int i;

	for (i = 0; i < MAX_HELPERS; i++) {
		helper[i].pass = pass;
		INIT_WORK_ONSTACK(&helper[i].work, repair_helper_work);
		queue_work(helper_wq, &helper[i].work);
	}
	while (repair_pass_next(pass))
		cond_resched();
	/* Those that have not started are behind another store's, and have nothing left to do. */
	for (i = 0; i < MAX_HELPERS; i++) {
		cancel_work_sync(&helper[i].work);
		destroy_work_on_stack(&helper[i].work);
	}
}

void ocm_repair_work(struct work_struct *work)
{
	struct ocm_store *store = container_of(work, struct ocm_store, repair_work.work);
	struct repair_pass pass = { .store = store };

	spin_lock_init(&pass.lock);
	/* Most passes find nothing to do. */
	while (!pass.progress && repair_pass_next(&pass))
		cond_resched();
	if (pass.progress)
		repair_pass_with_helpers(&pass);

	/* A sharer may have done the work. */
	if (pass.progress || (!pass.again && READ_ONCE(store->reported) == OCM_DEGRADED))
		ocm_store_check_health(store);
	if (pass.again && !READ_ONCE(store->aborted))
		queue_delayed_work(repair_wq, &store->repair_work, RETRY_INTERVAL);
}

void ocm_repair_queue_work(struct ocm_store *store)
{
	mod_delayed_work(repair_wq, &store->repair_work, 0);
}

int ocm_repair_init(void)
{
	last_search = jiffies - SEARCH_INTERVAL;
	repair_wq = alloc_workqueue("ocm_repair", WQ_UNBOUND, MAX_REPAIRS);
	if (!repair_wq)
		return -ENOMEM;
	helper_wq = alloc_workqueue("ocm_repair_helper", WQ_UNBOUND, MAX_HELPERS);
	if (helper_wq)
		return 0;
	destroy_workqueue(repair_wq);
	return -ENOMEM;
}

void ocm_repair_exit(void)
{
	destroy_workqueue(repair_wq);
	destroy_workqueue(helper_wq);
}

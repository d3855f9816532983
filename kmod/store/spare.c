// SPDX-License-Identifier: GPL-2.0-only
/*
 * A thin store that is filling quickly borrows ahead, so that its writers need not wait for a
 * donor. A spare is the replicas and the charge for one extent, whichever needs them next.
 *
 * Spares must not cost anyone else their memory. They are few, are borrowed only while the pool
 * and the caps have far more room, last a second, and go back when an allocation here fails.
 */
#include <linux/slab.h>

#include "store/internal.h"

#define SPARE_LIFETIME		HZ
/* A store wants one spare for so many extents that it takes in a lifetime. */
#define TAKEN_PER_SPARE		4
#define MAX_STORE_SPARES	16U
#define MAX_SPARES		256U
/* The pool and the caps must have room for so many times a store's spares. */
#define ROOM_FACTOR		8

struct spare {
	struct list_head entry;
	struct ocm_store *store;
	unsigned long expires;
	struct ocm_extent_charge *charge;
	unsigned int nr_loans;
	struct ocm_loan *loan[OCM_MAX_COPIES];
};

/* Swap takes it, so nothing is allocated under it. */
static DEFINE_MUTEX(spares_lock);
static LIST_HEAD(spares);		/* those that have replicas, oldest first */
static unsigned int nr_spares;		/* also those being borrowed */
static unsigned long nr_returned;
static unsigned long paused_until;
static DECLARE_WAIT_QUEUE_HEAD(spares_wait);

static void spares_expire(struct work_struct *work);
static DECLARE_DELAYED_WORK(expire_work, spares_expire);

static void spare_free(struct spare *spare)
{
	lockdep_assert_held(&spares_lock);

	list_del(&spare->entry);
	spare->store->spares.count--;
	kfree(spare);
	WRITE_ONCE(nr_spares, nr_spares - 1);
	if (!nr_spares)
		wake_up_all(&spares_wait);
}

static void spare_return(struct spare *spare)
{
	while (spare->nr_loans)
		ocm_loan_put(spare->loan[--spare->nr_loans]);
	ocm_extent_charge_put(spare->charge);
	/* Pairs with ocm_store_spares_seq(): the memory is free first. */
	smp_store_release(&nr_returned, nr_returned + 1);
	spare_free(spare);
}

unsigned long ocm_store_spares_seq(void)
{
	return smp_load_acquire(&nr_returned);	/* pairs with spare_return() */
}

static void spares_expire(struct work_struct *work)
{
	struct spare *spare, *next;

	mutex_lock(&spares_lock);
	list_for_each_entry_safe(spare, next, &spares, entry) {
		long left = spare->expires - jiffies;

		if (left > 0) {
			queue_delayed_work(ocm_system_unbound_wq, &expire_work, left);
			break;
		}
		spare_return(spare);
	}
	mutex_unlock(&spares_lock);
}

void ocm_store_return_spares(void)
{
	struct spare *spare, *next;

	mutex_lock(&spares_lock);
	/* Long enough for the caller's next try. */
	if (nr_spares)
		paused_until = jiffies + SPARE_LIFETIME;
	list_for_each_entry_safe(spare, next, &spares, entry)
		spare_return(spare);
	mutex_unlock(&spares_lock);
	wait_event_killable_timeout(spares_wait, !READ_ONCE(nr_spares), SPARE_LIFETIME);
}

static bool spare_is_reachable(const struct spare *spare)
{
	unsigned int i;

	for (i = 0; i < spare->nr_loans; i++)
		if (!ocm_loan_reachable(spare->loan[i]))
			return false;
	return true;
}

struct ocm_extent_charge *ocm_spare_take(struct ocm_store *store, struct ocm_loan **loans)
{
	struct ocm_extent_charge *charge = NULL;
	struct spare *spare, *next;

	mutex_lock(&spares_lock);
	list_for_each_entry_safe(spare, next, &spares, entry) {
		if (spare->store != store)
			continue;
		if (!spare_is_reachable(spare)) {
			spare_return(spare);
			continue;
		}
		charge = spare->charge;
		memcpy(loans, spare->loan, spare->nr_loans * sizeof(*loans));
		spare_free(spare);
		break;
	}
	mutex_unlock(&spares_lock);
	return charge;
}

static void spares_update_period(struct ocm_spares *state)
{
	unsigned long period = jiffies / SPARE_LIFETIME;

	if (period == state->period)
		return;
	state->taken_before = period == state->period + 1 ? state->taken : 0;
	state->taken = 0;
	state->period = period;
}

static unsigned int spares_wanted(struct ocm_spares *state)
{
	lockdep_assert_held(&spares_lock);

	spares_update_period(state);
	if (time_before(jiffies, paused_until))
		return 0;
	return min(max(state->taken, state->taken_before) / TAKEN_PER_SPARE, MAX_STORE_SPARES);
}

void ocm_spares_refill(struct ocm_store *store)
{
	struct ocm_spares *state = &store->spares;

	mutex_lock(&spares_lock);
	spares_update_period(state);
	state->taken++;
	if (state->count < spares_wanted(state))
		queue_work(ocm_system_unbound_wq, &state->work);
	mutex_unlock(&spares_lock);
}

/* Adds a charged spare without replicas to @batch, if the store has fewer than @most. */
static bool spare_create(struct ocm_store *store, unsigned int most, struct list_head *batch)
{
	struct spare *spare = kzalloc(sizeof(*spare), GFP_KERNEL | __GFP_NOWARN);
	struct ocm_extent_charge *charge;
	bool wanted;

	if (!spare)
		return false;
	mutex_lock(&spares_lock);
	wanted = store->spares.count < min(most, spares_wanted(&store->spares)) &&
		 nr_spares < MAX_SPARES;
	store->spares.count += wanted;
	WRITE_ONCE(nr_spares, nr_spares + wanted);
	mutex_unlock(&spares_lock);
	if (!wanted) {
		kfree(spare);
		return false;
	}
	spare->store = store;
	list_add_tail(&spare->entry, batch);

	charge = ocm_extent_charge_create(store->charge, (u64)OCM_THIN_UNIT * store->copies);
	if (!IS_ERR(charge))
		spare->charge = charge;
	return spare->charge;
}

/* Gives @loans to the first spare of the batch, and makes that available. */
static int spare_add(void *batch, u32 index, struct ocm_loan **loans)
{
	struct spare *spare = list_first_entry((struct list_head *)batch, struct spare, entry);
	struct ocm_store *store = spare->store;
	bool wanted;

	for (; spare->nr_loans < store->copies; spare->nr_loans++)
		spare->loan[spare->nr_loans] = ocm_loan_get(loans[spare->nr_loans]);

	mutex_lock(&spares_lock);
	wanted = spares_wanted(&store->spares) && !READ_ONCE(store->aborted);
	if (wanted) {
		spare->expires = jiffies + SPARE_LIFETIME;
		list_move_tail(&spare->entry, &spares);
		queue_delayed_work(ocm_system_unbound_wq, &expire_work, SPARE_LIFETIME);
	}
	mutex_unlock(&spares_lock);
	return wanted ? 0 : -ECANCELED;
}

/* How many spares @store may have. */
static unsigned int spares_room(struct ocm_store *store, const struct ocm_pool *pool)
{
	unsigned int most;

	for (most = MAX_STORE_SPARES; most; most /= 2) {
		u64 bytes = (u64)most * OCM_THIN_UNIT * ROOM_FACTOR;

		if (!ocm_placement_check(pool->donors, pool->nr_donors, bytes, store->copies) &&
		    ocm_quota_has_room(store->charge, bytes * store->copies))
			break;
	}
	return most;
}

/* No writer waits for this, so it needs no emergency reserves, and gives up at any failure. */
void ocm_spares_work(struct work_struct *work)
{
	struct ocm_store *store = container_of(work, struct ocm_store, spares.work);
	unsigned int count = 0, most = 0, flags = memalloc_noio_save();
	struct spare *spare, *next;
	struct ocm_geometry geo;
	struct ocm_pool pool;
	LIST_HEAD(batch);

	if (!ocm_pool_open(&pool, ocm_store_pool_flags(store) | OCM_POOL_NO_SEARCH, &store->aborted))
		most = spares_room(store, &pool);
	while (count < most && spare_create(store, most, &batch))
		count++;
	if (count) {
		ocm_geometry_init_thin(&geo, (u64)count * OCM_THIN_UNIT);
		ocm_pool_borrow_extents(&pool, &geo, 0, count, store->copies, spare_add, &batch);
	}
	ocm_pool_close(&pool);

	mutex_lock(&spares_lock);
	list_for_each_entry_safe(spare, next, &batch, entry)
		spare_return(spare);
	mutex_unlock(&spares_lock);
	memalloc_noio_restore(flags);
}

void ocm_spares_stop(struct ocm_store *store)
{
	struct spare *spare, *next;

	cancel_work_sync(&store->spares.work);
	mutex_lock(&spares_lock);
	list_for_each_entry_safe(spare, next, &spares, entry)
		if (spare->store == store)
			spare_return(spare);
	mutex_unlock(&spares_lock);
}

void ocm_spares_exit(void)
{
	cancel_delayed_work_sync(&expire_work);
}

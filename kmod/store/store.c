// SPDX-License-Identifier: GPL-2.0-only
/* The life of a store. */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "cluster/cluster.h"
#include "internal.h"
#include "pool.h"

static DEFINE_MUTEX(stores_lock);
static LIST_HEAD(stores);
static unsigned int nr_stores;		/* also those not listed yet */
static bool suspended;

unsigned int ocm_store_count(void)
{
	return READ_ONCE(nr_stores);
}

void ocm_store_suspend_creation(bool suspend)
{
	mutex_lock(&stores_lock);
	suspended = suspend;
	mutex_unlock(&stores_lock);
}

static bool count_in(void)
{
	bool allowed;

	mutex_lock(&stores_lock);
	allowed = !suspended && ocm_cluster_is_up();
	WRITE_ONCE(nr_stores, nr_stores + allowed);
	mutex_unlock(&stores_lock);
	return allowed;
}

static void count_out(void)
{
	mutex_lock(&stores_lock);
	WRITE_ONCE(nr_stores, nr_stores - 1);
	mutex_unlock(&stores_lock);
}

unsigned long ocm_store_timeout(void)
{
	return ocm_timeout();
}

static struct ocm_loan *borrow_named(struct ocm_node *node, u32 length)
{
	struct ocm_loan *loan = ocm_loan_create(node, length);

	return loan == ERR_PTR(-ENOTCONN) ? ERR_PTR(-EHOSTUNREACH) : loan;
}

static int place_extent(struct ocm_store *store, unsigned int index, struct ocm_pool *pool,
			struct ocm_node *named)
{
	u32 length = ocm_geometry_extent_length(&store->geo, index);
	struct ocm_neighbour avoid[OCM_MAX_COPIES];
	struct ocm_extent *extent;
	struct ocm_loan *loan;
	unsigned int i;

	extent = ocm_extent_create(length);
	if (!extent)
		return -ENOMEM;
	store->extent[index] = extent;

	for (i = 0; i < store->copies; i++) {
		if (named && !i)
			loan = borrow_named(named, length);
		else
			loan = ocm_pool_borrow(pool, length, avoid, i);
		if (IS_ERR(loan))
			return PTR_ERR(loan);
		avoid[i] = ocm_neighbour_of(loan);
		spin_lock_bh(&extent->lock);
		ocm_extent_add(extent, loan, true);
		spin_unlock_bh(&extent->lock);
	}
	return fatal_signal_pending(current) ? -EINTR : 0;
}

static int place(struct ocm_store *store, u32 rank)
{
	struct ocm_node *named = NULL;
	struct ocm_pool pool = {};
	unsigned int i;
	int err = 0;

	if (rank != OCM_ANY_NODE) {
		named = ocm_pool_named(rank, store->geo.length);
		if (IS_ERR(named))
			return PTR_ERR(named);
	}
	if (!named || store->copies > 1)
		err = ocm_pool_open(&pool, 0, &store->aborted);
	if (!err && !named)
		err = ocm_pool_check(&pool, store->geo.length, store->copies);

	/* Only now, when the size is known to be real. */
	if (!err) {
		store->extent = kvcalloc(store->geo.nr_extents, sizeof(*store->extent),
					 GFP_KERNEL | __GFP_NOWARN);
		err = store->extent ? 0 : -ENOMEM;
	}
	for (i = 0; !err && i < store->geo.nr_extents; i++)
		err = place_extent(store, i, &pool, named);

	ocm_pool_close(&pool);
	if (named)
		ocm_node_put(named);
	return err;
}

static void store_free(struct ocm_store *store)
{
	unsigned int i;

	for (i = 0; store->extent && i < store->geo.nr_extents; i++) {
		ocm_extent_destroy(store->extent[i]);
		cond_resched();
	}
	kvfree(store->extent);
	if (!IS_ERR(store->charge))
		ocm_quota_uncharge(store->charge);
	kfree(store);
	count_out();
}

struct ocm_store *ocm_store_create(const struct ocm_store_params *params)
{
	struct ocm_store *store;
	int err;

	store = kzalloc(sizeof(*store), GFP_KERNEL);
	if (!store)
		return ERR_PTR(-ENOMEM);
	if (!count_in()) {
		kfree(store);
		return ERR_PTR(-ENETDOWN);
	}
	ocm_geometry_init(&store->geo, params->length);
	store->copies = params->copies ?: READ_ONCE(ocm_settings.copies);
	store->changed = params->changed;
	store->owner = params->owner;
	INIT_WORK(&store->review, ocm_review_work);
	INIT_DELAYED_WORK(&store->repair, ocm_repair_work);

	store->charge = ocm_quota_charge(params->length * store->copies);
	err = PTR_ERR_OR_ZERO(store->charge) ?: place(store, params->node);
	if (err) {
		store_free(store);
		return ERR_PTR(err);
	}

	mutex_lock(&stores_lock);
	list_add(&store->entry, &stores);
	mutex_unlock(&stores_lock);
	/* A donor may have failed while nobody could tell us. */
	ocm_store_review(store);
	return store;
}

void ocm_store_abort(struct ocm_store *store)
{
	WRITE_ONCE(store->aborted, true);
	ocm_io_retry_now();
}

void ocm_store_destroy(struct ocm_store *store)
{
	WRITE_ONCE(store->aborted, true);
	mutex_lock(&stores_lock);
	list_del(&store->entry);
	mutex_unlock(&stores_lock);

	/* Each queues the other; a review that starts from now on does not. */
	cancel_work_sync(&store->review);
	cancel_delayed_work_sync(&store->repair);
	cancel_work_sync(&store->review);
	store_free(store);
}

/* Gives a lost extent one fresh copy. Repair adds the others. */
static int revive(struct ocm_store *store, struct ocm_extent *extent)
{
	struct ocm_loan *loan;
	struct ocm_pool pool;
	int err;

	err = ocm_pool_open(&pool, 0, &store->aborted);
	loan = err ? ERR_PTR(err) : ocm_pool_borrow(&pool, extent->length, NULL, 0);
	ocm_pool_close(&pool);
	if (IS_ERR(loan))
		return PTR_ERR(loan);

	spin_lock_bh(&extent->lock);
	if (!extent->nr_copies)
		ocm_extent_add(extent, ocm_loan_get(loan), true);
	spin_unlock_bh(&extent->lock);
	ocm_loan_put(loan);
	return 0;
}

int ocm_store_discard(struct ocm_store *store, u64 offset, u64 length)
{
	bool had_losses = ocm_store_lost_bytes(store);
	u64 end = offset + length;
	struct ocm_piece piece;
	int err = 0;

	/* What can fail comes first, and leaves the pages as they are. */
	for (piece.next = offset; had_losses && !err && ocm_store_walk(store, &piece, end);) {
		if (!READ_ONCE(piece.extent->nr_copies))
			err = revive(store, piece.extent);
		cond_resched();
	}
	for (piece.next = offset; !err && ocm_store_walk(store, &piece, end);) {
		ocm_extent_discard(piece.extent, piece.start, piece.end, &store->lost_bytes);
		cond_resched();
	}
	if (had_losses)
		ocm_store_review(store);
	return err;
}

static void review_all(struct work_struct *work)
{
	struct ocm_store *store;

	mutex_lock(&stores_lock);
	list_for_each_entry(store, &stores, entry) {
		ocm_store_review(store);
		cond_resched();
	}
	mutex_unlock(&stores_lock);
}

static DECLARE_WORK(review_all_work, review_all);

static int node_event(struct notifier_block *block, unsigned long event, void *node)
{
	if (event == OCM_NODE_LOANS_CHANGED) {
		ocm_io_retry_now();
		queue_work(system_unbound_wq, &review_all_work);
	}
	return NOTIFY_DONE;
}

static struct notifier_block node_listener = { .notifier_call = node_event };

int ocm_store_init(void)
{
	int err;

	err = ocm_io_init();
	if (err)
		return err;
	err = ocm_repair_init();
	if (err) {
		ocm_io_exit();
		return err;
	}
	blocking_notifier_chain_register(&ocm_node_notifier, &node_listener);
	return 0;
}

void ocm_store_exit(void)
{
	blocking_notifier_chain_unregister(&ocm_node_notifier, &node_listener);
	cancel_work_sync(&review_all_work);
	ocm_repair_exit();
	ocm_io_exit();
}

// SPDX-License-Identifier: GPL-2.0-only
/* Creates, snapshots and destroys stores, and starts and stops the layer. */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "cluster/cluster.h"
#include "compat.h"
#include "store/bounce.h"
#include "store/internal.h"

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

static bool store_count_inc(void)
{
	bool allowed;

	mutex_lock(&stores_lock);
	allowed = !suspended && ocm_cluster_is_up();
	WRITE_ONCE(nr_stores, nr_stores + allowed);
	mutex_unlock(&stores_lock);
	return allowed;
}

unsigned long ocm_store_timeout(void)
{
	return ocm_timeout();
}

unsigned long ocm_store_lease(void)
{
	return ocm_lease();
}

const struct ocm_charge *ocm_store_payer(const struct ocm_store *store)
{
	return store->charge;
}

/* Adds a fully reserved extent, and charges for @copies replicas of it. */
static struct ocm_extent *store_new_extent(struct ocm_store *store, u32 index, unsigned int copies)
{
	struct ocm_extent *extent = ocm_store_extent(store, index, GFP_KERNEL);
	struct ocm_extent_charge *charge;

	if (!extent)
		return ERR_PTR(-ENOMEM);
	charge = ocm_extent_charge_create(store->charge, (u64)extent->length * copies);
	if (IS_ERR(charge))
		return ERR_CAST(charge);
	extent->charge = charge;
	bitmap_fill(extent->reserved, PFN_DOWN(extent->length));
	return extent;
}

static int store_add_extent(void *data, u32 index, struct ocm_loan **loans)
{
	struct ocm_store *store = data;
	struct ocm_extent *extent = store_new_extent(store, index, store->copies);
	unsigned int i;

	if (IS_ERR(extent))
		return PTR_ERR(extent);
	spin_lock_bh(&extent->lock);
	for (i = 0; i < store->copies; i++)
		ocm_extent_add(extent, ocm_loan_get(loans[i]), true);
	spin_unlock_bh(&extent->lock);
	return 0;
}

/* A thin store takes nothing yet, but there must be donors that it could take from. */
static int store_check_thin(struct ocm_store *store)
{
	u64 length = store->flags & OCM_STORE_SWAP ? store->geo.length : PAGE_SIZE;

	if (store->flags & OCM_STORE_LAZY)
		return 0;
	return ocm_pool_check_room(ocm_store_pool_flags(store), length, store->copies,
				   &store->aborted);
}

static void store_free(struct ocm_store *store)
{
	struct ocm_extent *extent;
	unsigned long index;

	xa_for_each(&store->extents, index, extent) {
		ocm_extent_destroy(extent);
		cond_resched();
	}
	xa_destroy(&store->extents);
	if (store->cipher) {
		ocm_bounce_pool_put();
		ocm_cipher_put(store->cipher);
	}
	mem_cgroup_put(store->memcg);
	if (!IS_ERR(store->charge))
		ocm_quota_uncharge(store->charge);
	kfree(store);
	mutex_lock(&stores_lock);
	WRITE_ONCE(nr_stores, nr_stores - 1);
	mutex_unlock(&stores_lock);
}

/* The caller sets @charge, which may be an error pointer, and then calls store_finish(). */
static struct ocm_store *store_alloc(const struct ocm_store_params *params)
{
	struct ocm_store *store = kzalloc(sizeof(*store), GFP_KERNEL_ACCOUNT);

	if (!store)
		return ERR_PTR(-ENOMEM);
	if (!store_count_inc()) {
		kfree(store);
		return ERR_PTR(-ENETDOWN);
	}
	xa_init_flags(&store->extents, params->flags & OCM_STORE_SWAP ? 0 : XA_FLAGS_ACCOUNT);
	store->changed = params->changed;
	store->owner = params->owner;
	INIT_WORK(&store->health_work, ocm_store_health_work);
	INIT_WORK(&store->provision_work, ocm_op_provision_work);
	INIT_WORK(&store->spares.work, ocm_spares_work);
	INIT_DELAYED_WORK(&store->repair_work, ocm_repair_work);
	return store;
}

static struct ocm_store *store_finish(struct ocm_store *store, int err)
{
	if (err) {
		store_free(store);
		return ERR_PTR(err);
	}

	mutex_lock(&stores_lock);
	list_add(&store->entry, &stores);
	mutex_unlock(&stores_lock);
	/* A donor may have failed before the store was on the list. */
	ocm_store_check_health(store);
	return store;
}

/* Takes over @cipher, which may be an error pointer. */
static int store_set_cipher(struct ocm_store *store, struct ocm_cipher *cipher)
{
	int err;

	if (IS_ERR(cipher))
		return PTR_ERR(cipher);
	err = ocm_bounce_pool_get();
	if (err)
		ocm_cipher_put(cipher);
	else
		store->cipher = cipher;
	return err;
}

static bool store_wants_cipher(u32 flags)
{
	return flags & OCM_STORE_ENCRYPT ||
	       (READ_ONCE(ocm_settings.encrypt) && !(flags & OCM_STORE_PLAIN));
}

struct ocm_store *ocm_store_create(const struct ocm_store_params *params)
{
	struct ocm_store *store = store_alloc(params);
	int err;

	if (IS_ERR(store))
		return store;
	store->flags = params->flags;
	store->copies = params->copies ?: READ_ONCE(ocm_settings.copies);
	store->charge = ocm_store_is_thin(store) ? ocm_quota_charge_thin() :
			ocm_quota_charge(NULL, params->length * store->copies);
	err = PTR_ERR_OR_ZERO(store->charge);
	if (!err && store_wants_cipher(store->flags))
		err = store_set_cipher(store, ocm_cipher_create());
	if (err)
		return store_finish(store, err);

	if ((ocm_store_is_thin(store) || store->cipher) && !(store->flags & OCM_STORE_SWAP))
		store->memcg = get_mem_cgroup_from_mm(current->mm);
	if (ocm_store_is_thin(store)) {
		ocm_geometry_init_thin(&store->geo, params->length);
		return store_finish(store, store_check_thin(store));
	}
	ocm_geometry_init_private(&store->geo, params->length);
	err = ocm_pool_place(&store->geo, store->copies, params->node, store_add_extent, store);
	return store_finish(store, err);
}

struct ocm_store *ocm_store_create_managed(const struct ocm_store_params *params,
					   const struct ocm_store_ops *ops)
{
	struct ocm_store *store = store_alloc(params);
	struct ocm_extent *extent;
	unsigned int i;
	int err;

	if (IS_ERR(store))
		return store;
	store->ops = ops;
	store->copies = params->copies;
	ocm_geometry_init(&store->geo, params->length);
	store->charge = ocm_quota_charge(NULL, 0);

	err = PTR_ERR_OR_ZERO(store->charge);
	for (i = 0; !err && i < store->geo.nr_extents; i++) {
		extent = fatal_signal_pending(current) ? ERR_PTR(-EINTR) :
							 store_new_extent(store, i, 0);
		err = PTR_ERR_OR_ZERO(extent);
		if (!err)
			bitmap_fill(extent->written, PFN_DOWN(extent->length));
		cond_resched();
	}
	return store_finish(store, err);
}

static int store_share_extents(struct ocm_store *store, struct ocm_store *source)
{
	struct ocm_extent *from, *to;
	unsigned long index;
	int err;

	xa_for_each(&source->extents, index, from) {
		if (!READ_ONCE(from->charge))
			continue;
		if (fatal_signal_pending(current))
			return -EINTR;
		to = ocm_store_extent(store, index, GFP_KERNEL);
		err = to ? ocm_extent_snapshot(from, to, ocm_timeout(), ocm_op_unblock) : -ENOMEM;
		if (err)
			return err;
		atomic64_add(PFN_PHYS(to->nr_lost), &store->lost_bytes);
		cond_resched();
	}
	return 0;
}

struct ocm_store *ocm_store_snapshot(struct ocm_store *source,
				     const struct ocm_store_params *params)
{
	struct ocm_store *store = store_alloc(params);
	int err;

	if (IS_ERR(store))
		return store;
	store->geo = source->geo;
	store->flags = source->flags;
	store->copies = source->copies;
	store->memcg = get_mem_cgroup_from_mm(current->mm);
	store->snapshotted = true;
	WRITE_ONCE(source->snapshotted, true);
	store->charge = ocm_quota_charge_thin();
	err = PTR_ERR_OR_ZERO(store->charge);
	if (!err && source->cipher)
		err = store_set_cipher(store, ocm_cipher_get(source->cipher));
	return store_finish(store, err ?: store_share_extents(store, source));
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

	cancel_work_sync(&store->provision_work);
	ocm_spares_stop(store);
	/* These two queue each other, but health work that starts after the abort does not. */
	cancel_work_sync(&store->health_work);
	cancel_delayed_work_sync(&store->repair_work);
	cancel_work_sync(&store->health_work);
	store_free(store);
}

int ocm_store_discard(struct ocm_store *store, u64 offset, u64 length)
{
	bool had_losses = ocm_store_lost_bytes(store);
	u64 end = offset + length;
	struct ocm_piece piece;
	int err = 0;

	/* Provisioning can fail, so it comes first: it leaves the pages as they are. */
	for (piece.next = offset; had_losses && !err && ocm_store_walk(store, &piece, end);) {
		if (!READ_ONCE(piece.extent->nr_replicas) && READ_ONCE(piece.extent->nr_lost))
			err = ocm_extent_provision_for_write(store, piece.extent);
		cond_resched();
	}
	for (piece.next = offset; !err && ocm_store_walk(store, &piece, end);) {
		ocm_extent_discard(piece.extent, piece.start, piece.end, &store->lost_bytes);
		cond_resched();
	}
	if (had_losses)
		ocm_store_check_health(store);
	return err == -ENOTCONN ? -ENOMEM : err;
}

static void stores_check_health(struct work_struct *work)
{
	struct ocm_store *store;

	mutex_lock(&stores_lock);
	list_for_each_entry(store, &stores, entry) {
		ocm_store_check_health(store);
		cond_resched();
	}
	mutex_unlock(&stores_lock);
}

static DECLARE_WORK(stores_health_work, stores_check_health);

static int store_node_event(struct notifier_block *block, unsigned long event, void *node)
{
	if (event == OCM_NODE_LOANS_CHANGED) {
		ocm_io_retry_now();
		queue_work(ocm_system_unbound_wq, &stores_health_work);
	}
	return NOTIFY_DONE;
}

static struct notifier_block store_node_notifier = { .notifier_call = store_node_event };

int ocm_store_init(void)
{
	int err;

	/* ZERO_PAGE() is part of the kernel's image, which not every device can reach. */
	ocm_store_zero_page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	if (!ocm_store_zero_page)
		return -ENOMEM;
	err = ocm_pool_init();
	if (err)
		goto err_page;
	err = ocm_retry_init();
	if (err)
		goto err_pool;
	err = ocm_repair_init();
	if (err)
		goto err_retry;
	err = ocm_bounce_init();
	if (err)
		goto err_repair;
	blocking_notifier_chain_register(&ocm_node_notifier, &store_node_notifier);
	return 0;

err_repair:
	ocm_repair_exit();
err_retry:
	ocm_retry_exit();
err_pool:
	ocm_pool_exit();
err_page:
	__free_page(ocm_store_zero_page);
	return err;
}

void ocm_store_exit(void)
{
	blocking_notifier_chain_unregister(&ocm_node_notifier, &store_node_notifier);
	cancel_work_sync(&stores_health_work);
	ocm_bounce_exit();
	ocm_repair_exit();
	ocm_retry_exit();
	ocm_spares_exit();
	ocm_pool_exit();
	__free_page(ocm_store_zero_page);
}

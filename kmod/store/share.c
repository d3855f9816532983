// SPDX-License-Identifier: GPL-2.0-only
/* The life of a share. */
#include <linux/slab.h>

#include "share_internal.h"

DEFINE_SPINLOCK(ocm_shares_lock);
struct workqueue_struct *ocm_share_wq;
struct workqueue_struct *ocm_errand_wq;
static LIST_HEAD(shares);

static struct ocm_share *find(const uuid_t *uuid)
{
	struct ocm_share *share;

	lockdep_assert_held(&ocm_shares_lock);

	list_for_each_entry(share, &shares, entry)
		if (uuid_equal(&share->info.uuid, uuid))
			return share;
	return NULL;
}

bool ocm_share_exists(const uuid_t *uuid)
{
	bool exists;

	spin_lock(&ocm_shares_lock);
	exists = find(uuid);
	spin_unlock(&ocm_shares_lock);
	return exists;
}

static void changed(void *owner)
{
	struct ocm_share *share = owner;

	mutex_lock(&share->watch_lock);
	if (share->changed)
		share->changed(share->owner);
	mutex_unlock(&share->watch_lock);
}

void ocm_share_watch(struct ocm_share *share, void (*callback)(void *owner), void *owner)
{
	mutex_lock(&share->watch_lock);
	share->changed = callback;
	share->owner = owner;
	mutex_unlock(&share->watch_lock);
}

static struct ocm_share *share_create(const struct ocm_census *census)
{
	struct ocm_share *share = kzalloc(sizeof(*share), GFP_KERNEL_ACCOUNT);
	struct ocm_store_params params = { .changed = changed, .owner = share };
	int err;

	if (!share)
		return ERR_PTR(-ENOMEM);
	refcount_set(&share->ref, 1);
	ocm_share_describe(&share->info, &census->uuid, &census->label, census->state.flags);
	INIT_DELAYED_WORK(&share->work, ocm_share_work);
	INIT_LIST_HEAD(&share->entry);
	INIT_LIST_HEAD(&share->members);
	INIT_LIST_HEAD(&share->closed);
	INIT_LIST_HEAD(&share->seats);
	mutex_init(&share->lock);
	mutex_init(&share->atomic_lock);
	mutex_init(&share->watch_lock);

	params.length = share->info.length;
	params.copies = share->info.copies;
	share->store = ocm_store_create_shared(&params, share);
	err = PTR_ERR_OR_ZERO(share->store);
	if (err) {
		kfree(share);
		return ERR_PTR(err);
	}
	return share;
}

struct ocm_share *ocm_share_obtain(const struct ocm_census *census)
{
	struct ocm_share *share, *new = NULL;

	for (;;) {
		spin_lock(&ocm_shares_lock);
		share = find(&census->uuid);
		if (share)
			refcount_inc(&share->ref);
		else if (new)
			list_add(&new->entry, &shares);
		spin_unlock(&ocm_shares_lock);

		if (share && new)
			ocm_share_put(new);
		if (share || new)
			return share ?: new;
		new = share_create(census);
		if (IS_ERR(new))
			return new;
	}
}

struct ocm_share *ocm_share_get(struct ocm_share *share)
{
	refcount_inc(&share->ref);
	return share;
}

static void share_destroy(struct ocm_share *share)
{
	struct ocm_member *member, *next;

	ocm_store_abort(share->store);
	cancel_delayed_work_sync(&share->work);
	/* For operations whose callers were killed. */
	wait_var_event(&share->errands, !atomic_read(&share->errands));
	wait_var_event(&share->busy, !atomic_read(&share->busy));
	ocm_share_unseat(share);
	ocm_store_destroy(share->store);
	list_for_each_entry_safe(member, next, &share->closed, entry)
		kfree(member);
	kfree(share);
	ocm_ledger_kick();
}

void ocm_share_put(struct ocm_share *share)
{
	bool last;

	might_sleep();

	spin_lock(&ocm_shares_lock);
	last = refcount_dec_and_test(&share->ref);
	/* Its work holds no reference, and may yet unlist it too. */
	if (last)
		list_del_init(&share->entry);
	spin_unlock(&ocm_shares_lock);
	if (last)
		share_destroy(share);
}

bool ocm_share_abort(struct ocm_share *share)
{
	bool unused;

	spin_lock(&ocm_shares_lock);
	unused = list_empty(&share->members);
	if (unused)
		list_del_init(&share->entry);
	spin_unlock(&ocm_shares_lock);
	if (unused)
		ocm_store_abort(share->store);
	return unused;
}

struct ocm_store *ocm_share_store(const struct ocm_share *share)
{
	return share->store;
}

const struct ocm_share_info *ocm_share_info(const struct ocm_share *share)
{
	return &share->info;
}

static int node_event(struct notifier_block *block, unsigned long event, void *node)
{
	struct ocm_share *share;

	spin_lock(&ocm_shares_lock);
	list_for_each_entry(share, &shares, entry)
		/* One that is trying already has its own pace, and its tries cause events. */
		if (READ_ONCE(share->open) || !delayed_work_pending(&share->work))
			ocm_share_kick(share);
	spin_unlock(&ocm_shares_lock);
	if (event == OCM_NODE_STATE_CHANGED)
		ocm_keeper_node_changed();
	return NOTIFY_DONE;
}

static struct notifier_block node_listener = { .notifier_call = node_event };

int ocm_shares_init(void)
{
	ocm_share_wq = alloc_workqueue("ocm_share", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!ocm_share_wq)
		return -ENOMEM;
	ocm_errand_wq = alloc_workqueue("ocm_errand", WQ_UNBOUND, 0);
	if (!ocm_errand_wq) {
		destroy_workqueue(ocm_share_wq);
		return -ENOMEM;
	}
	ocm_keeper_init();
	blocking_notifier_chain_register(&ocm_node_notifier, &node_listener);
	return 0;
}

void ocm_shares_exit(void)
{
	blocking_notifier_chain_unregister(&ocm_node_notifier, &node_listener);
	ocm_keeper_exit();
	ocm_ledger_exit();
	destroy_workqueue(ocm_errand_wq);
	destroy_workqueue(ocm_share_wq);
}

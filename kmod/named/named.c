// SPDX-License-Identifier: GPL-2.0-only
/* Finds, creates and frees struct ocm_named, and starts and stops the layer. */
#include <linux/slab.h>

#include "named/internal.h"

DEFINE_SPINLOCK(ocm_named_list_lock);
struct workqueue_struct *ocm_named_wq;
struct workqueue_struct *ocm_named_rmw_wq;
static LIST_HEAD(named_list);

static struct ocm_named *named_find(const uuid_t *uuid)
{
	struct ocm_named *named;

	lockdep_assert_held(&ocm_named_list_lock);

	list_for_each_entry(named, &named_list, entry)
		if (uuid_equal(&named->info.uuid, uuid))
			return named;
	return NULL;
}

bool ocm_named_exists(const uuid_t *uuid)
{
	bool exists;

	spin_lock(&ocm_named_list_lock);
	exists = named_find(uuid);
	spin_unlock(&ocm_named_list_lock);
	return exists;
}

static void named_store_changed(void *owner)
{
	struct ocm_named *named = owner;

	mutex_lock(&named->callback_lock);
	if (named->changed)
		named->changed(named->owner);
	mutex_unlock(&named->callback_lock);
}

void ocm_named_set_callback(struct ocm_named *named, void (*callback)(void *owner), void *owner)
{
	mutex_lock(&named->callback_lock);
	named->changed = callback;
	named->owner = owner;
	mutex_unlock(&named->callback_lock);
}

static struct ocm_named *named_create(const struct ocm_query *query)
{
	struct ocm_named *named = kzalloc(sizeof(*named), GFP_KERNEL_ACCOUNT);
	struct ocm_store_params params = { .changed = named_store_changed, .owner = named };
	int err;

	if (!named)
		return ERR_PTR(-ENOMEM);
	refcount_set(&named->ref, 1);
	ocm_named_describe(&named->info, &query->uuid, &query->label, query->state.flags);
	INIT_DELAYED_WORK(&named->work, ocm_named_work);
	INIT_LIST_HEAD(&named->entry);
	INIT_LIST_HEAD(&named->members);
	INIT_LIST_HEAD(&named->closed);
	INIT_LIST_HEAD(&named->attachments);
	mutex_init(&named->lock);
	mutex_init(&named->atomic_lock);
	mutex_init(&named->callback_lock);

	params.length = named->info.length;
	params.copies = named->info.copies;
	named->store = ocm_store_create_managed(&params, &ocm_named_store_ops);
	err = PTR_ERR_OR_ZERO(named->store);
	if (err) {
		kfree(named);
		return ERR_PTR(err);
	}
	return named;
}

struct ocm_named *ocm_named_find_or_create(const struct ocm_query *query)
{
	struct ocm_named *named, *new = NULL;

	for (;;) {
		spin_lock(&ocm_named_list_lock);
		named = named_find(&query->uuid);
		if (named)
			refcount_inc(&named->ref);
		else if (new)
			list_add(&new->entry, &named_list);
		spin_unlock(&ocm_named_list_lock);

		if (named && new)
			ocm_named_put(new);
		if (named || new)
			return named ?: new;
		new = named_create(query);
		if (IS_ERR(new))
			return new;
	}
}

struct ocm_named *ocm_named_get(struct ocm_named *named)
{
	refcount_inc(&named->ref);
	return named;
}

static void named_destroy(struct ocm_named *named)
{
	struct ocm_member *member, *next;

	ocm_store_abort(named->store);
	cancel_delayed_work_sync(&named->work);
	/* For operations whose callers were killed. */
	wait_var_event(&named->nr_rmw, !atomic_read(&named->nr_rmw));
	wait_var_event(&named->nr_inflight, !atomic_read(&named->nr_inflight));
	ocm_named_detach_all(named);
	ocm_store_destroy(named->store);
	list_for_each_entry_safe(member, next, &named->closed, entry)
		kfree(member);
	kfree(named);
	ocm_named_quota_recheck();
}

void ocm_named_put(struct ocm_named *named)
{
	bool last;

	might_sleep();

	spin_lock(&ocm_named_list_lock);
	last = refcount_dec_and_test(&named->ref);
	/* @named->work holds no reference, and may still unlist @named too. */
	if (last)
		list_del_init(&named->entry);
	spin_unlock(&ocm_named_list_lock);
	if (last)
		named_destroy(named);
}

bool ocm_named_abort(struct ocm_named *named)
{
	bool unused;

	spin_lock(&ocm_named_list_lock);
	unused = list_empty(&named->members);
	if (unused)
		list_del_init(&named->entry);
	spin_unlock(&ocm_named_list_lock);
	if (unused)
		ocm_store_abort(named->store);
	return unused;
}

struct ocm_store *ocm_named_store(const struct ocm_named *named)
{
	return named->store;
}

const struct ocm_named_info *ocm_named_info(const struct ocm_named *named)
{
	return &named->info;
}

static int named_node_event(struct notifier_block *block, unsigned long event, void *node)
{
	struct ocm_named *named;

	spin_lock(&ocm_named_list_lock);
	list_for_each_entry(named, &named_list, entry)
		/* Leave a pending retry to its timer: each try causes events of its own. */
		if (READ_ONCE(named->attached) || !delayed_work_pending(&named->work))
			ocm_named_queue_work(named);
	spin_unlock(&ocm_named_list_lock);
	if (event == OCM_NODE_STATE_CHANGED) {
		ocm_named_repair_node_changed();
		ocm_named_upkeep_node_changed(node);
	}
	return NOTIFY_DONE;
}

static struct notifier_block named_node_notifier = { .notifier_call = named_node_event };

int ocm_named_init(void)
{
	ocm_named_wq = alloc_workqueue("ocm_named", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!ocm_named_wq)
		return -ENOMEM;
	ocm_named_rmw_wq = alloc_workqueue("ocm_named_rmw", WQ_UNBOUND, 0);
	if (!ocm_named_rmw_wq) {
		destroy_workqueue(ocm_named_wq);
		return -ENOMEM;
	}
	ocm_named_repair_init();
	ocm_named_upkeep_init();
	blocking_notifier_chain_register(&ocm_node_notifier, &named_node_notifier);
	return 0;
}

void ocm_named_exit(void)
{
	blocking_notifier_chain_unregister(&ocm_node_notifier, &named_node_notifier);
	ocm_named_upkeep_exit();
	ocm_named_repair_exit();
	ocm_named_quota_exit();
	destroy_workqueue(ocm_named_rmw_wq);
	destroy_workqueue(ocm_named_wq);
}

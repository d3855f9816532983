// SPDX-License-Identifier: GPL-2.0-only
/* Creates and destroys parts and their users, and expires freezes and members. */
#include <linux/slab.h>

#include "donor/memory.h"
#include "donor/named/part.h"

#define TICK	(HZ / 2)

static atomic_t changed;

static void parts_tick(struct work_struct *work);
static DECLARE_DELAYED_WORK(tick_work, parts_tick);

void ocm_parts_changed(void)
{
	atomic_set(&changed, 1);
}

struct ocm_part *ocm_part_create(const uuid_t *uuid, const struct ocm_label *label, u32 flags)
{
	struct ocm_part *part;
	int err;

	if (!label->name[0] || !label->copies)
		return ERR_PTR(-EINVAL);
	part = kzalloc(sizeof(*part), GFP_PART);
	if (!part)
		return ERR_PTR(-ENOMEM);
	part->uuid = *uuid;
	part->label = *label;
	part->state.flags = flags;
	mutex_init(&part->lock);
	xa_init(&part->extents);
	xa_init(&part->members);
	INIT_LIST_HEAD(&part->users);

	mutex_lock(&part->lock);
	err = ocm_part_insert(part);
	if (err) {
		mutex_unlock(&part->lock);
		kfree(part);
		return ERR_PTR(err);
	}
	ocm_named_usage_open(&part->usage, &label->creator);
	queue_delayed_work(system_long_wq, &tick_work, TICK);
	return part;
}

void ocm_part_extent_put(struct ocm_part_extent *extent)
{
	if (!refcount_dec_and_test(&extent->refs))
		return;
	ocm_memory_free(extent->pages, extent->nr_pages);
	kfree(extent);
}

static void part_user_revoke_extent(struct ocm_part_user *user, unsigned long index)
{
	struct ocm_mr_set *mr_set = xa_erase(&user->mr_sets, index);

	if (mr_set)
		ocm_mr_set_deregister(mr_set);
	cond_resched();
}

void ocm_user_revoke(struct ocm_part_user *user)
{
	struct ocm_mr_set *mr_set;
	unsigned long index;

	xa_for_each(&user->mr_sets, index, mr_set)
		part_user_revoke_extent(user, index);
}

void ocm_part_drop_extent(struct ocm_part *part, unsigned long index)
{
	struct ocm_part_extent *extent = xa_erase(&part->extents, index);
	struct ocm_part_user *user;
	u64 bytes;

	if (!extent)
		return;
	list_for_each_entry(user, &part->users, entry)
		part_user_revoke_extent(user, index);
	bytes = PFN_PHYS(extent->nr_pages);
	ocm_part_extent_put(extent);
	ocm_named_usage_credit(&part->usage, bytes);
	part->state.nr_held--;
	cond_resched();
}

void ocm_part_drop_extents(struct ocm_part *part)
{
	struct ocm_part_extent *extent;
	unsigned long index;

	xa_for_each(&part->extents, index, extent)
		ocm_part_drop_extent(part, index);
}

static void part_end_freeze(struct ocm_part *part)
{
	ocm_user_revoke(part->freeze_owner);
	part->freeze_owner = NULL;
	if (part->state.epoch != part->state.committed)
		ocm_parts_changed();
}

/* Revoke the keys first: once its members are gone, the user must be unable to write. */
static void part_user_destroy(struct ocm_part_user *user)
{
	ocm_user_revoke(user);
	if (user->part->freeze_owner == user)
		part_end_freeze(user->part);
	ocm_part_members_remove(user->part, user);
	ocm_user_remove(user);
	xa_destroy(&user->mr_sets);
	kfree(user);
}

void ocm_part_empty(struct ocm_part *part)
{
	struct ocm_part_user *user, *next;

	list_for_each_entry_safe(user, next, &part->users, entry) {
		ocm_account_notice(user->account);
		part_user_destroy(user);
	}
	ocm_part_drop_extents(part);
	ocm_part_members_clear(part);
}

void ocm_part_destroy(struct ocm_part *part)
{
	ocm_part_empty(part);
	xa_destroy(&part->extents);
	ocm_named_usage_close(&part->usage);
	ocm_part_remove(part);
}

/* After a move, a part has members whose nodes have not joined it yet, and they keep it. */
static bool part_is_unused(const struct ocm_part *part)
{
	return list_empty(&part->users) && !part->nr_members &&
	       (!part->label.persistent ||
		part->state.flags & (OCM_PART_DRAFT | OCM_PART_UNLINKED));
}

void ocm_part_update_catalog(const struct ocm_part *part)
{
	const struct ocm_part_state *state = &part->state;

	if (!part->label.persistent)
		return;
	if (state->flags & OCM_PART_UNLINKED)
		ocm_catalog_note_removal(&part->uuid);
	else if (!(state->flags & OCM_PART_DRAFT))
		ocm_catalog_note_epoch(&part->uuid, state->nr_held ? &part->label : NULL,
				       state->committed);
}

void ocm_part_free_unused(struct ocm_part *part)
{
	if (part_is_unused(part) && part->state.nr_held) {
		/* No tombstone for a draft: its other parts may have been published without us. */
		if (part->state.flags & OCM_PART_UNLINKED)
			ocm_part_update_catalog(part);
		else
			ocm_catalog_forget(&part->uuid);
		ocm_part_drop_extents(part);
		if (part->state.flags & OCM_PART_WITNESS)
			ocm_parts_changed();
	}
	if (part->state.flags & OCM_PART_NEW ? !part->freeze_owner :
	    list_empty(&part->users) && !part->state.nr_held &&
	    !(part->state.flags & OCM_PART_WITNESS))
		ocm_part_destroy(part);
}

void ocm_part_describe(const struct ocm_part *part, struct ocm_part_state *state)
{
	struct ocm_part_user *user;

	*state = part->state;
	if (part->freeze_owner)
		state->flags |= OCM_PART_FROZEN;
	list_for_each_entry(user, &part->users, entry) {
		state->nr_users++;
		state->nr_active += user->active;
	}
}

struct ocm_part_user *ocm_user_find_or_add(struct ocm_part *part, struct ocm_account *account,
					   u64 handle)
{
	struct ocm_part_user *user = ocm_user_find(part, account, handle);
	int err;

	if (user)
		return user;
	user = kzalloc(sizeof(*user), GFP_PART);
	if (!user)
		return ERR_PTR(-ENOMEM);
	user->part = part;
	user->account = account;
	user->handle = handle;
	xa_init(&user->mr_sets);
	err = ocm_user_insert(user);
	if (err) {
		kfree(user);
		return ERR_PTR(err);
	}
	return user;
}

void ocm_parts_leave(struct ocm_account *account, u64 handle)
{
	struct ocm_part_user *user = ocm_user_lock(account, handle);
	struct ocm_part *part;

	if (!user)
		return;
	part = user->part;
	part_user_destroy(user);
	ocm_part_unlock(part);
}

static void part_destroy_users(struct ocm_part *part, struct ocm_account *account)
{
	struct ocm_part_user *user, *next;

	list_for_each_entry_safe(user, next, &part->users, entry)
		if (user->account == account)
			part_user_destroy(user);
}

void ocm_parts_leave_all(struct ocm_account *account)
{
	ocm_parts_visit(account, part_destroy_users);
}

static void part_revoke_users(struct ocm_part *part, struct ocm_account *account)
{
	struct ocm_part_user *user;

	list_for_each_entry(user, &part->users, entry)
		if (user->account == account)
			ocm_user_revoke(user);
}

void ocm_parts_revoke(struct ocm_account *account)
{
	ocm_parts_visit(account, part_revoke_users);
}

static void part_ignore(struct ocm_part *part, struct ocm_account *account)
{
}

bool ocm_parts_used(struct ocm_account *account)
{
	return ocm_parts_visit(account, part_ignore);
}

static void part_expire(struct ocm_part *part, struct ocm_account *unused)
{
	/* A dead node must not keep a region frozen for its whole lease. */
	if (part->freeze_owner &&
	    ocm_account_silent_for(part->freeze_owner->account, ocm_notice_time()))
		part_end_freeze(part);
	if (part->any_orphans)
		ocm_part_members_remove(part, NULL);
}

static void parts_tick(struct work_struct *work)
{
	ocm_parts_visit(NULL, part_expire);
	if (ocm_parts_exist())
		queue_delayed_work(system_long_wq, &tick_work, TICK);
	if (atomic_xchg(&changed, 0) || ocm_named_usage_excess())
		blocking_notifier_call_chain(&ocm_part_notifier, 0, NULL);
}

void ocm_parts_reset(void)
{
	struct ocm_part *part;

	cancel_delayed_work_sync(&tick_work);
	while ((part = ocm_part_lock_after(0))) {
		ocm_part_destroy(part);
		ocm_part_unlock(part);
	}
	atomic_set(&changed, 0);
	ocm_catalog_reset();
}

// SPDX-License-Identifier: GPL-2.0-only
/* The lives of parts and of their users. */
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "memory.h"
#include "part.h"

#define TICK	(HZ / 2)

DEFINE_MUTEX(ocm_parts_lock);
LIST_HEAD(ocm_parts);
static DEFINE_HASHTABLE(users, 10);
static unsigned int nr_parts;
static unsigned int nr_users;
static u64 last_serial;
static bool changed;

static void tick(struct work_struct *work);
static DECLARE_DELAYED_WORK(tick_work, tick);

void ocm_parts_changed(void)
{
	lockdep_assert_held(&ocm_parts_lock);
	changed = true;
}

struct ocm_part *ocm_part_find(const uuid_t *uuid)
{
	struct ocm_part *part;

	lockdep_assert_held(&ocm_parts_lock);

	list_for_each_entry(part, &ocm_parts, entry)
		if (uuid_equal(&part->uuid, uuid))
			return part;
	return NULL;
}

struct ocm_part *ocm_part_create(const uuid_t *uuid, const struct ocm_label *label)
{
	struct ocm_part *part;

	if (!label->name[0] || !label->copies)
		return ERR_PTR(-EINVAL);
	if (nr_parts == OCM_MAX_PARTS)
		return ERR_PTR(-ENFILE);
	part = kzalloc(sizeof(*part), GFP_PART);
	if (!part)
		return ERR_PTR(-ENOMEM);
	part->serial = ++last_serial;
	part->uuid = *uuid;
	part->label = *label;
	xa_init(&part->extents);
	xa_init(&part->members);
	INIT_LIST_HEAD(&part->users);
	ocm_tab_open(&part->tab, &label->creator);
	list_add_tail(&part->entry, &ocm_parts);
	nr_parts++;
	queue_delayed_work(system_long_wq, &tick_work, TICK);
	return part;
}

static void close_window(struct ocm_user *user, unsigned long index)
{
	struct ocm_window *window = xa_erase(&user->windows, index);

	if (window)
		ocm_window_close(window);
	cond_resched();
}

void ocm_user_revoke(struct ocm_user *user)
{
	struct ocm_window *window;
	unsigned long index;

	xa_for_each(&user->windows, index, window)
		close_window(user, index);
}

void ocm_part_drop_extent(struct ocm_part *part, unsigned long index)
{
	struct ocm_part_extent *extent = xa_erase(&part->extents, index);
	struct ocm_user *user;

	if (!extent)
		return;
	list_for_each_entry(user, &part->users, entry)
		close_window(user, index);
	ocm_memory_free(extent->pages, extent->nr_pages);
	ocm_tab_credit(&part->tab, PFN_PHYS(extent->nr_pages));
	part->state.nr_held--;
	kfree(extent);
	cond_resched();
}

void ocm_part_drop_extents(struct ocm_part *part)
{
	struct ocm_part_extent *extent;
	unsigned long index;

	xa_for_each(&part->extents, index, extent)
		ocm_part_drop_extent(part, index);
}

static void end_claim(struct ocm_part *part)
{
	ocm_user_revoke(part->claim);
	part->claim = NULL;
	if (part->state.epoch != part->state.floor)
		ocm_parts_changed();
}

/* Its members die only here, after its keys. */
static void user_destroy(struct ocm_user *user)
{
	ocm_user_revoke(user);
	if (user->part->claim == user)
		end_claim(user->part);
	ocm_members_remove(user->part, user);
	hash_del(&user->hashed);
	list_del(&user->entry);
	nr_users--;
	xa_destroy(&user->windows);
	kfree(user);
}

void ocm_part_destroy(struct ocm_part *part)
{
	struct ocm_user *user, *next;

	list_for_each_entry_safe(user, next, &part->users, entry) {
		ocm_account_notice(user->account);
		user_destroy(user);
	}
	ocm_part_drop_extents(part);
	ocm_members_clear(part);
	xa_destroy(&part->extents);
	ocm_tab_close(&part->tab);
	list_del(&part->entry);
	nr_parts--;
	kfree(part);
}

/* After a move, members speak for the users that have yet to come. */
static bool unwanted(const struct ocm_part *part)
{
	return list_empty(&part->users) && !part->nr_members &&
	       (!part->label.persistent ||
		part->state.flags & (OCM_PART_DRAFT | OCM_PART_UNLINKED));
}

void ocm_part_review(struct ocm_part *part)
{
	if (unwanted(part) && part->state.nr_held) {
		ocm_part_drop_extents(part);
		if (part->state.flags & OCM_PART_WITNESS)
			ocm_parts_changed();
	}
	if (part->state.flags & OCM_PART_NEW ? !part->claim :
	    list_empty(&part->users) && !part->state.nr_held &&
	    !(part->state.flags & OCM_PART_WITNESS))
		ocm_part_destroy(part);
}

void ocm_part_describe(const struct ocm_part *part, struct ocm_part_state *state)
{
	struct ocm_user *user;

	*state = part->state;
	if (part->claim)
		state->flags |= OCM_PART_FROZEN;
	list_for_each_entry(user, &part->users, entry) {
		state->nr_users++;
		state->nr_active += user->active;
	}
}

static unsigned long key_of(const struct ocm_account *account, u64 handle)
{
	return (unsigned long)account + handle;
}

struct ocm_user *ocm_user_find(const struct ocm_account *account, u64 handle)
{
	struct ocm_user *user;

	lockdep_assert_held(&ocm_parts_lock);

	hash_for_each_possible(users, user, hashed, key_of(account, handle))
		if (user->account == account && user->handle == handle)
			return user;
	return NULL;
}

struct ocm_user *ocm_user_find_or_add(struct ocm_part *part, struct ocm_account *account,
				      u64 handle)
{
	struct ocm_user *user = ocm_user_find(account, handle);

	if (user)
		return user->part == part ? user : ERR_PTR(-EINVAL);
	if (nr_users == OCM_MAX_USERS)
		return ERR_PTR(-ENFILE);
	user = kzalloc(sizeof(*user), GFP_PART);
	if (!user)
		return ERR_PTR(-ENOMEM);
	user->part = part;
	user->account = account;
	user->handle = handle;
	xa_init(&user->windows);
	hash_add(users, &user->hashed, key_of(account, handle));
	list_add_tail(&user->entry, &part->users);
	nr_users++;
	return user;
}

void ocm_parts_leave(struct ocm_account *account, u64 handle)
{
	struct ocm_user *user;
	struct ocm_part *part;

	mutex_lock(&ocm_parts_lock);
	user = ocm_user_find(account, handle);
	if (user) {
		part = user->part;
		user_destroy(user);
		ocm_part_review(part);
	}
	mutex_unlock(&ocm_parts_lock);
}

void ocm_parts_leave_all(struct ocm_account *account)
{
	struct ocm_part *part, *next_part;
	struct ocm_user *user, *next;

	mutex_lock(&ocm_parts_lock);
	list_for_each_entry_safe(part, next_part, &ocm_parts, entry) {
		list_for_each_entry_safe(user, next, &part->users, entry)
			if (user->account == account)
				user_destroy(user);
		ocm_part_review(part);
	}
	mutex_unlock(&ocm_parts_lock);
}

bool ocm_parts_detach(struct ocm_account *account)
{
	struct ocm_user *user;
	unsigned int bucket;
	bool any = false;

	mutex_lock(&ocm_parts_lock);
	hash_for_each(users, bucket, user, hashed) {
		if (user->account == account) {
			ocm_user_revoke(user);
			any = true;
		}
	}
	mutex_unlock(&ocm_parts_lock);
	return any;
}

static void tick(struct work_struct *work)
{
	struct ocm_part *part, *next;
	bool call;

	mutex_lock(&ocm_parts_lock);
	list_for_each_entry_safe(part, next, &ocm_parts, entry) {
		/* A dead node must not keep a region frozen for its whole lease. */
		if (part->claim && ocm_account_silent_for(part->claim->account, ocm_notice_time()))
			end_claim(part);
		if (part->any_unclaimed)
			ocm_members_remove(part, NULL);
		ocm_part_review(part);
	}
	call = changed || ocm_tabs_excess();
	changed = false;
	if (nr_parts)
		queue_delayed_work(system_long_wq, &tick_work, TICK);
	mutex_unlock(&ocm_parts_lock);

	if (call)
		blocking_notifier_call_chain(&ocm_part_notifier, 0, NULL);
}

void ocm_parts_reset(void)
{
	struct ocm_part *part, *next;

	mutex_lock(&ocm_parts_lock);
	list_for_each_entry_safe(part, next, &ocm_parts, entry)
		ocm_part_destroy(part);
	changed = false;
	mutex_unlock(&ocm_parts_lock);
	cancel_delayed_work_sync(&tick_work);
}

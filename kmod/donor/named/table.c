// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds parts and users. A part's lock cannot be taken under table_lock, so a lookup
 * takes a reference, waits for the lock, and then checks that the part is still there.
 */
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "donor/named/part.h"

static DEFINE_MUTEX(table_lock);
static LIST_HEAD(parts);		/* by serial; a dead part stays while it has references */
static DEFINE_HASHTABLE(users, 10);
static unsigned int nr_parts;		/* that are not dead */
static unsigned int nr_users;
static u64 last_serial;

static struct ocm_part *part_get(struct ocm_part *part)
{
	lockdep_assert_held(&table_lock);

	if (part)
		part->refs++;
	return part;
}

static void part_put(struct ocm_part *part)
{
	lockdep_assert_held(&table_lock);

	if (--part->refs || !part->dead)
		return;
	list_del(&part->entry);
	mutex_destroy(&part->lock);
	kfree(part);
}

static enum ocm_name_state part_name_state(const struct ocm_part *part)
{
	if (part->dead || part->state.flags & OCM_PART_UNLINKED)
		return OCM_NAME_FREE;
	if (part->state.flags & OCM_PART_NEW)
		return OCM_NAME_RESERVED;
	return part->state.nr_held ? OCM_NAME_HELD : OCM_NAME_FREE;
}

void ocm_part_unlock(struct ocm_part *part)
{
	if (!part->dead)
		ocm_part_free_unused(part);

	mutex_lock(&table_lock);
	part->name_state = part_name_state(part);
	mutex_unlock(&part->lock);
	part_put(part);
	mutex_unlock(&table_lock);
}

/* Takes over the caller's reference. Returns false, without the lock, if the part has died. */
static bool part_lock_live(struct ocm_part *part)
{
	mutex_lock(&part->lock);
	if (!part->dead)
		return true;
	ocm_part_unlock(part);
	return false;
}

static struct ocm_part *part_find_uuid(const uuid_t *uuid)
{
	struct ocm_part *part;

	list_for_each_entry(part, &parts, entry)
		if (!part->dead && uuid_equal(&part->uuid, uuid))
			return part;
	return NULL;
}

static struct ocm_part *part_find_name(const char *name, enum ocm_name_state min_state)
{
	struct ocm_part *part;

	list_for_each_entry(part, &parts, entry)
		if (part->name_state >= min_state && !strcmp(part->label.name, name))
			return part;
	return NULL;
}

static struct ocm_part *part_find_after(u64 serial)
{
	struct ocm_part *part;

	list_for_each_entry(part, &parts, entry)
		if (!part->dead && part->serial > serial)
			return part;
	return NULL;
}

struct ocm_part *ocm_part_lock(const uuid_t *uuid)
{
	struct ocm_part *part;

	do {
		mutex_lock(&table_lock);
		part = part_get(part_find_uuid(uuid));
		mutex_unlock(&table_lock);
	} while (part && !part_lock_live(part));
	return part;
}

struct ocm_part *ocm_part_lock_named(const char *name)
{
	struct ocm_part *part;

	for (;;) {
		mutex_lock(&table_lock);
		part = part_get(part_find_name(name, OCM_NAME_HELD));
		mutex_unlock(&table_lock);
		if (!part)
			return NULL;
		mutex_lock(&part->lock);
		if (part->name_state == OCM_NAME_HELD)
			return part;
		ocm_part_unlock(part);
	}
}

struct ocm_part *ocm_part_lock_after(u64 serial)
{
	struct ocm_part *part;

	do {
		mutex_lock(&table_lock);
		part = part_get(part_find_after(serial));
		mutex_unlock(&table_lock);
	} while (part && !part_lock_live(part));
	return part;
}

int ocm_part_insert(struct ocm_part *part)
{
	int err = 0;

	lockdep_assert_held(&part->lock);

	mutex_lock(&table_lock);
	if (part_find_uuid(&part->uuid)) {
		err = -EAGAIN;
	} else if (part->state.flags & OCM_PART_NEW &&
		   part_find_name(part->label.name, OCM_NAME_RESERVED)) {
		err = -EEXIST;
	} else if (nr_parts == OCM_MAX_PARTS) {
		err = -ENFILE;
	} else {
		part->serial = ++last_serial;
		part->name_state = part_name_state(part);
		list_add_tail(&part_get(part)->entry, &parts);
		WRITE_ONCE(nr_parts, nr_parts + 1);
	}
	mutex_unlock(&table_lock);
	return err;
}

void ocm_part_remove(struct ocm_part *part)
{
	lockdep_assert_held(&part->lock);

	mutex_lock(&table_lock);
	part->dead = true;
	part->name_state = OCM_NAME_FREE;
	WRITE_ONCE(nr_parts, nr_parts - 1);
	mutex_unlock(&table_lock);
}

bool ocm_parts_exist(void)
{
	return READ_ONCE(nr_parts);
}

static bool part_is_used_by(const struct ocm_part *part, const struct ocm_account *account)
{
	struct ocm_part_user *user;

	list_for_each_entry(user, &part->users, entry)
		if (user->account == account)
			return true;
	return false;
}

bool ocm_parts_visit(struct ocm_account *account,
		     void (*visit)(struct ocm_part *part, struct ocm_account *account))
{
	struct ocm_part *part, *next;
	bool any = false;

	mutex_lock(&table_lock);
	list_for_each_entry_safe(part, next, &parts, entry) {
		if (account && !part_is_used_by(part, account))
			continue;
		/* One reference for the lock, and one to keep our place in the list. */
		part->refs += 2;
		mutex_unlock(&table_lock);
		if (part_lock_live(part)) {
			visit(part, account);
			ocm_part_unlock(part);
			any = true;
		}
		cond_resched();
		mutex_lock(&table_lock);
		list_safe_reset_next(part, next, entry);
		part_put(part);
	}
	mutex_unlock(&table_lock);
	return any;
}

static unsigned long part_user_hash_key(const struct ocm_account *account, u64 handle)
{
	return (unsigned long)account + handle;
}

static struct ocm_part_user *part_user_find_handle(const struct ocm_account *account, u64 handle)
{
	struct ocm_part_user *user;

	hash_for_each_possible(users, user, hashed, part_user_hash_key(account, handle))
		if (user->account == account && user->handle == handle)
			return user;
	return NULL;
}

struct ocm_part_user *ocm_user_find(struct ocm_part *part, const struct ocm_account *account,
				    u64 handle)
{
	struct ocm_part_user *user;

	lockdep_assert_held(&part->lock);

	mutex_lock(&table_lock);
	user = part_user_find_handle(account, handle);
	if (user && user->part != part)
		user = NULL;
	mutex_unlock(&table_lock);
	return user;
}

struct ocm_part_user *ocm_user_lock(const struct ocm_account *account, u64 handle)
{
	struct ocm_part_user *user;
	struct ocm_part *part;

	mutex_lock(&table_lock);
	user = part_user_find_handle(account, handle);
	part = user ? part_get(user->part) : NULL;
	mutex_unlock(&table_lock);
	if (!part || !part_lock_live(part))
		return NULL;

	user = ocm_user_find(part, account, handle);
	if (!user)
		ocm_part_unlock(part);
	return user;
}

int ocm_user_insert(struct ocm_part_user *user)
{
	int err = 0;

	lockdep_assert_held(&user->part->lock);

	mutex_lock(&table_lock);
	if (part_user_find_handle(user->account, user->handle)) {
		err = -EINVAL;
	} else if (nr_users == OCM_MAX_USERS) {
		err = -ENFILE;
	} else {
		hash_add(users, &user->hashed, part_user_hash_key(user->account, user->handle));
		list_add_tail(&user->entry, &user->part->users);
		nr_users++;
	}
	mutex_unlock(&table_lock);
	return err;
}

void ocm_user_remove(struct ocm_part_user *user)
{
	lockdep_assert_held(&user->part->lock);

	mutex_lock(&table_lock);
	hash_del(&user->hashed);
	list_del(&user->entry);
	nr_users--;
	mutex_unlock(&table_lock);
}

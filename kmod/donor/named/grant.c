// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives a user the keys of an extent. Registering memory waits for the borrower's
 * queue pair, so it is done without the part's lock. The keys go out only if the
 * user still has a right to them afterwards.
 */
#include "donor/named/part.h"

/* For one extent and one account. A borrower needs one, and more while old handles linger. */
#define MAX_MR_SETS	16

static unsigned int grant_count_mr_sets(const struct ocm_part_user *user, u32 index)
{
	struct ocm_part_user *other;
	unsigned int count = 0;

	list_for_each_entry(other, &user->part->users, entry)
		count += other->account == user->account && xa_load(&other->mr_sets, index);
	return count;
}

static struct ocm_part_extent *grant_find_extent(struct ocm_part_user *user, u32 index)
{
	if (!user->active && user->part->freeze_owner != user)
		return NULL;
	return xa_load(&user->part->extents, index);
}

/* Meanwhile another session may have fenced the user, or dropped the extent or the part. */
static int grant_keep_mr_set(struct ocm_account *account, u64 handle, u32 index,
			     const struct ocm_part_extent *extent, struct ocm_mr_set *mr_set,
			     struct ocm_wire_reply *reply)
{
	struct ocm_part_user *user = ocm_user_lock(account, handle);
	int err = -ENOENT;

	if (!user)
		return err;
	if (grant_find_extent(user, index) == extent)
		err = xa_insert(&user->mr_sets, index, mr_set, GFP_PART);
	/* Under the lock, since another session can revoke it. */
	if (!err)
		ocm_serve_keys(reply, mr_set);
	ocm_part_unlock(user->part);
	return err;
}

int ocm_parts_grant(struct ocm_account *account, u64 handle, u32 index,
		    struct ocm_session *session, struct ocm_wire_reply *reply)
{
	struct ocm_part_user *user = ocm_user_lock(account, handle);
	struct ocm_part_extent *extent;
	enum ocm_mr_access access;
	struct ocm_mr_set *mr_set;
	int err = -ENOENT;

	if (!user)
		return err;
	extent = grant_find_extent(user, index);
	if (!extent)
		goto unlock;
	mr_set = xa_load(&user->mr_sets, index);
	if (mr_set && ocm_mr_set_is_stale(mr_set)) {
		ocm_mr_set_deregister(xa_erase(&user->mr_sets, index));
	} else if (mr_set) {
		ocm_serve_keys(reply, mr_set);
		err = 0;
		goto unlock;
	}
	if (grant_count_mr_sets(user, index) >= MAX_MR_SETS) {
		err = -ENOMEM;
		goto unlock;
	}
	/* Only this session changes the user's access, or adds to its MR sets. */
	access = user->write ? OCM_MR_WRITE : OCM_MR_READ;
	refcount_inc(&extent->refs);
	ocm_part_unlock(user->part);

	mr_set = ocm_session_register_mr(session, extent->pages, extent->nr_pages, access);
	if (IS_ERR(mr_set)) {
		err = -ENOMEM;
	} else {
		err = grant_keep_mr_set(account, handle, index, extent, mr_set, reply);
		if (err)
			ocm_mr_set_deregister(mr_set);
	}
	ocm_part_extent_put(extent);
	return err;

unlock:
	ocm_part_unlock(user->part);
	return err;
}

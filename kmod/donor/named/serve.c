// SPDX-License-Identifier: GPL-2.0-only
/* Answers the requests about parts. */
#include <linux/mm.h>

#include "donor/named/part.h"

static struct ocm_part *part_lock_next(struct ocm_part_msg *msg)
{
	struct ocm_part *part;

	if (msg->state.flags & OCM_PART_KEEPER)
		ocm_named_usage_set_stuck(msg->state.flags & OCM_PART_STUCK);
	msg->extra = ocm_named_usage_excess();
	part = ocm_part_lock_after(msg->value);
	if (part)
		msg->value = part->serial;
	return part;
}

static struct ocm_part *part_lock_or_create(const struct ocm_part_msg *msg)
{
	u32 flags = msg->state.flags & OCM_PART_NEW;
	struct ocm_part *part;

	do {
		part = ocm_part_lock(&msg->uuid) ?: ocm_part_create(&msg->uuid, &msg->label, flags);
	} while (part == ERR_PTR(-EAGAIN));
	return part;
}

/* Returns the part that @msg is about with its lock held, NULL, or an error. */
static struct ocm_part *part_lock_for_request(struct ocm_account *account, struct ocm_part_msg *msg,
					      struct ocm_part_user **user)
{
	if (msg->op > OCM_PART_JOIN) {
		*user = ocm_user_lock(account, msg->handle);
		return *user ? (*user)->part : NULL;
	}
	if (msg->op == OCM_PART_FIND)
		return ocm_part_lock_named(msg->label.name);
	if (msg->op == OCM_PART_NEXT)
		return part_lock_next(msg);
	if (msg->op == OCM_PART_FREEZE ||
	    (msg->op == OCM_PART_MARK && msg->state.flags & OCM_PART_WITNESS))
		return part_lock_or_create(msg);
	return ocm_part_lock(&msg->uuid);
}

/* A sender that saw another epoch may not know all the parts of the region. */
static bool part_is_as_seen(const struct ocm_part *part, const struct ocm_part_msg *msg)
{
	return !part->freeze_owner && part->state.epoch == msg->state.epoch;
}

static int part_mark(struct ocm_part *part, struct ocm_account *account,
		     const struct ocm_part_msg *msg)
{
	u32 flags = msg->state.flags;

	if (flags & OCM_PART_PUBLISH) {
		struct ocm_part_user *user = ocm_user_find(part, account, msg->handle);

		if (!user || !user->active)
			return -EAGAIN;
		part->state.flags &= ~OCM_PART_DRAFT;
		ocm_part_update_catalog(part);
		return 0;
	}
	if (!(flags & OCM_PART_OVERRIDE) && msg->uid != part->label.uid)
		return -EACCES;
	if (!part_is_as_seen(part, msg))
		return -EAGAIN;
	part->state.flags |= OCM_PART_UNLINKED;
	ocm_part_update_catalog(part);
	if (flags & OCM_PART_WITNESS)
		ocm_part_make_witness(part);
	return 0;
}

static int part_forget(struct ocm_part *part, const struct ocm_part_msg *msg)
{
	bool stale = msg->state.flags & OCM_PART_STALE;

	if (!part_is_as_seen(part, msg) || (!stale && !list_empty(&part->users)))
		return -EAGAIN;
	/* The sender's query may be older than what the part has witnessed. Its next is not. */
	if (!stale && part->witnessed) {
		part->witnessed = false;
		return -EAGAIN;
	}
	/* A stale part that is also a witness gives up all but what it has witnessed. */
	if (stale && part->state.flags & OCM_PART_WITNESS) {
		ocm_part_empty(part);
		ocm_parts_changed();
	} else {
		ocm_part_destroy(part);
	}
	return 0;
}

static void part_map(struct ocm_part *part, struct ocm_part_msg *msg)
{
	unsigned long first = msg->index, index;
	struct ocm_part_extent *extent;

	memset(msg->list, 0, sizeof(msg->list));
	msg->count = OCM_WIRE_LIST;
	xa_for_each_range(&part->extents, index, extent, first, first + 32 * OCM_WIRE_LIST - 1)
		msg->list[(index - first) / 32] |= 1U << (index - first) % 32;
}

static int part_join(struct ocm_part *part, struct ocm_account *account,
		     const struct ocm_part_msg *msg)
{
	bool write = msg->state.flags & OCM_PART_WRITE;
	struct ocm_part_user *user;

	if (!ocm_label_permits(&part->label, msg->uid, msg->gid, msg->state.flags))
		return -EACCES;
	if (!part_is_as_seen(part, msg) || part->state.epoch != part->state.committed)
		return -EAGAIN;
	/* Two nodes' writes could reach the replicas in different orders. */
	list_for_each_entry(user, &part->users, entry)
		if (write && part->label.copies > 1 && user->write && user->account != account)
			return -EBUSY;

	user = ocm_user_find_or_add(part, account, msg->handle);
	if (IS_ERR(user))
		return PTR_ERR(user);
	if (user->write != write)
		ocm_user_revoke(user);
	user->write = write;
	user->active = true;
	return 0;
}

/* Never left to the device: mlx5, for one, advertises atomics but takes none from the kernel. */
static int part_atomic(struct ocm_part_user *user, struct ocm_part_msg *msg)
{
	struct ocm_part_extent *extent = xa_load(&user->part->extents, msg->index);
	atomic64_t *word;

	if (!user->active)
		return -EAGAIN;
	if (!user->write)
		return -EACCES;
	if (!extent || PFN_DOWN(msg->offset) >= extent->nr_pages)
		return -EINVAL;

	word = page_address(extent->pages[PFN_DOWN(msg->offset)]) + offset_in_page(msg->offset);
	if (msg->op == OCM_PART_FETCH_ADD)
		msg->value = atomic64_fetch_add(msg->value, word);
	else
		msg->value = atomic64_cmpxchg(word, msg->extra, msg->value);
	return 0;
}

static int part_dispatch(struct ocm_part *part, struct ocm_account *account,
			 struct ocm_part_user *user, struct ocm_part_msg *msg)
{
	switch (msg->op) {
	case OCM_PART_MARK:
		return part_mark(part, account, msg);
	case OCM_PART_FREEZE:
		return ocm_part_freeze(part, account, msg);
	case OCM_PART_MAP:
		part_map(part, msg);
		return 0;
	case OCM_PART_JOIN:
		return part_join(part, account, msg);
	case OCM_PART_PAUSE:
		user->active = false;
		return 0;
	case OCM_PART_CHECK:
		return user->active && !part->freeze_owner ? 0 : -EAGAIN;
	case OCM_PART_ENROL ... OCM_PART_MEMBERS:
		return ocm_part_members_serve(user, msg);
	case OCM_PART_FETCH_ADD ... OCM_PART_COMPARE_SWAP:
		return part_atomic(user, msg);
	case OCM_PART_STAMP ... OCM_PART_COMMIT:
		return ocm_part_reconfig(user, msg);
	default:
		return 0;
	}
}

int ocm_parts_serve(struct ocm_account *account, struct ocm_part_msg *msg)
{
	struct ocm_part_user *user = NULL;
	struct ocm_part *part;
	int err;

	part = part_lock_for_request(account, msg, &user);
	if (IS_ERR_OR_NULL(part))
		return part ? PTR_ERR(part) : -ENOENT;

	if (msg->op == OCM_PART_FORGET) {
		err = part_forget(part, msg);
	} else {
		err = part_dispatch(part, account, user, msg);
		msg->uuid = part->uuid;
		ocm_part_describe(part, &msg->state);
		if (ocm_part_has_label(msg->op))
			msg->label = part->label;
	}
	ocm_part_unlock(part);
	return err;
}

// SPDX-License-Identifier: GPL-2.0-only
/* The donor's side of a reconfiguration: FREEZE, then STAMP, ADOPT, DROP and COMMIT. */
#include <linux/slab.h>

#include "donor/named/part.h"

/* Users that do not pause in time lose their keys. */
static void part_fence_users(struct ocm_part *part)
{
	bool late = time_after(jiffies, part->frozen_at + ocm_notice_time());
	struct ocm_part_user *user;

	list_for_each_entry(user, &part->users, entry) {
		if (user->active &&
		    (late || ocm_account_silent_for(user->account, ocm_notice_time()))) {
			ocm_user_revoke(user);
			user->active = false;
		}
	}
}

int ocm_part_freeze(struct ocm_part *part, struct ocm_account *account, struct ocm_part_msg *msg)
{
	struct ocm_part_user *user, *other;

	if (part->freeze_owner && part->freeze_owner != ocm_user_find(part, account, msg->handle))
		return -EAGAIN;
	user = ocm_user_find_or_add(part, account, msg->handle);
	if (IS_ERR(user))
		return PTR_ERR(user);

	if (!part->freeze_owner) {
		part->freeze_owner = user;
		part->frozen_at = jiffies;
		list_for_each_entry(other, &part->users, entry)
			if (other->active)
				ocm_account_notice(other->account);
	}
	part_fence_users(part);

	part->promised = max(part->promised, msg->value);
	msg->extra = part->promised;
	if (msg->state.flags & OCM_PART_WITNESS)
		ocm_part_make_witness(part);
	return 0;
}

static int part_stamp(struct ocm_part *part, const struct ocm_part_state *new)
{
	struct ocm_part_state *state = &part->state;

	if (new->epoch <= state->epoch)
		return -EAGAIN;
	if (new->flags & OCM_PART_STALE) {
		ocm_part_drop_extents(part);
		ocm_part_members_clear(part);
	}
	state->epoch = new->epoch;
	state->last_member = max(state->last_member, new->last_member);
	state->flags &= ~OCM_PART_DRAFT;
	state->flags |= new->flags & (OCM_PART_DRAFT | OCM_PART_UNLINKED);
	return 0;
}

static int part_adopt(struct ocm_part_user *user, u32 index, u64 id)
{
	struct ocm_part *part = user->part;
	struct ocm_part_extent *extent;
	int err;

	extent = kzalloc(sizeof(*extent), GFP_PART);
	if (!extent)
		return -ENOMEM;
	refcount_set(&extent->refs, 1);
	err = xa_insert(&part->extents, index, extent, GFP_PART);
	if (err) {
		kfree(extent);
		return err == -EBUSY ? -EEXIST : err;
	}
	extent->pages = ocm_account_take_extent(user->account, id, &part->usage, &extent->nr_pages);
	if (!extent->pages) {
		kfree(xa_erase(&part->extents, index));
		return -ENOENT;
	}
	part->state.nr_held++;
	return 0;
}

static void part_commit(struct ocm_part *part, const struct ocm_part_state *new)
{
	struct ocm_part_state *state = &part->state;

	state->committed = state->epoch;
	state->nr_parts = new->nr_parts;
	state->place = new->place;
	state->nr_lost = new->nr_lost;
	state->flags &= ~OCM_PART_NEW;
	if (!state->nr_held)
		ocm_part_members_clear(part);
	ocm_user_revoke(part->freeze_owner);
	part->freeze_owner = NULL;
	ocm_part_update_catalog(part);
	if (part->label.copies > 1 || state->flags & OCM_PART_WITNESS)
		ocm_parts_changed();
}

int ocm_part_reconfig(struct ocm_part_user *user, struct ocm_part_msg *msg)
{
	struct ocm_part *part = user->part;
	struct ocm_part_state state;

	ocm_part_describe(part, &state);
	if (part->freeze_owner != user || state.nr_active)
		return -EAGAIN;
	if (msg->op == OCM_PART_STAMP)
		return part_stamp(part, &msg->state);

	/* A STAMP must come first, so that any query sees that the extents may have changed. */
	if (state.epoch == state.committed)
		return -EINVAL;
	if (msg->op == OCM_PART_ADOPT)
		return part_adopt(user, msg->index, msg->value);
	if (msg->op == OCM_PART_DROP)
		ocm_part_drop_extent(part, msg->index);
	else
		part_commit(part, &msg->state);
	return 0;
}

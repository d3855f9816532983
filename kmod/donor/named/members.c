// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every part lists all the members of its region. A member that was copied here by a move is
 * an orphan: it has no user here, and expires after a lease unless its node adds it again.
 */
#include <linux/mm.h>

#include "donor/named/part.h"

/* Of all parts together. A member whose id is far from the others' takes up to 3 KiB. */
#define MAX_MEMBERS	SZ_1M
#define RAM_PER_MEMBER	SZ_16K

static atomic_t nr_members;

static bool part_member_charge(void)
{
	int limit = min_t(u64, PFN_PHYS(totalram_pages()) / RAM_PER_MEMBER, MAX_MEMBERS);

	if (atomic_inc_return(&nr_members) <= limit)
		return true;
	atomic_dec(&nr_members);
	return false;
}

/* The time of expiry, in seconds so that it fits an xarray value. */
static void *part_orphan_entry(void)
{
	return xa_mk_value(ktime_get_seconds() + DIV_ROUND_UP(ocm_lease(), HZ));
}

static void part_member_erase(struct ocm_part *part, unsigned long id)
{
	if (!xa_erase(&part->members, id))
		return;
	part->nr_members--;
	atomic_dec(&nr_members);
}

static int part_member_store(struct ocm_part *part, u32 id, void *entry)
{
	bool new = !xa_load(&part->members, id);
	int err;

	if (!id)
		return -EINVAL;
	if (new && (part->nr_members == OCM_MAX_MEMBERS || !part_member_charge()))
		return -ENFILE;
	err = xa_err(xa_store(&part->members, id, entry, GFP_PART));
	if (err) {
		atomic_sub(new, &nr_members);
		return err;
	}
	part->nr_members += new;
	part->any_orphans |= xa_is_value(entry);
	part->state.last_member = max(part->state.last_member, id);
	return 0;
}

void ocm_part_members_remove(struct ocm_part *part, const struct ocm_part_user *user)
{
	unsigned long now = ktime_get_seconds(), id;
	void *entry;

	part->any_orphans = false;
	xa_for_each(&part->members, id, entry) {
		if (user ? entry == user : xa_is_value(entry) && xa_to_value(entry) < now)
			part_member_erase(part, id);
		else if (xa_is_value(entry))
			part->any_orphans = true;
	}
}

void ocm_part_members_clear(struct ocm_part *part)
{
	xa_destroy(&part->members);
	atomic_sub(part->nr_members, &nr_members);
	part->nr_members = 0;
}

static int part_members_add(struct ocm_part_user *user, struct ocm_part_msg *msg)
{
	struct ocm_part *part = user->part;
	unsigned int i;
	int err = 0;

	msg->value = 0;
	for (i = 0; !err && i < msg->count; i++) {
		bool known = xa_load(&part->members, msg->list[i]);

		msg->value += known;
		if (!user->active && !known)
			err = part_member_store(part, msg->list[i], part_orphan_entry());
		else if (user->active && (known || !(msg->state.flags & OCM_PART_EXISTING)))
			err = part_member_store(part, msg->list[i], user);
	}
	return err;
}

static void part_members_list(struct ocm_part *part, struct ocm_part_msg *msg)
{
	unsigned long id;
	void *entry;

	msg->count = 0;
	xa_for_each_start(&part->members, id, entry, msg->value) {
		msg->list[msg->count++] = id;
		if (msg->count == OCM_WIRE_LIST)
			break;
	}
}

int ocm_part_members_serve(struct ocm_part_user *user, struct ocm_part_msg *msg)
{
	struct ocm_part *part = user->part;
	unsigned int i;

	if (!user->active && part->freeze_owner != user)
		return -EAGAIN;

	switch (msg->op) {
	case OCM_PART_ENROL:
		if (part->state.last_member == U32_MAX)
			return -ENFILE;
		msg->value = part->state.last_member + 1;
		return part_member_store(part, msg->value, user);
	case OCM_PART_ADD:
		return part_members_add(user, msg);
	case OCM_PART_REMOVE:
		for (i = 0; i < msg->count; i++) {
			void *entry = xa_load(&part->members, msg->list[i]);

			if (entry == user || xa_is_value(entry))
				part_member_erase(part, msg->list[i]);
		}
		return 0;
	default:
		part_members_list(part, msg);
		return 0;
	}
}

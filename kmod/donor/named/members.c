// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every part lists all the members of its region. One that came with a move has no
 * user here yet, and lasts for a lease unless its node takes it over.
 */
#include <linux/mm.h>

#include "donor/named/part.h"

/* Of all parts together. A member whose id is far from the others' takes up to 3 KiB. */
#define MAX_MEMBERS	SZ_1M
#define RAM_PER_MEMBER	SZ_16K

static atomic_t nr_members;

static bool count_member(void)
{
	int limit = min_t(u64, PFN_PHYS(totalram_pages()) / RAM_PER_MEMBER, MAX_MEMBERS);

	if (atomic_inc_return(&nr_members) <= limit)
		return true;
	atomic_dec(&nr_members);
	return false;
}

/* In seconds, which fit a value entry. */
static void *expiry(void)
{
	return xa_mk_value(ktime_get_seconds() + DIV_ROUND_UP(ocm_lease(), HZ));
}

static void erase(struct ocm_part *part, unsigned long id)
{
	if (!xa_erase(&part->members, id))
		return;
	part->nr_members--;
	atomic_dec(&nr_members);
}

static int store(struct ocm_part *part, u32 id, void *entry)
{
	bool new = !xa_load(&part->members, id);
	int err;

	if (!id)
		return -EINVAL;
	if (new && (part->nr_members == OCM_MAX_MEMBERS || !count_member()))
		return -ENFILE;
	err = xa_err(xa_store(&part->members, id, entry, GFP_PART));
	if (err) {
		atomic_sub(new, &nr_members);
		return err;
	}
	part->nr_members += new;
	part->any_unclaimed |= xa_is_value(entry);
	part->state.last_member = max(part->state.last_member, id);
	return 0;
}

void ocm_part_members_remove(struct ocm_part *part, const struct ocm_part_user *user)
{
	unsigned long now = ktime_get_seconds(), id;
	void *entry;

	part->any_unclaimed = false;
	xa_for_each(&part->members, id, entry) {
		if (user ? entry == user : xa_is_value(entry) && xa_to_value(entry) < now)
			erase(part, id);
		else if (xa_is_value(entry))
			part->any_unclaimed = true;
	}
}

void ocm_part_members_clear(struct ocm_part *part)
{
	xa_destroy(&part->members);
	atomic_sub(part->nr_members, &nr_members);
	part->nr_members = 0;
}

static int add(struct ocm_part_user *user, struct ocm_part_msg *msg)
{
	struct ocm_part *part = user->part;
	unsigned int i;
	int err = 0;

	msg->value = 0;
	for (i = 0; !err && i < msg->count; i++) {
		bool known = xa_load(&part->members, msg->list[i]);

		msg->value += known;
		if (!user->active)
			err = known ? 0 : store(part, msg->list[i], expiry());
		else if (known || !(msg->state.flags & OCM_PART_EXISTING))
			err = store(part, msg->list[i], user);
	}
	return err;
}

static void list_from(struct ocm_part *part, struct ocm_part_msg *msg)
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
		return store(part, msg->value, user);
	case OCM_PART_ADD:
		return add(user, msg);
	case OCM_PART_REMOVE:
		for (i = 0; i < msg->count; i++) {
			void *entry = xa_load(&part->members, msg->list[i]);

			if (entry == user || xa_is_value(entry))
				erase(part, msg->list[i]);
		}
		return 0;
	default:
		list_from(part, msg);
		return 0;
	}
}

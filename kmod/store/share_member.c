// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every part lists every member, and forgets one only when it is closed or its keys
 * there are gone. So a member that no part lists can write nowhere.
 */
#include <linux/slab.h>

#include "share_internal.h"

/* The gate also closes for a moment when the node starts or stops writing. */
#define ALIVE_PATIENCE	(HZ / 2)

static int send_id(struct ocm_share *share, struct ocm_seat *seat, enum ocm_part_op op, u32 id)
{
	struct ocm_part_msg *msg = ocm_seat_request(share, seat, op, 0);

	msg->list[msg->count++] = id;
	return ocm_seat_call(share, seat);
}

/* The first part hands out the id, which counts once all have it: any may be first next. */
int ocm_members_enrol(struct ocm_share *share, struct ocm_member *member)
{
	struct ocm_seat *seat;
	int err = -EAGAIN;

	list_for_each_entry(seat, &share->seats, entry) {
		if (seat->place)
			continue;
		ocm_seat_request(share, seat, OCM_PART_ENROL, 0);
		err = ocm_seat_call(share, seat);
		member->id = err ? 0 : share->msg.value;
		break;
	}
	list_for_each_entry(seat, &share->seats, entry)
		if (!err && seat->place)
			err = send_id(share, seat, OCM_PART_ADD, member->id);
	return err;
}

int ocm_members_bury(struct ocm_share *share)
{
	struct ocm_member *member;
	struct ocm_seat *seat;
	int err = 0;

	for (;;) {
		spin_lock(&ocm_shares_lock);
		member = list_first_entry_or_null(&share->closed, struct ocm_member, entry);
		spin_unlock(&ocm_shares_lock);
		if (!member)
			return 0;
		if (READ_ONCE(share->abandoned))
			return -EAGAIN;

		list_for_each_entry(seat, &share->seats, entry)
			err = err ?: send_id(share, seat, OCM_PART_REMOVE, member->id);
		if (err)
			return err;
		spin_lock(&ocm_shares_lock);
		list_del(&member->entry);
		spin_unlock(&ocm_shares_lock);
		kfree(member);
	}
}

/* Lists in @msg the next members above *@after. They were added in the order of their ids. */
static void list_some(struct ocm_share *share, struct ocm_part_msg *msg, u32 *after)
{
	struct ocm_member *member;

	spin_lock(&ocm_shares_lock);
	list_for_each_entry(member, &share->members, entry) {
		if (member->id > *after && msg->count < OCM_WIRE_LIST) {
			msg->list[msg->count++] = member->id;
			*after = member->id;
		}
	}
	spin_unlock(&ocm_shares_lock);
}

/* Returns how many of them the part knew, or an error. */
static int add_all(struct ocm_share *share, struct ocm_seat *seat, u32 flags)
{
	struct ocm_part_msg *msg;
	int known = 0, err;
	u32 after = 0;

	for (;;) {
		msg = ocm_seat_request(share, seat, OCM_PART_ADD, flags);
		list_some(share, msg, &after);
		if (!msg->count)
			return known;
		err = ocm_seat_call(share, seat);
		if (err)
			return err;
		known += min_t(u64, msg->value, OCM_WIRE_LIST);
	}
}

int ocm_members_renew(struct ocm_share *share)
{
	struct ocm_seat *seat;
	int result = 0;

	list_for_each_entry(seat, &share->seats, entry)
		result = result ?: add_all(share, seat, OCM_PART_EXISTING);
	if (!result)
		return list_empty(&share->members) ? 0 : -ESTALE;

	list_for_each_entry(seat, &share->seats, entry)
		if (result >= 0)
			result = add_all(share, seat, 0);
	return min(result, 0);
}

static int listed(struct ocm_share *share, u32 id)
{
	struct ocm_part_msg *msg;
	struct ocm_seat *seat;
	int err;

	list_for_each_entry(seat, &share->seats, entry) {
		msg = ocm_seat_request(share, seat, OCM_PART_MEMBERS, 0);
		msg->value = id;
		err = ocm_seat_call(share, seat);
		if (err)
			return err;
		if (msg->count && msg->list[0] == id)
			return 1;
	}
	return 0;
}

static int try_alive(struct ocm_share *share, u32 id)
{
	int result = ocm_share_enter(share, false);

	if (result)
		return result;
	ocm_share_leave(share);

	if (mutex_lock_killable(&share->lock))
		return -EINTR;
	result = share->open ? listed(share, id) : -EAGAIN;
	mutex_unlock(&share->lock);
	return result;
}

int ocm_share_member_alive(struct ocm_share *share, u32 id)
{
	unsigned long deadline = jiffies + ALIVE_PATIENCE;
	int result;

	do
		result = try_alive(share, id);
	while (result == -EAGAIN && !(result = ocm_back_off(deadline)));
	return result == -ETIMEDOUT ? -EAGAIN : result;
}

u32 ocm_member_id(const struct ocm_member *member)
{
	return member->id;
}

struct ocm_share *ocm_member_share(const struct ocm_member *member)
{
	return member->share;
}

/* If an atomic was abandoned on the wire, the work waits it out before anyone is buried. */
void ocm_member_close(struct ocm_member *member)
{
	struct ocm_share *share = member->share;

	spin_lock(&ocm_shares_lock);
	share->nr_writers -= member->write;
	list_move_tail(&member->entry, &share->closed);
	spin_unlock(&ocm_shares_lock);
	ocm_share_kick(share);
	ocm_share_put(share);
}

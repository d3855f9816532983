// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every part lists every member, and removes one only once it is closed or its node's keys
 * there are revoked. So a member that no part lists can write nowhere.
 */
#include <linux/slab.h>

#include "named/internal.h"

/* Long enough for the brief quiesce when this node starts or stops writing. */
#define ALIVE_TIMEOUT	(HZ / 2)

static int member_send_id(struct ocm_named *named, struct ocm_attachment *att, enum ocm_part_op op,
			  u32 id)
{
	struct ocm_part_msg *msg = ocm_attachment_request(named, att, op, 0);

	msg->list[msg->count++] = id;
	return ocm_attachment_call(named, att);
}

/* Part 0 assigns the id. It is valid once all parts have it, as any may become part 0. */
int ocm_member_register(struct ocm_named *named, struct ocm_member *member)
{
	struct ocm_attachment *att;
	int err = -EAGAIN;

	list_for_each_entry(att, &named->attachments, entry) {
		if (att->place)
			continue;
		ocm_attachment_request(named, att, OCM_PART_ENROL, 0);
		err = ocm_attachment_call(named, att);
		member->id = err ? 0 : named->msg.value;
		break;
	}
	list_for_each_entry(att, &named->attachments, entry)
		if (!err && att->place)
			err = member_send_id(named, att, OCM_PART_ADD, member->id);
	return err;
}

int ocm_members_remove_closed(struct ocm_named *named)
{
	struct ocm_member *member;
	struct ocm_attachment *att;
	int err = 0;

	for (;;) {
		spin_lock(&ocm_named_list_lock);
		member = list_first_entry_or_null(&named->closed, struct ocm_member, entry);
		spin_unlock(&ocm_named_list_lock);
		if (!member)
			return 0;
		/* Do not remove a closed member while a killed task's write may still arrive. */
		if (READ_ONCE(named->stray_write))
			return -EAGAIN;

		list_for_each_entry(att, &named->attachments, entry)
			err = err ?: member_send_id(named, att, OCM_PART_REMOVE, member->id);
		if (err)
			return err;
		spin_lock(&ocm_named_list_lock);
		list_del(&member->entry);
		spin_unlock(&ocm_named_list_lock);
		kfree(member);
	}
}

/* Lists in @msg the next members above *@after. They were added in the order of their ids. */
static void members_fill_msg(struct ocm_named *named, struct ocm_part_msg *msg, u32 *after)
{
	struct ocm_member *member;

	spin_lock(&ocm_named_list_lock);
	list_for_each_entry(member, &named->members, entry) {
		if (member->id > *after && msg->count < OCM_WIRE_LIST) {
			msg->list[msg->count++] = member->id;
			*after = member->id;
		}
	}
	spin_unlock(&ocm_named_list_lock);
}

/* Sends all open members to one part. Returns how many it already listed, or an error. */
static int members_add_to_part(struct ocm_named *named, struct ocm_attachment *att, u32 flags)
{
	struct ocm_part_msg *msg;
	int known = 0, err;
	u32 after = 0;

	for (;;) {
		msg = ocm_attachment_request(named, att, OCM_PART_ADD, flags);
		members_fill_msg(named, msg, &after);
		if (!msg->count)
			return known;
		err = ocm_attachment_call(named, att);
		if (err)
			return err;
		known += min_t(u64, msg->value, OCM_WIRE_LIST);
	}
}

int ocm_members_renew(struct ocm_named *named)
{
	struct ocm_attachment *att;
	int result = 0;

	list_for_each_entry(att, &named->attachments, entry)
		result = result ?: members_add_to_part(named, att, OCM_PART_EXISTING);
	if (!result)
		return list_empty(&named->members) ? 0 : -ESTALE;

	list_for_each_entry(att, &named->attachments, entry)
		if (result >= 0)
			result = members_add_to_part(named, att, 0);
	return min(result, 0);
}

static int member_is_listed(struct ocm_named *named, u32 id)
{
	struct ocm_part_msg *msg;
	struct ocm_attachment *att;
	int err;

	list_for_each_entry(att, &named->attachments, entry) {
		msg = ocm_attachment_request(named, att, OCM_PART_MEMBERS, 0);
		msg->value = id;
		err = ocm_attachment_call(named, att);
		if (err)
			return err;
		if (msg->count && msg->list[0] == id)
			return 1;
	}
	return 0;
}

static int member_query_alive(struct ocm_named *named, u32 id)
{
	int result = ocm_named_io_begin(named, false);

	if (result)
		return result;
	ocm_named_io_end(named);

	if (mutex_lock_killable(&named->lock))
		return -EINTR;
	result = named->attached ? member_is_listed(named, id) : -EAGAIN;
	mutex_unlock(&named->lock);
	return result;
}

int ocm_named_member_alive(struct ocm_named *named, u32 id)
{
	int result = ocm_retry(member_query_alive(named, id), ALIVE_TIMEOUT);

	return result == -ETIMEDOUT ? -EAGAIN : result;
}

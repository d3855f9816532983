// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every part lists every member, and forgets one only when it is closed or its keys
 * there are gone. So a member that no part lists can write nowhere.
 */
#include <linux/slab.h>

#include "named/internal.h"

/* The gate also closes for a moment when the node starts or stops writing. */
#define ALIVE_PATIENCE	(HZ / 2)

static int send_id(struct ocm_named *named, struct ocm_attachment *att, enum ocm_part_op op, u32 id)
{
	struct ocm_part_msg *msg = ocm_attachment_request(named, att, op, 0);

	msg->list[msg->count++] = id;
	return ocm_attachment_call(named, att);
}

/* The first part hands out the id, which counts once all have it: any may be first next. */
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
			err = send_id(named, att, OCM_PART_ADD, member->id);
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
		if (READ_ONCE(named->stray_write))
			return -EAGAIN;

		list_for_each_entry(att, &named->attachments, entry)
			err = err ?: send_id(named, att, OCM_PART_REMOVE, member->id);
		if (err)
			return err;
		spin_lock(&ocm_named_list_lock);
		list_del(&member->entry);
		spin_unlock(&ocm_named_list_lock);
		kfree(member);
	}
}

/* Lists in @msg the next members above *@after. They were added in the order of their ids. */
static void list_some(struct ocm_named *named, struct ocm_part_msg *msg, u32 *after)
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

/* Returns how many of them the part knew, or an error. */
static int add_all(struct ocm_named *named, struct ocm_attachment *att, u32 flags)
{
	struct ocm_part_msg *msg;
	int known = 0, err;
	u32 after = 0;

	for (;;) {
		msg = ocm_attachment_request(named, att, OCM_PART_ADD, flags);
		list_some(named, msg, &after);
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
		result = result ?: add_all(named, att, OCM_PART_EXISTING);
	if (!result)
		return list_empty(&named->members) ? 0 : -ESTALE;

	list_for_each_entry(att, &named->attachments, entry)
		if (result >= 0)
			result = add_all(named, att, 0);
	return min(result, 0);
}

static int listed(struct ocm_named *named, u32 id)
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

static int try_alive(struct ocm_named *named, u32 id)
{
	int result = ocm_named_io_begin(named, false);

	if (result)
		return result;
	ocm_named_io_end(named);

	if (mutex_lock_killable(&named->lock))
		return -EINTR;
	result = named->attached ? listed(named, id) : -EAGAIN;
	mutex_unlock(&named->lock);
	return result;
}

int ocm_named_member_alive(struct ocm_named *named, u32 id)
{
	int result = ocm_retry(try_alive(named, id), ALIVE_PATIENCE);

	return result == -ETIMEDOUT ? -EAGAIN : result;
}

u32 ocm_member_id(const struct ocm_member *member)
{
	return member->id;
}

struct ocm_named *ocm_member_named(const struct ocm_member *member)
{
	return member->named;
}

/* If an atomic was abandoned on the wire, the work waits it out before anyone is buried. */
void ocm_member_close(struct ocm_member *member)
{
	struct ocm_named *named = member->named;

	spin_lock(&ocm_named_list_lock);
	named->nr_writers -= member->write;
	list_move_tail(&member->entry, &named->closed);
	spin_unlock(&ocm_named_list_lock);
	ocm_named_queue_work(named);
	ocm_named_put(named);
}

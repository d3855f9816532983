// SPDX-License-Identifier: GPL-2.0-only
/* Converts PART messages to and from the wire, for the borrower and for the donor. */
#include "cluster/config.h"
#include "cluster/link.h"
#include "cluster/named/part.h"
#include "cluster/session.h"

BLOCKING_NOTIFIER_HEAD(ocm_part_notifier);

static const int part_errors[OCM_PART_STATUSES] = {
	[OCM_PART_UNKNOWN] = -ENOENT,
	[OCM_PART_AGAIN] = -EAGAIN,
	[OCM_PART_TAKEN] = -EEXIST,
	[OCM_PART_DENIED] = -EACCES,
	[OCM_PART_HAS_WRITER] = -EBUSY,
	[OCM_PART_TOO_MANY] = -ENFILE,
	[OCM_PART_NO_MEMORY] = -ENOMEM,
	[OCM_PART_INVALID] = -EINVAL,
};

int ocm_part_errno(enum ocm_part_status status)
{
	return part_errors[status];
}

enum ocm_part_status ocm_part_status_of(int err)
{
	unsigned int status;

	for (status = 0; status < OCM_PART_STATUSES; status++)
		if (part_errors[status] == err)
			return status;
	return OCM_PART_NO_MEMORY;
}

bool ocm_label_permits(const struct ocm_label *label, u32 uid, u32 gid, u32 flags)
{
	unsigned int wanted = flags & OCM_PART_WRITE ? 06 : 04;
	unsigned int shift = uid == label->uid ? 6 : gid == label->gid ? 3 : 0;

	return (flags & OCM_PART_OVERRIDE) || (label->mode >> shift & wanted) == wanted;
}

void ocm_label_encode(struct ocm_wire_label *out, const struct ocm_label *label)
{
	struct in6_addr creator = ocm_addr_ip(&label->creator);

	out->size = cpu_to_le64(label->size);
	memcpy(out->creator, &creator, sizeof(out->creator));
	out->uid = cpu_to_le32(label->uid);
	out->gid = cpu_to_le32(label->gid);
	out->port = cpu_to_le16(ocm_addr_port(&label->creator));
	out->mode = cpu_to_le16(label->mode);
	out->copies = cpu_to_le16(label->copies);
	out->flags = cpu_to_le16((label->persistent ? OCM_WIRE_PERSISTENT : 0) |
				 (label->drafted ? OCM_WIRE_DRAFTED : 0));
	strscpy(out->name, label->name, sizeof(out->name));
	strscpy(out->job, label->job, sizeof(out->job));
}

void ocm_label_decode(struct ocm_label *label, const struct ocm_wire_label *in)
{
	struct in6_addr creator;

	memcpy(&creator, in->creator, sizeof(creator));
	ocm_addr_set(&label->creator, &creator, le16_to_cpu(in->port));
	label->size = le64_to_cpu(in->size);
	label->uid = le32_to_cpu(in->uid);
	label->gid = le32_to_cpu(in->gid);
	label->mode = le16_to_cpu(in->mode);
	label->copies = le16_to_cpu(in->copies);
	label->persistent = le16_to_cpu(in->flags) & OCM_WIRE_PERSISTENT;
	label->drafted = le16_to_cpu(in->flags) & OCM_WIRE_DRAFTED;
	strscpy_pad(label->name, in->name, sizeof(label->name));
	strscpy_pad(label->job, in->job, sizeof(label->job));
}

static void part_msg_encode(struct ocm_wire_part *out, const struct ocm_part_msg *msg, int err)
{
	unsigned int i;

	memset(out, 0, sizeof(*out));
	out->op = cpu_to_le16(msg->op);
	out->status = cpu_to_le16(ocm_part_status_of(err));
	out->flags = cpu_to_le32(msg->state.flags);
	export_uuid(out->uuid, &msg->uuid);
	out->handle = cpu_to_le64(msg->handle);
	out->value = cpu_to_le64(msg->value);
	out->extra = cpu_to_le64(msg->extra);
	out->index = cpu_to_le32(msg->index);
	out->offset = cpu_to_le32(msg->offset);
	out->uid = cpu_to_le32(msg->uid);
	out->gid = cpu_to_le32(msg->gid);
	out->epoch = cpu_to_le64(msg->state.epoch);
	out->floor = cpu_to_le64(msg->state.committed);
	out->nr_parts = cpu_to_le32(msg->state.nr_parts);
	out->place = cpu_to_le32(msg->state.place);
	out->nr_lost = cpu_to_le32(msg->state.nr_lost);
	out->nr_held = cpu_to_le32(msg->state.nr_held);
	out->nr_users = cpu_to_le32(msg->state.nr_users);
	out->nr_active = cpu_to_le32(msg->state.nr_active);
	out->last_member = cpu_to_le32(msg->state.last_member);
	out->count = cpu_to_le32(msg->count);
	if (ocm_part_has_label(msg->op))
		ocm_label_encode(&out->label, &msg->label);
	for (i = 0; i < msg->count; i++)
		out->list[i] = cpu_to_le32(msg->list[i]);
}

/* @in has passed ocm_wire_check(). Returns its status as an errno. */
static int part_msg_decode(struct ocm_part_msg *msg, const struct ocm_wire_part *in)
{
	unsigned int i;

	memset(msg, 0, sizeof(*msg));
	msg->op = le16_to_cpu(in->op);
	import_uuid(&msg->uuid, in->uuid);
	msg->handle = le64_to_cpu(in->handle);
	msg->value = le64_to_cpu(in->value);
	msg->extra = le64_to_cpu(in->extra);
	msg->index = le32_to_cpu(in->index);
	msg->offset = le32_to_cpu(in->offset);
	msg->uid = le32_to_cpu(in->uid);
	msg->gid = le32_to_cpu(in->gid);
	msg->state.flags = le32_to_cpu(in->flags);
	msg->state.epoch = le64_to_cpu(in->epoch);
	msg->state.committed = le64_to_cpu(in->floor);
	msg->state.nr_parts = le32_to_cpu(in->nr_parts);
	msg->state.place = le32_to_cpu(in->place);
	msg->state.nr_lost = le32_to_cpu(in->nr_lost);
	msg->state.nr_held = le32_to_cpu(in->nr_held);
	msg->state.nr_users = le32_to_cpu(in->nr_users);
	msg->state.nr_active = le32_to_cpu(in->nr_active);
	msg->state.last_member = le32_to_cpu(in->last_member);
	msg->count = le32_to_cpu(in->count);
	if (ocm_part_has_label(msg->op))
		ocm_label_decode(&msg->label, &in->label);
	for (i = 0; i < msg->count; i++)
		msg->list[i] = le32_to_cpu(in->list[i]);
	return ocm_part_errno(le16_to_cpu(in->status));
}

int ocm_part_call(struct ocm_node *node, struct ocm_part_msg *msg)
{
	struct ocm_wire_msg wire;
	struct ocm_link *link;
	int type, err;

	link = ocm_node_use_link(node);
	if (!link)
		return -ENOTCONN;
	/*
	 * A lost handle is never freed at the donor, so it must not start a use there. Look only
	 * now: loans expire before the link that found them gone can be used.
	 */
	if (msg->handle && msg->handle <= READ_ONCE(node->last_expired_id)) {
		ocm_link_put(link);
		return -ENOTCONN;
	}

	ocm_wire_init(&wire, OCM_WIRE_PART, 0);
	part_msg_encode(&wire.part, msg, 0);
	type = READ_ONCE(link->error) ? 0 : ocm_link_call(link, &wire, ocm_request_timeout());
	if (!type) {
		err = -ENOTCONN;
	} else if (type == OCM_WIRE_PART_ANSWER && le16_to_cpu(wire.part.op) == msg->op) {
		err = part_msg_decode(msg, &wire.part);
	} else {
		if (type > 0)
			ocm_link_fail(link, -EPROTO);
		err = type == -EINTR ? type : -ECONNRESET;
	}
	ocm_link_put(link);
	return err;
}

void ocm_part_serve(struct ocm_account *account, struct ocm_wire_msg *wire)
{
	__le64 tag = wire->header.tag;
	struct ocm_part_msg msg;
	int err;

	part_msg_decode(&msg, &wire->part);
	err = ocm_donor->part(account, &msg);
	part_msg_encode(&wire->part, &msg, err);
	ocm_wire_init(wire, OCM_WIRE_PART_ANSWER, 0);
	wire->header.tag = tag;
}

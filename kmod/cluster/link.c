// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "cluster/config.h"
#include "cluster/link.h"
#include "cluster/node.h"

static_assert(OCM_WIRE_MSG_SIZE == OCM_CTRL_QP_MSG_SIZE);
static_assert(OCM_WIRE_REQUESTS + 1 < OCM_CTRL_QP_RECEIVES);

struct ocm_rpc {
	struct ocm_wire_msg *msg;
	int answer;			/* its type, once it has come */
};

void ocm_link_fail(struct ocm_link *link, int error)
{
	struct ocm_lane *lane;

	if (cmpxchg(&link->error, 0, error))
		return;
	ocm_conn_fail(&link->control.conn, error);
	ocm_for_each_lane(lane, link)
		ocm_conn_fail(&lane->conn, error);
	wake_up_all(&link->wait);
	ocm_node_kick(link->node);
}

static void conn_failed(void *owner, int error)
{
	ocm_link_fail(owner, error);
}

/* Hands @msg to whoever asked for it. Returns false if nobody did. */
static bool deliver(struct ocm_link *link, const struct ocm_wire_msg *msg, int type)
{
	u64 tag = le64_to_cpu(msg->header.tag);
	unsigned int i;

	lockdep_assert_held(&link->lock);

	if (tag == link->heartbeat_tag && type == OCM_WIRE_REPLY) {
		link->heartbeat_tag = 0;
		WRITE_ONCE(link->node->rtt_ns, ktime_get_ns() - link->heartbeat_ns);
		return true;
	}
	for (i = 0; i < OCM_WIRE_REQUESTS; i++) {
		struct ocm_rpc *call = link->slot[i].call;

		if (link->slot[i].tag != tag)
			continue;
		if (call) {
			memcpy(call->msg, msg, le16_to_cpu(msg->header.length));
			WRITE_ONCE(call->answer, type);
		}
		link->slot[i].tag = 0;
		link->slot[i].call = NULL;
		return true;
	}
	return false;
}

static void received(void *owner, const void *data, unsigned int size)
{
	const struct ocm_wire_msg *msg = data;
	int type = ocm_wire_check(msg, size);
	struct ocm_link *link = owner;
	bool expected = false;

	if (type > 0 && msg->header.tag) {
		/* First, so that a caller sees the offer that its request led to. */
		if (type == OCM_WIRE_REPLY && READ_ONCE(link->authenticated))
			ocm_node_heard(link->node, &msg->reply.offer);
		spin_lock(&link->lock);
		expected = deliver(link, msg, type);
		spin_unlock(&link->lock);
	}
	if (expected)
		wake_up_all(&link->wait);
	else
		ocm_link_fail(link, -EPROTO);
}

static bool take_slot(struct ocm_link *link, struct ocm_rpc *call, int *slot)
{
	unsigned int i;

	spin_lock(&link->lock);
	for (i = 0; i < OCM_WIRE_REQUESTS && *slot < 0; i++) {
		if (link->slot[i].tag)
			continue;
		link->slot[i].tag = ++link->last_tag;
		link->slot[i].call = call;
		call->msg->header.tag = cpu_to_le64(link->last_tag);
		*slot = i;
	}
	spin_unlock(&link->lock);
	return *slot >= 0;
}

static int send(struct ocm_link *link, const struct ocm_wire_msg *msg)
{
	return ocm_ctrl_qp_send(&link->control, msg, le16_to_cpu(msg->header.length));
}

int ocm_link_try(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout)
{
	struct ocm_rpc call = { .msg = msg };
	int slot = -1;
	long left;

	left = wait_event_killable_timeout(link->wait, READ_ONCE(link->error) ||
					   take_slot(link, &call, &slot), timeout);
	if (slot >= 0) {
		if (!send(link, msg))
			left = wait_event_killable_timeout(link->wait, READ_ONCE(link->error) ||
							   READ_ONCE(call.answer), timeout);
		spin_lock(&link->lock);
		if (!call.answer)
			link->slot[slot].call = NULL;
		spin_unlock(&link->lock);
	}

	if (call.answer)
		return call.answer;
	if (left < 0)
		return -EINTR;
	return left ? -ENOTCONN : -ETIMEDOUT;
}

int ocm_link_call(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout)
{
	int type = ocm_link_try(link, msg, timeout);

	if (type != -ETIMEDOUT)
		return type;
	ocm_link_fail(link, -ETIMEDOUT);
	return -ENOTCONN;
}

int ocm_link_request(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout)
{
	int type = ocm_link_call(link, msg, timeout);

	if (type < 0)
		return type;
	if (type == OCM_WIRE_REPLY) {
		switch (le32_to_cpu(msg->reply.status)) {
		case OCM_WIRE_OK:
			return 0;
		case OCM_WIRE_NO_MEMORY:
			return -ENOMEM;
		case OCM_WIRE_OVER_CAP:
			return -EDQUOT;
		case OCM_WIRE_NO_EXTENT:
			return -ENOENT;
		}
	}
	ocm_link_fail(link, -EPROTO);
	return -ENOTCONN;
}

void ocm_link_heartbeat(struct ocm_link *link, struct ocm_wire_msg *ping)
{
	bool due;

	spin_lock(&link->lock);
	due = !link->heartbeat_tag;
	if (due) {
		link->heartbeat_tag = ++link->last_tag;
		link->heartbeat_ns = ktime_get_ns();
		ping->header.tag = cpu_to_le64(link->last_tag);
	}
	spin_unlock(&link->lock);
	if (due)
		send(link, ping);
}

int ocm_link_check(struct ocm_link *link)
{
	struct ocm_lane *lane;

	ocm_for_each_lane(lane, link)
		if (ocm_lane_stalled(lane, ocm_suspicion()))
			ocm_link_fail(link, -ETIMEDOUT);
	if (!ocm_auth_valid(link->handshake.key_id))
		ocm_link_fail(link, -EKEYEXPIRED);
	return READ_ONCE(link->error);
}

void ocm_link_count(struct ocm_link *link, u64 *read, u64 *written)
{
	struct ocm_lane *lane;

	ocm_for_each_lane(lane, link) {
		*read += READ_ONCE(lane->read);
		*written += READ_ONCE(lane->written);
	}
}

static void link_unused(struct percpu_ref *users)
{
	complete(&container_of(users, struct ocm_link, users)->unused);
}

struct ocm_link *ocm_link_create(struct ocm_node *node)
{
	unsigned int count = min_t(unsigned int, OCM_WIRE_LANES - 1 + num_online_cpus(),
				   OCM_WIRE_MAX_LANES);
	/* Whoever holds the per-CPU allocator's mutex may be waiting for I/O to those loans. */
	gfp_t gfp = ocm_node_holds_loans(node) ? GFP_ATOMIC | __GFP_NOWARN : GFP_KERNEL;
	struct ocm_link *link;
	struct ocm_lane *lane;

	link = kzalloc_node(struct_size(link, lane, count), GFP_KERNEL, READ_ONCE(ocm_card_node));
	if (!link)
		return NULL;
	if (percpu_ref_init(&link->users, link_unused, 0, gfp)) {
		kfree(link);
		return NULL;
	}
	link->node = node;
	link->nr_lanes = count;
	ocm_ctrl_qp_init(&link->control, received, conn_failed, link);
	ocm_for_each_lane(lane, link)
		ocm_lane_init(lane, conn_failed, link);
	ocm_patcher_init(link);
	init_completion(&link->unused);
	init_waitqueue_head(&link->wait);
	spin_lock_init(&link->lock);
	return link;
}

void ocm_link_stop(struct ocm_link *link)
{
	struct ocm_lane *lane;

	/* Callers wake up at the failure, and submitters never wait. */
	ocm_link_fail(link, -ESHUTDOWN);
	percpu_ref_kill(&link->users);
	wait_for_completion(&link->unused);

	ocm_for_each_lane(lane, link)
		ocm_lane_stop(lane);
	ocm_patcher_stop(link);
	ocm_ctrl_qp_stop(&link->control);
}

void ocm_link_destroy(struct ocm_link *link)
{
	struct ocm_lane *lane;

	ocm_for_each_lane(lane, link)
		ocm_conn_destroy(&lane->conn);
	ocm_ctrl_qp_destroy(&link->control);
	percpu_ref_exit(&link->users);
	kfree(link);
}

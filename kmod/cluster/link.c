// SPDX-License-Identifier: GPL-2.0-only
/* Requests on a link. Each takes a slot and a new tag, and its answer repeats the tag. */
#include <linux/slab.h>

#include "cluster/config.h"
#include "cluster/link.h"

static_assert(OCM_WIRE_MSG_SIZE == OCM_CTRL_QP_MSG_SIZE);
static_assert(OCM_WIRE_REQUESTS + 1 < OCM_CTRL_QP_RECEIVES);
static_assert(OCM_MAX_DEMAND_LANES + 2 <= OCM_WIRE_MAX_LANES);
static_assert(OCM_MAX_DEMAND_LANES + 2 * OCM_MAX_BULK_LANES <= OCM_WIRE_MAX_LATE_LANES);

struct ocm_rpc {
	struct ocm_wire_msg *msg;
	int answer;			/* the answer's type, or 0 until it arrives */
};

struct ocm_link *ocm_node_link_locked(struct ocm_node *node)
{
	lockdep_assert_held(&node->lock);

	if (node->state != OCM_NODE_UP)
		return NULL;
	percpu_ref_get(&node->link->users);
	return node->link;
}

struct ocm_link *ocm_node_link(struct ocm_node *node)
{
	struct ocm_link *link;

	rcu_read_lock();
	link = rcu_dereference(node->live);
	if (link && !percpu_ref_tryget_live_rcu(&link->users))
		link = NULL;
	rcu_read_unlock();
	return link;
}

/* Also keeps the link from being closed as idle. */
struct ocm_link *ocm_node_use_link(struct ocm_node *node)
{
	struct ocm_link *link;

	spin_lock_bh(&node->lock);
	node->last_used = jiffies;
	link = ocm_node_link_locked(node);
	spin_unlock_bh(&node->lock);
	return link;
}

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

/* Hands @msg to the request that has its tag. Returns false if there is none. */
static bool link_deliver(struct ocm_link *link, const struct ocm_wire_msg *msg, int type)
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
		struct ocm_rpc *rpc = link->slot[i].rpc;

		if (link->slot[i].tag != tag)
			continue;
		if (rpc) {
			memcpy(rpc->msg, msg, le16_to_cpu(msg->header.length));
			WRITE_ONCE(rpc->answer, type);
		}
		link->slot[i].tag = 0;
		link->slot[i].rpc = NULL;
		return true;
	}
	return false;
}

static void link_received(void *owner, const void *data, unsigned int size)
{
	const struct ocm_wire_msg *msg = data;
	int type = ocm_wire_check(msg, size);
	struct ocm_link *link = owner;
	bool expected = false;

	if (type > 0 && msg->header.tag) {
		/* Before delivery, so that the caller sees the offer that its request led to. */
		if (type == OCM_WIRE_REPLY && READ_ONCE(link->authenticated))
			ocm_node_update_offer(link->node, &msg->reply.offer);
		spin_lock(&link->lock);
		expected = link_deliver(link, msg, type);
		spin_unlock(&link->lock);
	}
	if (expected)
		wake_up_all(&link->wait);
	else
		ocm_link_fail(link, -EPROTO);
}

static bool link_take_slot(struct ocm_link *link, struct ocm_rpc *rpc, int *slot)
{
	unsigned int i;

	spin_lock(&link->lock);
	for (i = 0; i < OCM_WIRE_REQUESTS && *slot < 0; i++) {
		if (link->slot[i].tag)
			continue;
		link->slot[i].tag = ++link->last_tag;
		link->slot[i].rpc = rpc;
		rpc->msg->header.tag = cpu_to_le64(link->last_tag);
		*slot = i;
	}
	spin_unlock(&link->lock);
	return *slot >= 0;
}

static int link_send(struct ocm_link *link, const struct ocm_wire_msg *msg)
{
	return ocm_ctrl_qp_send(&link->control, msg, le16_to_cpu(msg->header.length));
}

int ocm_link_try(struct ocm_link *link, struct ocm_wire_msg *msg, unsigned long timeout)
{
	struct ocm_rpc rpc = { .msg = msg };
	int slot = -1;
	long left;

	left = wait_event_killable_timeout(link->wait, READ_ONCE(link->error) ||
					   link_take_slot(link, &rpc, &slot), timeout);
	if (slot >= 0) {
		if (!link_send(link, msg))
			left = wait_event_killable_timeout(link->wait, READ_ONCE(link->error) ||
							   READ_ONCE(rpc.answer), timeout);
		spin_lock(&link->lock);
		if (!rpc.answer)
			link->slot[slot].rpc = NULL;
		spin_unlock(&link->lock);
	}

	if (rpc.answer)
		return rpc.answer;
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

static bool link_lanes_are_open(const struct ocm_link *link)
{
	/* Pairs with link_connect_lanes(). */
	return smp_load_acquire(&link->lanes_open);
}

/* A worker connects, since that cannot be interrupted and should not be charged to the caller. */
int ocm_link_open_lanes(struct ocm_link *link)
{
	long left;

	if (likely(link_lanes_are_open(link)))
		return 0;
	queue_work(ocm_cluster_wq, &link->lanes_work);
	left = wait_event_killable_timeout(link->wait, link_lanes_are_open(link) ||
					   READ_ONCE(link->error), ocm_request_timeout());
	if (left < 0)
		return -EINTR;
	if (!left)
		ocm_link_fail(link, -ETIMEDOUT);
	return READ_ONCE(link->error) ? -ENOTCONN : 0;
}

void ocm_link_heartbeat(struct ocm_link *link)
{
	struct ocm_wire_msg ping;
	bool due;

	ocm_node_make_ping(link->node, &ping);
	spin_lock(&link->lock);
	due = !link->heartbeat_tag;
	if (due) {
		link->heartbeat_tag = ++link->last_tag;
		link->heartbeat_ns = ktime_get_ns();
		ping.header.tag = cpu_to_le64(link->last_tag);
	}
	spin_unlock(&link->lock);
	if (due)
		link_send(link, &ping);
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

static void link_conn_failed(void *owner, int error)
{
	ocm_link_fail(owner, error);
}

static void link_unused(struct percpu_ref *users)
{
	complete(&container_of(users, struct ocm_link, users)->unused);
}

struct ocm_link *ocm_link_create(struct ocm_node *node)
{
	unsigned int demand = min_t(unsigned int, num_online_cpus(), OCM_MAX_DEMAND_LANES);
	unsigned int bulk = min_t(unsigned int, demand, OCM_MAX_BULK_LANES);
	unsigned int count = demand + 2 * bulk;
	/* The holder of the per-CPU allocator's mutex may be waiting for I/O to @node's loans. */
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
	link->group[OCM_LANE_DEMAND] = (struct ocm_lane_group){ link->lane, demand };
	link->group[OCM_LANE_READ] = (struct ocm_lane_group){ link->lane + demand, bulk };
	link->group[OCM_LANE_WRITE] = (struct ocm_lane_group){ link->lane + demand + bulk, bulk };
	INIT_WORK(&link->lanes_work, ocm_link_lanes_work);
	ocm_ctrl_qp_init(&link->control, link_received, link_conn_failed, link);
	ocm_for_each_lane(lane, link)
		ocm_lane_init(lane, link_conn_failed, link);
	ocm_patch_queue_init(link);
	init_completion(&link->unused);
	init_waitqueue_head(&link->wait);
	spin_lock_init(&link->lock);
	return link;
}

void ocm_link_stop(struct ocm_link *link)
{
	struct ocm_lane *lane;

	/* The failure wakes requests, and submitters never wait, so all references go soon. */
	ocm_link_fail(link, -ESHUTDOWN);
	percpu_ref_kill(&link->users);
	wait_for_completion(&link->unused);
	cancel_work_sync(&link->lanes_work);

	ocm_for_each_lane(lane, link)
		ocm_lane_stop(lane);
	ocm_patch_queue_stop(link);
	ocm_ctrl_qp_stop(&link->control);
}

void ocm_link_destroy(struct ocm_link *link)
{
	struct ocm_lane *lane;

	ocm_for_each_lane(lane, link)
		ocm_lane_destroy(lane);
	ocm_ctrl_qp_destroy(&link->control);
	percpu_ref_exit(&link->users);
	kfree(link);
}

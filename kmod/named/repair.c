// SPDX-License-Identifier: GPL-2.0-only
/*
 * A named region may be open nowhere, so each donor maintains its own parts. It recovers
 * regions, moves away extents when it must drain, and copies those that lack replicas. It
 * does so as any borrower would, over a link to itself.
 */
#include <linux/delay.h>

#include "cluster/discover.h"
#include "cluster/node_list.h"
#include "named/catalog.h"
#include "named/internal.h"
#include "named/reconfig.h"
#include "store/pool.h"

#define RETRY_SOON	(HZ / 4)
#define RETRY_LATER	(2 * HZ)
/* Less than a link's idle time, so that heartbeats notice the death of another holder. */
#define ROUND_INTERVAL		(20 * HZ)
/* Between two reconfigurations, so that the region's users can do some I/O. */
#define MOVE_PAUSE_MS	400

static bool has_parts;
static bool stopping;

static void part_repair_work(struct work_struct *work);
static DECLARE_DELAYED_WORK(repair_work, part_repair_work);

struct move {
	struct ocm_query *query;
	struct ocm_peer *self;
	u64 excess;			/* bytes that are still to leave */
	struct ocm_pool pool;
	bool begun;
	unsigned long began;
};

static struct ocm_loan *move_borrow_target(struct move *move, u32 index)
{
	struct ocm_neighbour avoid[OCM_MAX_COPIES + 1];
	struct ocm_query *query = move->query;
	unsigned int count = 0;
	struct ocm_peer *peer;
	struct ocm_loan *loan;

	ocm_for_each_peer(peer, query) {
		if (!peer->map || !test_bit(index, peer->map) || count == ARRAY_SIZE(avoid))
			continue;
		avoid[count].node = peer->node;
		/* The replica that replaces ours may be in our domain. */
		avoid[count++].domain = peer == move->self && move->excess ?
					0 : READ_ONCE(peer->node->domain);
	}
	loan = ocm_pool_borrow(&move->pool, ocm_geometry_extent_length(&query->geo, index),
			       avoid, count);
	/* A search takes seconds, and from now on users may be waiting. */
	move->pool.flags |= OCM_POOL_NO_SEARCH;
	return loan;
}

static int move_copy_extent(struct move *move, u32 index, struct ocm_loan *target)
{
	struct ocm_loan *source;
	int err;

	source = ocm_loan_view(move->self->freeze_handle, index, target->length, false);
	if (!source)
		return -ENOMEM;
	err = ocm_copy_loan(&stopping, source, target);
	ocm_loan_put(source);
	return ocm_part_retriable(err);
}

static int move_extent(struct move *move, u32 index, struct ocm_loan *target)
{
	int err = 0;

	if (!move->begun) {
		err = ocm_reconfig_begin(move->query);
		move->begun = true;
		move->began = jiffies;
	}
	err = err ?: move_copy_extent(move, index, target) ?:
	      ocm_catalog_hand_over(&move->query->uuid, target->node) ?:
	      ocm_reconfig_adopt(move->query, target, index);
	if (err || !move->excess)
		return err;
	move->excess -= min_t(u64, move->excess, target->length);
	return ocm_reconfig_drop(move->query, move->self, index);
}

/* One reconfiguration, short enough that waiting I/O does not time out. -ENOSPC: no room. */
static int move_some_extents(struct move *move)
{
	struct ocm_query *query = move->query;
	bool opened = false;
	struct ocm_loan *target;
	unsigned int index;
	int err = 0;

	for_each_set_bit(index, move->self->map, query->geo.nr_extents) {
		if (!move->excess && query->copies[index] >= query->label.copies)
			continue;
		if (!opened)
			err = ocm_pool_open(&move->pool, OCM_POOL_NO_SELF, &stopping);
		opened = true;
		if (err)
			break;
		target = move_borrow_target(move, index);
		if (IS_ERR(target))
			continue;
		err = move_extent(move, index, target);
		ocm_loan_put(target);
		if (err || time_after(jiffies, move->began + ocm_suspicion() / 2))
			break;
	}
	if (opened)
		ocm_pool_close(&move->pool);

	if (err || !move->begun)
		return err ?: opened ? -ENOSPC : 0;
	return ocm_reconfig_commit(query) ?: -EAGAIN;
}

static int witness_forget(struct ocm_query *query, struct ocm_peer *self)
{
	ocm_peer_request(query, self, OCM_PART_FORGET, 0);
	return ocm_part_retriable(ocm_part_call(self->node, &query->msg));
}

/* Returns 0 if all is well, -EAGAIN after progress or to retry soon, or the obstacle. */
static int part_repair_step(struct move *move)
{
	struct ocm_query *query = move->query;
	struct ocm_peer *self = move->self;

	if (!self || self->answer != OCM_PEER_HAS_PART)
		return 0;
	if (query->state.flags & OCM_PART_FROZEN || ocm_query_clean_up(query))
		return -EAGAIN;

	/* Keep a witness while a node that missed an epoch or an unlinking may return. */
	if (!self->state.nr_held) {
		if (self->state.nr_users || query->nr_silent ||
		    (query->state.nr_parts && !query->stable) ||
		    !ocm_query_absent_for(query, OCM_PEER_NO_PART, ocm_lease()))
			return 0;
		return witness_forget(query, self);
	}

	if (!query->stable)
		return ocm_reconfig_recover(query, false) ?: -EAGAIN;
	if (!move->excess && query->label.copies == 1)
		return 0;
	return ocm_query_map(query) ?: move_some_extents(move);
}

static int part_repair(struct ocm_node *node, const struct ocm_part_msg *part)
{
	struct move move = { .excess = part->extra };
	bool witness = !part->state.nr_held, used;
	int err;

	if (part->state.flags & OCM_PART_NEW ||
	    (witness && !(part->state.flags & OCM_PART_WITNESS)))
		return 0;
	move.query = ocm_query_region(&part->uuid, witness);
	if (IS_ERR(move.query))
		return PTR_ERR(move.query);
	move.self = ocm_query_peer(move.query, node);
	used = move.query->state.nr_users;

	err = part_repair_step(&move);
	ocm_query_free(move.query);
	if (move.begun && used)
		msleep(MOVE_PAUSE_MS);
	return err;
}

static int part_repair_next(struct ocm_node *self, struct ocm_part_msg *msg, u64 cursor, u32 flags)
{
	ocm_part_msg_init(msg, OCM_PART_NEXT, &uuid_null);
	msg->value = cursor;
	msg->state.flags = flags;
	return ocm_part_call(self, msg);
}

static unsigned long part_repair_delay(int error)
{
	if (error == -EAGAIN)
		return RETRY_SOON;
	return error && error != -EIO ? RETRY_LATER : ROUND_INTERVAL;
}

/* Returns the time until the next round, or 0 if there are no parts. */
static unsigned long part_repair_all(struct ocm_node *self)
{
	bool blocked = false, moving = false;
	struct ocm_part_msg msg;
	unsigned long delay = 0;
	u64 cursor = 0;
	int err;

	if (ocm_discover_node(self))
		return RETRY_LATER;
	while (!(err = part_repair_next(self, &msg, cursor, 0)) && !READ_ONCE(stopping)) {
		cursor = msg.value;
		err = part_repair(self, &msg);
		moving |= err == -EAGAIN;
		blocked |= err && err != -EAGAIN && msg.extra;
		delay = min_not_zero(delay, part_repair_delay(err));
	}
	part_repair_next(self, &msg, U64_MAX,
			 OCM_PART_KEEPER | (blocked && !moving ? OCM_PART_STUCK : 0));
	return err == -ENOENT ? delay : RETRY_LATER;
}

static void part_repair_work(struct work_struct *work)
{
	struct ocm_node *self = ocm_node_list_find(&ocm_self);
	unsigned long delay = 0;

	if (self) {
		WRITE_ONCE(has_parts, true);
		delay = part_repair_all(self);
		ocm_node_put(self);
	}
	WRITE_ONCE(has_parts, delay);
	if (delay)
		queue_delayed_work(ocm_named_wq, &repair_work, delay);
}

void ocm_named_repair_node_changed(void)
{
	if (READ_ONCE(has_parts))
		mod_delayed_work(ocm_named_wq, &repair_work, 0);
}

static int part_repair_notify(struct notifier_block *block, unsigned long event, void *unused)
{
	mod_delayed_work(ocm_named_wq, &repair_work, 0);
	return NOTIFY_DONE;
}

static struct notifier_block part_listener = { .notifier_call = part_repair_notify };

void ocm_named_repair_init(void)
{
	blocking_notifier_chain_register(&ocm_part_notifier, &part_listener);
}

void ocm_named_repair_exit(void)
{
	blocking_notifier_chain_unregister(&ocm_part_notifier, &part_listener);
	WRITE_ONCE(stopping, true);
	cancel_delayed_work_sync(&repair_work);
}

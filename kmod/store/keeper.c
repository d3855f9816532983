// SPDX-License-Identifier: GPL-2.0-only
/*
 * A named region may be open nowhere, so its donors look after it. Each moves away what
 * it should give back, and makes more copies of what it holds and others have lost.
 * It does so as any borrower would, over a link to itself.
 */
#include <linux/delay.h>

#include "change.h"
#include "cluster/discover.h"
#include "cluster/roster.h"
#include "pool.h"
#include "share_internal.h"

#define RETRY_SOON	(HZ / 4)
#define RETRY_LATER	(2 * HZ)
/* Less than a link's idle time, so that heartbeats notice the death of another holder. */
#define ROUND		(20 * HZ)
/* Between two changes, for the region's users to get on. */
#define BREATHER_MS	400

static bool has_parts;
static bool stopping;

static void keeper(struct work_struct *work);
static DECLARE_DELAYED_WORK(keeper_work, keeper);

struct move {
	struct ocm_census *census;
	struct ocm_site *self;
	u64 excess;			/* bytes that are still to leave */
	struct ocm_pool pool;
	bool begun;
	unsigned long began;
};

static struct ocm_loan *find_room(struct move *move, u32 index)
{
	struct ocm_neighbour avoid[OCM_COPY_SLOTS];
	struct ocm_census *census = move->census;
	unsigned int count = 0;
	struct ocm_site *site;
	struct ocm_loan *loan;

	ocm_for_each_site(site, census) {
		if (!site->map || !test_bit(index, site->map) || count == ARRAY_SIZE(avoid))
			continue;
		avoid[count].node = site->node;
		/* The copy that replaces ours may be in our domain. */
		avoid[count++].domain = site == move->self && move->excess ?
					0 : READ_ONCE(site->node->domain);
	}
	loan = ocm_pool_borrow(&move->pool, ocm_geometry_extent_length(&census->geo, index),
			       avoid, count);
	/* A search takes seconds, and from now on users may be waiting. */
	move->pool.flags |= OCM_POOL_NO_SEARCH;
	return loan;
}

static int fill(struct move *move, u32 index, struct ocm_loan *target)
{
	struct ocm_extent *extent = ocm_extent_create(target->length, GFP_KERNEL);
	struct ocm_loan *source;
	int err;

	source = extent ? ocm_loan_view(move->self->claim, index, target->length, false) : NULL;
	if (!source) {
		ocm_extent_destroy(extent);
		return -ENOMEM;
	}
	spin_lock_bh(&extent->lock);
	bitmap_fill(extent->written, PFN_DOWN(extent->length));
	ocm_extent_add(extent, source, true);
	ocm_extent_add(extent, ocm_loan_get(target), false);
	spin_unlock_bh(&extent->lock);

	err = ocm_rebuild(&stopping, extent, target);
	ocm_extent_destroy(extent);
	return ocm_part_retriable(err);
}

static int move_extent(struct move *move, u32 index, struct ocm_loan *target)
{
	int err = 0;

	if (!move->begun) {
		err = ocm_change_begin(move->census);
		move->begun = true;
		move->began = jiffies;
	}
	err = err ?: fill(move, index, target) ?: ocm_change_adopt(move->census, target, index);
	if (err || !move->excess)
		return err;
	move->excess -= min_t(u64, move->excess, target->length);
	return ocm_change_drop(move->census, move->self, index);
}

static bool should_copy(const struct move *move, u32 index)
{
	return move->excess || move->census->copies[index] < move->census->label.copies;
}

/* One change, short enough for the users' accesses to outlast it. -ENOSPC: no room. */
static int move_some(struct move *move)
{
	struct ocm_census *census = move->census;
	bool opened = false;
	struct ocm_loan *target;
	unsigned int index;
	int err = 0;

	for_each_set_bit(index, move->self->map, census->geo.nr_extents) {
		if (!should_copy(move, index))
			continue;
		if (!opened)
			err = ocm_pool_open(&move->pool, OCM_POOL_NO_SELF, &stopping);
		opened = true;
		if (err)
			break;
		target = find_room(move, index);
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
	return ocm_change_commit(census) ?: -EAGAIN;
}

static int forget(struct ocm_census *census, struct ocm_site *self)
{
	ocm_site_request(census, self, OCM_PART_FORGET, 0);
	return ocm_part_retriable(ocm_part_call(self->node, &census->msg));
}

/* Returns 0 if all is well, -EAGAIN if it is getting there, or why it is not. */
static int tend(struct move *move)
{
	struct ocm_census *census = move->census;
	struct ocm_site *self = move->self;

	if (!self || self->answer != OCM_HAS_PART)
		return 0;
	if (census->state.flags & OCM_PART_FROZEN || ocm_census_tidy(census))
		return -EAGAIN;

	/* A witness is needed for as long as a node that missed something can return. */
	if (!self->state.nr_held) {
		if (self->state.nr_users || census->nr_silent ||
		    (census->state.nr_parts && !census->settled) ||
		    !ocm_census_absent_for(census, OCM_HAS_NOTHING, ocm_lease()))
			return 0;
		return forget(census, self);
	}

	if (!census->settled)
		return ocm_change_settle(census, false) ?: -EAGAIN;
	if (!move->excess && census->label.copies == 1)
		return 0;
	return ocm_census_map(census) ?: move_some(move);
}

static int tend_part(struct ocm_node *node, const struct ocm_part_msg *part)
{
	struct move move = { .excess = part->extra };
	bool witness = !part->state.nr_held, used;
	int err;

	if (part->state.flags & OCM_PART_NEW || (witness && !(part->state.flags & OCM_PART_WITNESS)))
		return 0;
	move.census = ocm_census_region(&part->uuid, witness);
	if (IS_ERR(move.census))
		return PTR_ERR(move.census);
	move.self = ocm_census_site(move.census, node);
	used = move.census->state.nr_users;

	err = tend(&move);
	ocm_census_free(move.census);
	if (move.begun && used)
		msleep(BREATHER_MS);
	return err;
}

static int ask_next(struct ocm_node *self, struct ocm_part_msg *msg, u64 cursor, u32 flags)
{
	ocm_part_msg_init(msg, OCM_PART_NEXT, &uuid_null);
	msg->value = cursor;
	msg->state.flags = flags;
	return ocm_part_call(self, msg);
}

static unsigned long delay_after(int error)
{
	if (error == -EAGAIN)
		return RETRY_SOON;
	return error && error != -EIO ? RETRY_LATER : ROUND;
}

/* Returns the time until the next round, or 0 if there are no parts. */
static unsigned long do_round(struct ocm_node *self)
{
	bool blocked = false, moving = false;
	struct ocm_part_msg msg;
	unsigned long delay = 0;
	u64 cursor = 0;
	int err;

	if (ocm_discover_node(self))
		return RETRY_LATER;
	while (!(err = ask_next(self, &msg, cursor, 0)) && !READ_ONCE(stopping)) {
		cursor = msg.value;
		err = tend_part(self, &msg);
		moving |= err == -EAGAIN;
		blocked |= err && err != -EAGAIN && msg.extra;
		delay = min_not_zero(delay, delay_after(err));
	}
	ask_next(self, &msg, U64_MAX, OCM_PART_KEEPER | (blocked && !moving ? OCM_PART_STUCK : 0));
	return err == -ENOENT ? delay : RETRY_LATER;
}

static void keeper(struct work_struct *work)
{
	struct ocm_node *self = ocm_roster_find(&ocm_self);
	unsigned long delay = 0;

	if (self) {
		WRITE_ONCE(has_parts, true);
		delay = do_round(self);
		ocm_node_put(self);
	}
	WRITE_ONCE(has_parts, delay);
	if (delay)
		queue_delayed_work(ocm_share_wq, &keeper_work, delay);
}

void ocm_keeper_node_changed(void)
{
	if (READ_ONCE(has_parts))
		mod_delayed_work(ocm_share_wq, &keeper_work, 0);
}

static int part_event(struct notifier_block *block, unsigned long event, void *unused)
{
	mod_delayed_work(ocm_share_wq, &keeper_work, 0);
	return NOTIFY_DONE;
}

static struct notifier_block part_listener = { .notifier_call = part_event };

void ocm_keeper_init(void)
{
	blocking_notifier_chain_register(&ocm_part_notifier, &part_listener);
}

void ocm_keeper_exit(void)
{
	blocking_notifier_chain_unregister(&ocm_part_notifier, &part_listener);
	WRITE_ONCE(stopping, true);
	cancel_delayed_work_sync(&keeper_work);
}

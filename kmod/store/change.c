// SPDX-License-Identifier: GPL-2.0-only
/*
 * A change freezes the parts, waits until nobody does I/O, stamps them, moves extents,
 * and commits. If it stops half way, all copies still hold the same bytes and the
 * region is unsettled, so that whoever comes next finishes with what there is.
 */
#include <linux/sched/signal.h>

#include "change.h"
#include "cluster/config.h"
#include "pool.h"
#include "store.h"

static int freeze(struct ocm_census *census, struct ocm_site *site, u32 flags)
{
	int err;

	if (!site->claim) {
		struct ocm_loan *claim = ocm_loan_handle(site->node);

		if (IS_ERR(claim))
			return ocm_part_retriable(PTR_ERR(claim));
		site->claim = claim;
	}
	ocm_site_request(census, site, OCM_PART_FREEZE, flags)->value = census->stamp;
	err = ocm_site_call(census, site);
	if (!err)
		census->promised = max(census->promised, census->msg.extra);
	return err == -EEXIST ? -EAGAIN : err;
}

/* The donor ends the wait, by revoking keys. */
static int await_quiet(struct ocm_census *census, struct ocm_site *site)
{
	unsigned long deadline = jiffies + ocm_patience();
	int err = 0;

	while (!err && site->state.nr_active)
		err = ocm_back_off(deadline) ?: freeze(census, site, 0);
	return err;
}

static int freeze_all(struct ocm_census *census, bool witnesses, u32 flags)
{
	struct ocm_site *site;
	int err = 0;

	ocm_for_each_site(site, census)
		if (!err && (witnesses ? ocm_site_answered(site) : ocm_site_holds(census, site)))
			err = freeze(census, site, flags);
	ocm_for_each_site(site, census)
		if (!err && site->claim)
			err = await_quiet(census, site);
	ocm_census_tally(census);
	return err;
}

static int stamp(struct ocm_census *census, struct ocm_site *site, bool stale)
{
	u32 flags = census->state.flags & (OCM_PART_DRAFT | OCM_PART_UNLINKED);
	struct ocm_part_msg *msg;

	msg = ocm_site_request(census, site, OCM_PART_STAMP, flags | (stale ? OCM_PART_STALE : 0));
	msg->state.epoch = census->stamp;
	msg->state.last_member = census->state.last_member;
	return ocm_site_call(census, site);
}

/*
 * All hear of the epoch before any gets it. Else a part that is stamped and then cut off
 * could pass for one of the next change. Then the parts come before the witnesses.
 */
static int stamp_all(struct ocm_census *census)
{
	struct ocm_site *site;
	int err = 0;

	census->stamp = max(census->state.epoch, census->promised) + 1;
	ocm_for_each_site(site, census)
		if (!err && site->claim && census->state.floor)
			err = freeze(census, site, census->witnessed ? OCM_PART_WITNESS : 0);
	ocm_for_each_site(site, census)
		if (!err && site->map)
			err = stamp(census, site, false);
	ocm_for_each_site(site, census)
		if (!err && site->claim && !site->map)
			err = stamp(census, site, true);
	return err;
}

int ocm_change_begin(struct ocm_census *census)
{
	u64 floor = census->state.floor;
	int err = freeze_all(census, false, 0);

	if (err)
		return err;
	return census->settled && census->state.floor == floor ? stamp_all(census) : -EAGAIN;
}

static int copy_members(struct ocm_census *census, struct ocm_site *from, struct ocm_site *to)
{
	struct ocm_part_msg *msg;
	u64 next = 0;
	int err;

	do {
		msg = ocm_site_request(census, from, OCM_PART_MEMBERS, 0);
		msg->value = next;
		err = ocm_site_call(census, from);
		if (err || !msg->count)
			return err;
		if (msg->list[msg->count - 1] < next)
			return -EAGAIN;
		next = msg->list[msg->count - 1] + 1ULL;

		msg->op = OCM_PART_ADD;
		msg->handle = to->claim->id;
		err = ocm_site_call(census, to);
	} while (!err);
	return err;
}

/* Brings into the change a node that had no part. */
static int enlist(struct ocm_census *census, struct ocm_site *site)
{
	struct ocm_site *other;
	int err;

	err = freeze(census, site, census->state.floor ? 0 : OCM_PART_NEW) ?:
	      await_quiet(census, site) ?: stamp(census, site, true);
	ocm_for_each_site(other, census)
		if (!err && other->map && other->state.nr_held)
			err = copy_members(census, other, site);
	return err;
}

int ocm_change_adopt(struct ocm_census *census, struct ocm_loan *loan, u32 index)
{
	struct ocm_site *site = ocm_census_site(census, loan->node);
	struct ocm_part_msg *msg;
	int err;

	if (!site)
		return -EAGAIN;
	err = site->claim ? 0 : enlist(census, site);
	if (err)
		return err;
	msg = ocm_site_request(census, site, OCM_PART_ADOPT, 0);
	msg->index = index;
	msg->value = loan->id;
	return ocm_site_call(census, site);
}

int ocm_change_drop(struct ocm_census *census, struct ocm_site *site, u32 index)
{
	ocm_site_request(census, site, OCM_PART_DROP, 0)->index = index;
	return ocm_site_call(census, site);
}

static int commit(struct ocm_census *census, struct ocm_site *site, u32 nr_parts, u32 place)
{
	struct ocm_part_msg *msg;

	msg = ocm_site_request(census, site, OCM_PART_COMMIT, 0);
	msg->state.nr_parts = nr_parts;
	msg->state.place = place;
	msg->state.nr_lost = census->nr_missing;
	return ocm_site_call(census, site);
}

/* The parts last: I/O starts again only when every witness knows who is stale. */
int ocm_change_commit(struct ocm_census *census)
{
	unsigned int nr_parts = 0, place = 0;
	struct ocm_site *site;
	int err = 0;

	ocm_for_each_site(site, census)
		nr_parts += site->claim && site->state.nr_held;
	ocm_for_each_site(site, census)
		if (!err && site->claim && !site->state.nr_held)
			err = commit(census, site, nr_parts, 0);
	ocm_for_each_site(site, census)
		if (!err && site->claim && site->state.nr_held)
			err = commit(census, site, nr_parts, place++);
	return err;
}

static int may_settle(struct ocm_census *census, bool lose)
{
	bool quorum = ocm_census_has_quorum(census);
	int err = census->state.nr_parts ? ocm_census_map(census) : 0;

	if (err)
		return err;
	if (!census->state.nr_parts || census->nr_missing > census->state.nr_lost) {
		if (!ocm_census_absent_for(census, OCM_HAS_NOTHING, ocm_lease()))
			return -EHOSTUNREACH;
		return lose && quorum && census->state.nr_parts ? 0 : -EIO;
	}
	if (!quorum)
		return -EHOSTUNREACH;
	return ocm_census_absent_for(census, OCM_HAS_NOTHING, ocm_suspicion()) ? 0 : -EAGAIN;
}

/* A move that stopped half way leaves a copy too many. */
static int trim(struct ocm_census *census)
{
	struct ocm_site *site;
	unsigned int index;
	int err;

	ocm_for_each_site(site, census) {
		if (!site->map)
			continue;
		for_each_set_bit(index, site->map, census->geo.nr_extents) {
			if (census->copies[index] <= census->label.copies)
				continue;
			err = ocm_change_drop(census, site, index);
			if (err)
				return err;
			census->copies[index]--;
		}
	}
	return 0;
}

int ocm_change_settle(struct ocm_census *census, bool lose)
{
	u64 epoch = census->state.epoch;
	int err = may_settle(census, lose) ?: freeze_all(census, true, 0);

	/* Only now do the answers hold still. */
	if (err || census->settled)
		return err;
	if (census->state.epoch != epoch)
		return -EAGAIN;
	census->witnessed = census->nr_silent || census->nr_refusing;
	return may_settle(census, lose) ?: stamp_all(census) ?: trim(census) ?:
	       ocm_change_commit(census);
}

static int place_extent(struct ocm_census *census, u32 index, struct ocm_pool *pool)
{
	u32 length = ocm_geometry_extent_length(&census->geo, index);
	struct ocm_neighbour avoid[OCM_MAX_COPIES];
	struct ocm_loan *loan;
	unsigned int i;
	int err = 0;

	for (i = 0; !err && i < census->label.copies; i++) {
		loan = ocm_pool_borrow(pool, length, avoid, i);
		if (IS_ERR(loan))
			return PTR_ERR(loan);
		avoid[i] = ocm_neighbour_of(loan);
		err = ocm_change_adopt(census, loan, index);
		ocm_loan_put(loan);
	}
	return fatal_signal_pending(current) ? -EINTR : err;
}

static int place(struct ocm_census *census, u32 rank)
{
	static const bool never;
	struct ocm_pool pool;
	unsigned int i;
	int err;

	err = ocm_pool_open_for(&pool, census->geo.length, census->label.copies, rank, &never);
	for (i = 0; !err && i < census->geo.nr_extents; i++)
		err = place_extent(census, i, &pool);
	ocm_pool_close(&pool);
	return err;
}

int ocm_change_create(struct ocm_census *census, u32 flags, u32 rank)
{
	int err = freeze_all(census, true, OCM_PART_NEW);

	census->state.flags |= flags;
	ocm_geometry_init(&census->geo, ocm_label_length(&census->label));
	return err ?: stamp_all(census) ?: place(census, rank) ?: ocm_change_commit(census);
}

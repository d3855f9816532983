// SPDX-License-Identifier: GPL-2.0-only
/*
 * The coordinator of a reconfiguration, which any node can be. It freezes the parts, waits
 * until no user does I/O, announces a new epoch, stamps the parts, moves extents, and commits.
 * If it stops half way, the replicas still agree, and any node with a quorum can recover.
 */
#include "cluster/config.h"
#include "named/reconfig.h"
#include "store/pool.h"
#include "store/store.h"

static int reconfig_freeze(struct ocm_query *query, struct ocm_peer *peer, u32 flags)
{
	int err;

	if (!peer->freeze_handle) {
		struct ocm_loan *handle = ocm_loan_handle(peer->node);

		if (IS_ERR(handle))
			return ocm_part_retriable(PTR_ERR(handle));
		peer->freeze_handle = handle;
	}
	ocm_peer_request(query, peer, OCM_PART_FREEZE, flags)->value = query->new_epoch;
	err = ocm_peer_call(query, peer);
	if (!err)
		query->promised = max(query->promised, query->msg.extra);
	return err == -EEXIST ? -EAGAIN : err;
}

/* The donor bounds this wait: it revokes the keys of users that do not pause. */
static int reconfig_wait_paused(struct ocm_query *query, struct ocm_peer *peer)
{
	unsigned long deadline = jiffies + ocm_request_timeout();
	int err = 0;

	while (!err && peer->state.nr_active)
		err = ocm_back_off(deadline) ?: reconfig_freeze(query, peer, 0);
	return err;
}

static int reconfig_freeze_all(struct ocm_query *query, bool witnesses, u32 flags)
{
	struct ocm_peer *peer;
	int err = 0;

	ocm_for_each_peer(peer, query)
		if (!err && (witnesses ? ocm_peer_answered(peer) : ocm_peer_holds(query, peer)))
			err = reconfig_freeze(query, peer, flags);
	ocm_for_each_peer(peer, query)
		if (!err && peer->freeze_handle)
			err = reconfig_wait_paused(query, peer);
	ocm_query_summarize(query);
	return err;
}

static int reconfig_stamp(struct ocm_query *query, struct ocm_peer *peer, bool empty)
{
	u32 flags = query->state.flags & (OCM_PART_DRAFT | OCM_PART_UNLINKED);
	struct ocm_part_msg *msg;

	msg = ocm_peer_request(query, peer, OCM_PART_STAMP, flags | (empty ? OCM_PART_STALE : 0));
	msg->state.epoch = query->new_epoch;
	msg->state.last_member = query->state.last_member;
	return ocm_peer_call(query, peer);
}

/*
 * Announce the epoch to every peer before stamping any. Otherwise the next coordinator could
 * reuse the epoch of a part that was stamped and then cut off. Only a new region, which has no
 * epoch yet, skips that. Stamp parts before witnesses.
 */
static int reconfig_stamp_all(struct ocm_query *query)
{
	struct ocm_peer *peer;
	int err = 0;

	query->new_epoch = max(query->state.epoch, query->promised) + 1;
	ocm_for_each_peer(peer, query)
		if (!err && peer->freeze_handle && query->state.epoch)
			err = reconfig_freeze(query, peer, query->witnessed ? OCM_PART_WITNESS : 0);
	ocm_for_each_peer(peer, query)
		if (!err && peer->map)
			err = reconfig_stamp(query, peer, false);
	ocm_for_each_peer(peer, query)
		if (!err && peer->freeze_handle && !peer->map)
			err = reconfig_stamp(query, peer, true);
	return err;
}

int ocm_reconfig_begin(struct ocm_query *query)
{
	u64 committed = query->state.committed;
	int err = reconfig_freeze_all(query, false, 0);

	if (err || !query->stable || query->state.committed != committed)
		return err ?: -EAGAIN;
	return reconfig_stamp_all(query);
}

static int peer_copy_members(struct ocm_query *query, struct ocm_peer *from, struct ocm_peer *to)
{
	struct ocm_part_msg *msg;
	u64 next = 0;
	int err;

	do {
		msg = ocm_peer_request(query, from, OCM_PART_MEMBERS, 0);
		msg->value = next;
		err = ocm_peer_call(query, from);
		if (err || !msg->count)
			return err;
		if (msg->list[msg->count - 1] < next)
			return -EAGAIN;
		next = msg->list[msg->count - 1] + 1ULL;

		msg->op = OCM_PART_ADD;
		msg->handle = to->freeze_handle->id;
		err = ocm_peer_call(query, to);
	} while (!err);
	return err;
}

/* Freezes and stamps a peer that had no part, and gives it the list of members. */
static int reconfig_add_peer(struct ocm_query *query, struct ocm_peer *peer)
{
	struct ocm_peer *other;
	int err;

	err = reconfig_freeze(query, peer, query->state.committed ? 0 : OCM_PART_NEW) ?:
	      reconfig_wait_paused(query, peer) ?: reconfig_stamp(query, peer, true);
	ocm_for_each_peer(other, query)
		if (!err && other->map && other->state.nr_held)
			err = peer_copy_members(query, other, peer);
	return err;
}

int ocm_reconfig_adopt(struct ocm_query *query, struct ocm_loan *loan, u32 index)
{
	struct ocm_peer *peer = ocm_query_peer(query, loan->node);
	struct ocm_part_msg *msg;
	int err;

	if (!peer)
		return -EAGAIN;
	err = peer->freeze_handle ? 0 : reconfig_add_peer(query, peer);
	if (err)
		return err;
	msg = ocm_peer_request(query, peer, OCM_PART_ADOPT, 0);
	msg->index = index;
	msg->value = loan->id;
	return ocm_peer_call(query, peer);
}

int ocm_reconfig_drop(struct ocm_query *query, struct ocm_peer *peer, u32 index)
{
	ocm_peer_request(query, peer, OCM_PART_DROP, 0)->index = index;
	return ocm_peer_call(query, peer);
}

static int peer_commit(struct ocm_query *query, struct ocm_peer *peer, u32 nr_parts, u32 place)
{
	struct ocm_part_msg *msg = ocm_peer_request(query, peer, OCM_PART_COMMIT, 0);

	msg->state.nr_parts = nr_parts;
	msg->state.place = place;
	msg->state.nr_lost = query->nr_missing;
	return ocm_peer_call(query, peer);
}

/* Witnesses first: I/O must not resume until every witness knows which parts are stale. */
int ocm_reconfig_commit(struct ocm_query *query)
{
	unsigned int nr_parts = 0, place = 0;
	struct ocm_peer *peer;
	int err = 0;

	ocm_for_each_peer(peer, query)
		nr_parts += peer->freeze_handle && peer->state.nr_held;
	ocm_for_each_peer(peer, query)
		if (!err && peer->freeze_handle && !peer->state.nr_held)
			err = peer_commit(query, peer, nr_parts, 0);
	ocm_for_each_peer(peer, query)
		if (!err && peer->freeze_handle && peer->state.nr_held)
			err = peer_commit(query, peer, nr_parts, place++);
	return err;
}

static int reconfig_may_recover(struct ocm_query *query, bool may_lose)
{
	bool quorum = ocm_query_has_quorum(query);
	int err = query->state.nr_parts ? ocm_query_map(query) : 0;

	if (err)
		return err;
	if (!query->state.nr_parts || query->nr_missing > query->state.nr_lost) {
		if (!ocm_query_absent_for(query, OCM_PEER_NO_PART, ocm_lease()))
			return -EHOSTUNREACH;
		return may_lose && quorum && query->state.nr_parts ? 0 : -EIO;
	}
	if (!quorum)
		return -EHOSTUNREACH;
	return ocm_query_absent_for(query, OCM_PEER_NO_PART, ocm_suspicion()) ? 0 : -EAGAIN;
}

/* A move that stopped half way leaves one replica too many. */
static int reconfig_drop_surplus(struct ocm_query *query)
{
	struct ocm_peer *peer;
	unsigned int index;
	int err;

	ocm_for_each_peer(peer, query) {
		if (!peer->map)
			continue;
		for_each_set_bit(index, peer->map, query->geo.nr_extents) {
			if (query->copies[index] <= query->label.copies)
				continue;
			err = ocm_reconfig_drop(query, peer, index);
			if (err)
				return err;
			query->copies[index]--;
		}
	}
	return 0;
}

int ocm_reconfig_recover(struct ocm_query *query, bool may_lose)
{
	u64 epoch = query->state.epoch;
	int err = reconfig_may_recover(query, may_lose) ?: reconfig_freeze_all(query, true, 0);

	/* The peers' states could change until they were frozen, so check them again. */
	if (err || query->stable)
		return err;
	if (query->state.epoch != epoch)
		return -EAGAIN;
	query->witnessed = query->nr_silent || query->nr_refusing;
	return reconfig_may_recover(query, may_lose) ?: reconfig_stamp_all(query) ?:
	       reconfig_drop_surplus(query) ?: ocm_reconfig_commit(query);
}

static int reconfig_add_extent(void *data, u32 index, struct ocm_loan **loans)
{
	struct ocm_query *query = data;
	unsigned int i;
	int err = 0;

	for (i = 0; !err && i < query->label.copies; i++)
		err = ocm_reconfig_adopt(query, loans[i], index);
	return err;
}

int ocm_reconfig_create(struct ocm_query *query, u32 flags, u32 rank)
{
	int err = reconfig_freeze_all(query, true, OCM_PART_NEW);

	query->state.flags |= flags;
	ocm_geometry_init(&query->geo, ocm_label_length(&query->label));
	err = err ?: reconfig_stamp_all(query);
	if (!err)
		err = ocm_pool_place(&query->geo, query->label.copies, rank, reconfig_add_extent,
				     query);
	return err ?: ocm_reconfig_commit(query);
}

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "cluster/config.h"
#include "cluster/node_list.h"
#include "named/named.h"
#include "named/query.h"
#include "store/store.h"

/* Some callers may not reclaim, so __GFP_HIGH forces the charge even at the cgroup's limit. */
#define QUERY_GFP	(GFP_KERNEL | OCM_GFP_CHARGE | __GFP_HIGH)

/* Probes at once. Each dead node takes a place in the neighbour table for a while. */
#define PROBE_BATCH		128
/* A node that is down for a lease is still probed, but not awaited if dialled this recently. */
#define RECENT_DIAL	(30 * HZ)
#define BRIEF_WAIT		(HZ / 2)

struct ocm_query *ocm_query_create(void)
{
	unsigned int count = ocm_node_list_size(NULL), i;
	struct ocm_query *query;
	struct ocm_node *node;

	if (!count)
		return ERR_PTR(-ENETDOWN);
	if (count > OCM_NAMED_MAX_NODES)
		return ERR_PTR(-E2BIG);
	/* After the ranks, the list has removed nodes that still hold loans or handles of ours. */
	for (; (node = ocm_node_list_at(count)); count++)
		ocm_node_put(node);

	query = kvzalloc(struct_size(query, peer, count), QUERY_GFP);
	if (!query)
		return ERR_PTR(-ENOMEM);
	for (i = 0; i < count && (node = ocm_node_list_at(i)); i++) {
		bool gone = READ_ONCE(node->rank) == OCM_NO_RANK && !ocm_node_holds_loans(node);

		if (gone || ocm_query_peer(query, node))
			ocm_node_put(node);
		else
			query->peer[query->nr_peers++].node = node;
	}
	if (!query->nr_peers) {
		kvfree(query);
		return ERR_PTR(-ENETDOWN);
	}
	return query;
}

void ocm_query_free(struct ocm_query *query)
{
	struct ocm_peer *peer;

	if (IS_ERR_OR_NULL(query))
		return;
	ocm_for_each_peer(peer, query) {
		if (peer->freeze_handle)
			ocm_loan_put(peer->freeze_handle);
		kvfree(peer->map);
		ocm_node_put(peer->node);
	}
	kfree(query->entry);
	kvfree(query->copies);
	kvfree(query);
}

struct ocm_peer *ocm_query_peer(struct ocm_query *query, const struct ocm_node *node)
{
	struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		if (peer->node == node)
			return peer;
	return NULL;
}

struct ocm_peer *ocm_query_peer_at(struct ocm_query *query, const union ocm_addr *addr)
{
	struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		if (!ocm_addr_cmp(&peer->node->addr, addr))
			return peer;
	return NULL;
}

struct query_ops {
	int (*ask)(struct ocm_query *query, struct ocm_peer *peer, void *data);
	bool (*enough)(struct ocm_query *query);
	void *data;
};

/* Only -EINTR and -ENOMEM end the query. */
static int query_ask(struct ocm_query *query, struct ocm_peer *peer, const struct query_ops *ops)
{
	int err = ops->ask(query, peer, ops->data);

	if (!err || err == -ENOENT)
		peer->answer = err ? OCM_PEER_NO_PART : OCM_PEER_HAS_PART;
	else if (err == -EINTR || err == -ENOMEM)
		return err;
	else if (ocm_node_is_up(peer->node))
		/* The link has just failed. A probe does nothing until the node is marked down. */
		wait_event_killable_timeout(ocm_node_wait, !ocm_node_is_up(peer->node), HZ);
	return 0;
}

static bool node_refuses(const struct ocm_node *node)
{
	return ocm_node_state(node) == OCM_NODE_DOWN && READ_ONCE(node->error) == -ECONNREFUSED;
}

/* Has @node been silent for @silence, and was it last dialled within @recently? */
static bool node_keeps_failing(const struct ocm_node *node, unsigned long silence,
			       unsigned long recently)
{
	return !node_refuses(node) && ocm_node_down_for(node, silence) &&
	       time_before(jiffies, READ_ONCE(node->last_dial) + recently);
}

/* How long to wait for a node to connect; one that is down, if @failed. */
static unsigned long query_connect_wait(const struct ocm_query *query, bool failed)
{
	if (query->patience == OCM_AWAIT_ALL)
		return ocm_request_timeout();
	if (!failed)
		return ocm_dial_time();
	return query->patience == OCM_AWAIT_SECONDS ? 2 * ocm_dial_time() / 3 : 0;
}

/* Connects to and asks peers from @first; those that are down only if @failed. 1: enough. */
static int query_ask_batch(struct ocm_query *query, const struct query_ops *ops, unsigned int first,
			   bool failed)
{
	unsigned int count = min_t(unsigned int, query->nr_peers - first, PROBE_BATCH), i;
	unsigned long wait = query_connect_wait(query, failed), deadline = jiffies + wait;
	unsigned long soon = jiffies + min_t(unsigned long, BRIEF_WAIT, wait);
	DECLARE_BITMAP(awaited, PROBE_BATCH) = {};
	DECLARE_BITMAP(brief, PROBE_BATCH) = {};
	struct ocm_peer *batch = &query->peer[first];
	int err;

	for (i = 0; i < count; i++) {
		struct ocm_node *node = batch[i].node;

		if (batch[i].answer != OCM_PEER_SILENT || batch[i].tried ||
		    (!failed && ocm_node_state(node) == OCM_NODE_DOWN))
			continue;
		if (!node_keeps_failing(node, ocm_lease(), RECENT_DIAL))
			__set_bit(i, awaited);
		/* A failing dial takes seconds, and the users of a region may be waiting. */
		if (query->urgent && node_keeps_failing(node, ocm_suspicion(), 2 * ocm_dial_time()))
			__set_bit(i, brief);
		ocm_node_probe(node);
	}
	for_each_set_bit(i, awaited, count) {
		struct ocm_peer *peer = &batch[i];
		long left = (test_bit(i, brief) ? soon : deadline) - jiffies;

		if (wait_event_killable_timeout(ocm_node_wait, !ocm_node_probing(peer->node),
						max(left, 0L)) < 0)
			return -EINTR;
		peer->tried = !ocm_node_is_up(peer->node);
		if (node_refuses(peer->node))
			peer->answer = OCM_PEER_REFUSING;
		err = peer->tried ? 0 : query_ask(query, peer, ops);
		if (err)
			return err;
		if (ops->enough && ops->enough(query))
			return 1;
	}
	return 0;
}

int ocm_query_all(struct ocm_query *query,
		  int (*ask)(struct ocm_query *query, struct ocm_peer *peer, void *data),
		  bool (*enough)(struct ocm_query *query), void *data)
{
	const struct query_ops ops = { ask, enough, data };
	unsigned int round, first;
	struct ocm_peer *peer;
	int result = 0;

	ocm_for_each_peer(peer, query)
		if (!result && ocm_node_is_up(peer->node))
			result = query_ask(query, peer, &ops);
	if (!result && enough)
		result = enough(query);
	for (round = 0; round < 2; round++)
		for (first = 0; !result && first < query->nr_peers; first += PROBE_BATCH)
			result = query_ask_batch(query, &ops, first, round);
	ocm_query_summarize(query);
	return min(result, 0);
}

int ocm_query_again(struct ocm_query *query,
		    int (*ask)(struct ocm_query *query, struct ocm_peer *peer, void *data))
{
	const struct query_ops ops = { .ask = ask };
	struct ocm_peer *peer, before;
	bool changed = false;
	int err = 0;

	ocm_for_each_peer(peer, query) {
		if (err || !ocm_peer_answered(peer))
			continue;
		before = *peer;
		peer->answer = OCM_PEER_SILENT;
		peer->state = (struct ocm_part_state){};
		err = query_ask(query, peer, &ops);
		changed |= peer->answer != before.answer ||
			   peer->state.epoch != before.state.epoch ||
			   peer->state.committed != before.state.committed ||
			   peer->state.nr_held != before.state.nr_held;
	}
	ocm_query_summarize(query);
	return err ?: changed;
}

void ocm_query_summarize(struct ocm_query *query)
{
	struct ocm_part_state *all = &query->state;
	struct ocm_peer *peer;

	*all = (struct ocm_part_state){};
	query->nr_silent = 0;
	query->nr_refusing = 0;
	ocm_for_each_peer(peer, query) {
		query->nr_silent += peer->answer == OCM_PEER_SILENT;
		query->nr_refusing += peer->answer == OCM_PEER_REFUSING;
		all->epoch = max(all->epoch, peer->state.epoch);
		all->committed = max(all->committed, peer->state.committed);
		all->last_member = max(all->last_member, peer->state.last_member);
		all->flags |= peer->state.flags & (OCM_PART_UNLINKED | OCM_PART_FROZEN);
		all->nr_users += peer->state.nr_users;
		all->nr_active += peer->state.nr_active;
	}
	ocm_for_each_peer(peer, query) {
		if (peer->state.committed == all->committed)
			all->nr_lost = max(all->nr_lost, peer->state.nr_lost);
		if (ocm_peer_holds(query, peer)) {
			all->flags |= peer->state.flags & OCM_PART_DRAFT;
			all->nr_parts++;
		}
	}
	query->stable = all->nr_parts;
	ocm_for_each_peer(peer, query)
		if (ocm_peer_holds(query, peer) &&
		    (peer->state.epoch != all->committed || peer->state.nr_parts != all->nr_parts ||
		     peer->state.committed != all->committed))
			query->stable = false;
}

bool ocm_query_has_quorum(const struct ocm_query *query)
{
	return 2 * query->nr_silent < query->nr_peers - query->nr_refusing;
}

bool ocm_query_absent_for(const struct ocm_query *query, enum ocm_peer_status answer,
			  unsigned long time)
{
	const struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		if (peer->answer < answer && !ocm_node_down_for(peer->node, time))
			return false;
	return true;
}

struct ocm_part_msg *ocm_peer_request(struct ocm_query *query, const struct ocm_peer *peer,
				      enum ocm_part_op op, u32 flags)
{
	struct ocm_part_msg *msg = &query->msg;

	ocm_part_msg_init(msg, op, &query->uuid);
	msg->handle = peer->freeze_handle ? peer->freeze_handle->id : 0;
	msg->state.epoch = peer->state.epoch;
	msg->state.flags = flags;
	if (ocm_part_has_label(op))
		msg->label = query->label;
	return msg;
}

int ocm_peer_call(struct ocm_query *query, struct ocm_peer *peer)
{
	int err = ocm_part_call(peer->node, &query->msg);

	if (!err)
		peer->state = query->msg.state;
	return ocm_part_retriable(err);
}

static int query_peek(struct ocm_query *query, struct ocm_peer *peer, void *unused)
{
	int err = ocm_part_call(peer->node, ocm_peer_request(query, peer, OCM_PART_PEEK, 0));

	if (!err) {
		peer->state = query->msg.state;
		query->label = query->msg.label;
	}
	return err;
}

/* Needs a quorum: only witnesses may know that the region was unlinked in its donors' absence. */
static bool query_is_conclusive(struct ocm_query *query)
{
	ocm_query_summarize(query);
	return query->state.flags & OCM_PART_FROZEN ||
	       (query->stable && ocm_query_has_quorum(query));
}

int ocm_query_changed(struct ocm_query *query)
{
	return ocm_query_again(query, query_peek);
}

static int query_confirm(struct ocm_query *query)
{
	int changed = 0;

	if (!query->stable && !(query->state.flags & OCM_PART_FROZEN))
		changed = ocm_query_changed(query);
	/* A reconfiguration is under way, so have callers wait as they do for a freeze. */
	if (changed > 0)
		query->state.flags |= OCM_PART_FROZEN;
	return min(changed, 0);
}

struct ocm_query *ocm_query_region(const uuid_t *uuid, bool thorough)
{
	struct ocm_query *query = ocm_query_create();
	int err;

	if (IS_ERR(query))
		return query;
	query->uuid = *uuid;
	query->urgent = !thorough;
	err = ocm_query_all(query, query_peek, thorough ? NULL : query_is_conclusive, NULL) ?:
	      query_confirm(query);
	if (err) {
		ocm_query_free(query);
		return ERR_PTR(err);
	}
	return query;
}

int ocm_query_rest(struct ocm_query *query)
{
	return ocm_query_all(query, query_peek, NULL, NULL);
}

struct ocm_query *ocm_query_nodes(void)
{
	struct ocm_query *query = ocm_query_create();
	int err;

	if (IS_ERR(query))
		return query;
	query->urgent = true;
	query->patience = OCM_AWAIT_SECONDS;
	err = ocm_query_all(query, query_peek, NULL, NULL);
	if (err) {
		ocm_query_free(query);
		return ERR_PTR(err);
	}
	return query;
}

int ocm_query_switch(struct ocm_query *query, const uuid_t *uuid)
{
	struct ocm_peer *peer;
	int err;

	query->uuid = *uuid;
	ocm_for_each_peer(peer, query)
		peer->state = (struct ocm_part_state){};
	err = ocm_query_changed(query);
	return err < 0 ? err : query_confirm(query);
}

static int query_map_peer(struct ocm_query *query, struct ocm_peer *peer)
{
	unsigned int count = query->geo.nr_extents, first, i;
	struct ocm_part_msg *msg;
	int err;

	peer->map = kvcalloc(BITS_TO_LONGS(count), sizeof(long), QUERY_GFP);
	if (!peer->map)
		return -ENOMEM;
	for (first = 0; first < count; first += 32 * OCM_WIRE_LIST) {
		msg = ocm_peer_request(query, peer, OCM_PART_MAP, 0);
		msg->index = first;
		err = ocm_part_call(peer->node, msg);
		if (err || msg->state.epoch != peer->state.epoch)
			return err == -EINTR ? err : -EAGAIN;
		for (i = 0; i < min(count - first, 32 * msg->count); i++) {
			if (!(msg->list[i / 32] & 1U << i % 32))
				continue;
			__set_bit(first + i, peer->map);
			query->nr_missing -= !query->copies[first + i];
			query->copies[first + i] += query->copies[first + i] < U8_MAX;
		}
	}
	return 0;
}

int ocm_query_map(struct ocm_query *query)
{
	struct ocm_peer *peer;
	int err = 0;

	ocm_geometry_init(&query->geo, ocm_label_length(&query->label));
	query->nr_missing = query->geo.nr_extents;
	kvfree(query->copies);
	query->copies = kvzalloc(query->geo.nr_extents, QUERY_GFP);
	if (!query->copies)
		return -ENOMEM;
	ocm_for_each_peer(peer, query) {
		kvfree(peer->map);
		peer->map = NULL;
		if (!err && ocm_peer_holds(query, peer))
			err = query_map_peer(query, peer);
	}
	return err;
}

bool ocm_query_clean_up(struct ocm_query *query)
{
	bool unlinked = query->state.flags & OCM_PART_UNLINKED, any = false;
	struct ocm_peer *peer;

	ocm_for_each_peer(peer, query) {
		if (!peer->state.nr_held)
			continue;
		if (!ocm_peer_holds(query, peer))
			ocm_peer_request(query, peer, OCM_PART_FORGET, OCM_PART_STALE);
		else if (unlinked && !(peer->state.flags & OCM_PART_UNLINKED))
			ocm_peer_request(query, peer, OCM_PART_MARK, OCM_PART_OVERRIDE);
		else
			continue;
		ocm_part_call(peer->node, &query->msg);
		any = true;
	}
	return any;
}

int ocm_back_off(unsigned long deadline)
{
	if (time_after(jiffies, deadline))
		return -ETIMEDOUT;
	schedule_timeout_killable(HZ / 50 + get_random_u32() % (HZ / 10));
	return fatal_signal_pending(current) ? -EINTR : 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Reads a region's entry from the catalogs of a query's peers, and writes it to them. */
#include <linux/random.h>
#include <linux/slab.h>

#include "cluster/config.h"
#include "named/catalog.h"

/* Nodes that keep an entry without being donors of its region. */
#define NR_KEEPERS	3

/* A failed link makes the peer silent, so that its entry is not taken to be absent. */
static int catalog_ask(struct ocm_query *query, struct ocm_peer *peer, enum ocm_catalog_op op,
		       struct ocm_catalog_msg *msg)
{
	int err = ocm_peer_answered(peer) ? ocm_catalog_call(peer->node, op, msg) : -ENOENT;

	if (err == -ENOTCONN) {
		peer->answer = OCM_PEER_SILENT;
		query->nr_silent++;
	}
	return err;
}

static void catalog_note_answer(struct ocm_query *query, const struct ocm_catalog_msg *msg)
{
	struct ocm_peer *peer;
	unsigned int i;

	if (!query->entry->label.copies)
		query->entry->label = msg->entry.label;
	ocm_catalog_merge(query->entry, &msg->entry);
	for (i = 0; i < msg->entry.nr_donors; i++) {
		peer = msg->dead & BIT(i) ? ocm_query_peer_at(query, &msg->entry.donor[i]) : NULL;
		if (peer)
			peer->dead = true;
	}
}

/* Makes @query->entry say only what the parts do. */
static int catalog_init_entry(struct ocm_query *query)
{
	query->entry = query->entry ?: kmalloc(sizeof(*query->entry), GFP_KERNEL_ACCOUNT);
	if (!query->entry)
		return -ENOMEM;
	memset(query->entry, 0, sizeof(*query->entry));
	query->entry->uuid = query->uuid;
	if (query->state.nr_parts)
		query->entry->label = query->label;
	if (query->state.flags & OCM_PART_UNLINKED)
		query->entry->flags = OCM_CATALOG_REMOVED;
	return 0;
}

int ocm_catalog_gather(struct ocm_query *query)
{
	int err = catalog_init_entry(query);
	struct ocm_catalog_msg msg;
	struct ocm_peer *peer;
	bool found = false;

	if (err)
		return err;
	ocm_for_each_peer(peer, query) {
		memset(&msg, 0, sizeof(msg));
		msg.entry.uuid = query->uuid;
		err = catalog_ask(query, peer, OCM_CATALOG_GET, &msg);
		if (err == -EINTR)
			return err;
		peer->has_entry = !err && !(msg.entry.flags & OCM_CATALOG_REMOVED);
		peer->has_expiry = peer->has_entry && msg.entry.version;
		found |= peer->has_entry;
		if (!err)
			catalog_note_answer(query, &msg);
	}
	if (found && query->entry->flags & OCM_CATALOG_REMOVED)
		ocm_catalog_remove(query);
	if (!found || query->entry->flags & OCM_CATALOG_REMOVED)
		return -ENOENT;
	query->label = query->entry->label;
	return 0;
}

void ocm_catalog_remove(struct ocm_query *query)
{
	struct ocm_catalog_msg msg = {
		.entry = { .uuid = query->uuid, .flags = OCM_CATALOG_REMOVED },
	};
	struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		catalog_ask(query, peer, OCM_CATALOG_PUT, &msg);
}

bool ocm_query_may_expire(const struct ocm_query *query)
{
	const struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		if (ocm_peer_holds(query, peer) && ocm_node_has_catalog(peer->node))
			return true;
	return false;
}

static void entry_add_donor(struct ocm_catalog_entry *entry, const union ocm_addr *addr)
{
	unsigned int i;

	for (i = 0; i < entry->nr_donors; i++)
		if (!ocm_addr_cmp(&entry->donor[i], addr))
			return;
	if (entry->nr_donors < ARRAY_SIZE(entry->donor))
		entry->donor[entry->nr_donors++] = *addr;
}

/* A region that has lost extents keeps its earlier donors, to show where they were. */
static void entry_update_donors(struct ocm_query *query)
{
	struct ocm_catalog_entry *entry = query->entry;
	struct ocm_peer *peer;

	if (!query->stable || query->state.committed <= entry->epoch)
		return;
	entry->epoch = query->state.committed;
	if (!query->state.nr_lost)
		entry->nr_donors = 0;
	ocm_for_each_peer(peer, query)
		if (ocm_peer_holds(query, peer))
			entry_add_donor(entry, &peer->node->addr);
	entry->flags &= ~OCM_CATALOG_OLD_DONORS;
	if (!ocm_query_may_expire(query))
		entry->flags |= OCM_CATALOG_OLD_DONORS;
}

static int catalog_store(struct ocm_query *query, struct ocm_peer *peer)
{
	struct ocm_catalog_msg msg = { .entry = *query->entry };
	int err;

	if (ocm_peer_holds(query, peer))
		msg.entry.flags |= OCM_CATALOG_TO_DONOR;
	err = catalog_ask(query, peer, OCM_CATALOG_PUT, &msg);
	peer->has_entry = !err;
	return err;
}

/* Would @peer's entry outlast the loss of every donor's failure domain? */
static bool peer_is_apart(const struct ocm_query *query, const struct ocm_peer *peer)
{
	const struct ocm_peer *donor;

	ocm_for_each_peer(donor, query)
		if (ocm_peer_holds(query, donor) &&
		    READ_ONCE(donor->node->domain) == READ_ONCE(peer->node->domain))
			return false;
	return true;
}

/* Starts at a peer that the UUID picks, so that the entries spread over the nodes. */
static void catalog_choose_keepers(struct ocm_query *query, bool apart)
{
	unsigned int first = (query->uuid.b[0] << 8 | query->uuid.b[1]) % query->nr_peers;
	unsigned int count = 0, i;
	struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		count += peer->has_entry && !ocm_peer_holds(query, peer) &&
			 (!apart || peer_is_apart(query, peer));
	for (i = 0; i < query->nr_peers && count < NR_KEEPERS; i++) {
		peer = &query->peer[(first + i) % query->nr_peers];
		if (!peer->has_entry && !ocm_peer_holds(query, peer) &&
		    (!apart || peer_is_apart(query, peer)))
			count += !catalog_store(query, peer);
	}
}

void ocm_catalog_add_keepers(struct ocm_query *query)
{
	catalog_choose_keepers(query, true);
	catalog_choose_keepers(query, false);
}

static int catalog_update_copies(struct ocm_query *query, bool all)
{
	struct ocm_peer *peer;
	int err = 0, result;

	entry_update_donors(query);
	ocm_for_each_peer(peer, query) {
		if (!all && !peer->has_entry && !ocm_peer_holds(query, peer))
			continue;
		result = catalog_store(query, peer);
		if (!err && result != -EOPNOTSUPP && ocm_peer_holds(query, peer))
			err = ocm_part_retriable(result);
	}
	return err;
}

int ocm_catalog_spread(struct ocm_query *query, bool all)
{
	int err = catalog_update_copies(query, all);

	ocm_catalog_add_keepers(query);
	return err;
}

/* Half of the nodes are enough, or a pool of two could never report a loss. */
static bool query_outlasts_silence(const struct ocm_query *query)
{
	const struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		if (peer->answer == OCM_PEER_SILENT && !peer->dead &&
		    !ocm_node_down_for(peer->node, ocm_lease()))
			return false;
	return 2 * query->nr_silent <= query->nr_peers - query->nr_refusing;
}

bool ocm_query_proves_loss(const struct ocm_query *query)
{
	const struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		if (peer->answer == OCM_PEER_REFUSING &&
		    !ocm_node_down_for(peer->node, ocm_suspicion()))
			return false;
	return query_outlasts_silence(query);
}

static noinline_for_stack int catalog_find_uuid(struct ocm_query *query, const char *name,
						uuid_t *uuid)
{
	struct ocm_catalog_msg msg = {};
	struct ocm_peer *peer;
	int err;

	strscpy(msg.entry.label.name, name, sizeof(msg.entry.label.name));
	ocm_for_each_peer(peer, query) {
		err = catalog_ask(query, peer, OCM_CATALOG_FIND, &msg);
		if (!err || err == -EINTR) {
			*uuid = msg.entry.uuid;
			return err;
		}
	}
	return -ENOENT;
}

int ocm_catalog_find_lost(struct ocm_query *query, const char *name)
{
	uuid_t uuid;
	int err;

	/* Parts first: a donor notes an unlinking in its catalog before it frees its part. */
	err = catalog_find_uuid(query, name, &uuid) ?: ocm_query_switch(query, &uuid);
	if (err)
		return err;
	err = ocm_catalog_gather(query);
	if (err || query->state.nr_parts || query->state.flags & OCM_PART_FROZEN)
		return err && err != -ENOENT ? err : -EAGAIN;
	/* The peer that had the name was behind. */
	if (query->entry->flags & OCM_CATALOG_OLD_DONORS)
		return ocm_catalog_spread(query, false) ?: -EAGAIN;
	if (!query_outlasts_silence(query))
		return -EHOSTUNREACH;
	return ocm_query_proves_loss(query) ? 0 : -EAGAIN;
}

/* The random half orders the changes of two nodes that saw the same version. */
static void entry_set_expiry(struct ocm_catalog_entry *entry, u64 expire_ms)
{
	entry->version = (entry->version | U32_MAX) + 1 + get_random_u32();
	entry->expires = ocm_catalog_now() + expire_ms;
	entry->flags &= ~OCM_CATALOG_EXPIRES;
	if (expire_ms)
		entry->flags |= OCM_CATALOG_EXPIRES;
}

static int catalog_check_settled(const struct ocm_query *query, u64 expire_ms)
{
	if (!query->stable || query->state.flags & OCM_PART_FROZEN)
		return -EAGAIN;
	return expire_ms && !ocm_query_may_expire(query) ? -EOPNOTSUPP : 0;
}

/* A move that began meanwhile may have handed over the entry as it was before. */
static int catalog_check_unmoved(struct ocm_query *query)
{
	u64 epoch = query->state.epoch;
	int err = ocm_query_switch(query, &query->uuid);

	if (err)
		return err;
	return query->stable && query->state.epoch == epoch &&
	       !(query->state.flags & OCM_PART_FROZEN) ? 0 : -EAGAIN;
}

int ocm_catalog_add(struct ocm_query *query, u64 expire_ms)
{
	int err = catalog_check_settled(query, expire_ms);

	/* A commit that failed may have left an expiry, which this one's version must beat. */
	if (!err)
		err = expire_ms ? ocm_catalog_gather(query) : catalog_init_entry(query);
	if (err && err != -ENOENT)
		return err;
	query->entry->flags |= OCM_CATALOG_HAS_AGE;
	query->entry->created = ocm_catalog_now();
	if (expire_ms)
		entry_set_expiry(query->entry, expire_ms);
	return catalog_update_copies(query, false) ?: expire_ms ? catalog_check_unmoved(query) : 0;
}

/*
 * The node that carries out an expiry asks a quorum. So one that has missed a change hears of it,
 * even with the donors out of its reach, if a quorum has @stored it. Otherwise: could one store it?
 */
static bool expiry_reaches_all(const struct ocm_query *query, bool stored)
{
	const struct ocm_peer *peer;
	unsigned int count = 0;

	ocm_for_each_peer(peer, query)
		count += ocm_peer_answered(peer) &&
			 (stored ? peer->has_entry : ocm_node_has_catalog(peer->node));
	return !query->nr_silent || 2 * count > query->nr_peers - query->nr_refusing;
}

int ocm_catalog_set_expiry(struct ocm_query *query, u64 expire_ms)
{
	int err = catalog_check_settled(query, expire_ms);

	if (!err && !expiry_reaches_all(query, false))
		err = ocm_query_rest(query) ?: catalog_check_settled(query, expire_ms);
	err = err ?: ocm_catalog_gather(query);
	if (err && (err != -ENOENT || query->entry->flags & OCM_CATALOG_REMOVED))
		return err;
	if (!expiry_reaches_all(query, false))
		return -EHOSTUNREACH;
	entry_set_expiry(query->entry, expire_ms);
	err = ocm_catalog_spread(query, true);
	if (err || !expiry_reaches_all(query, false))
		return err ?: -EAGAIN;
	return expiry_reaches_all(query, true) ? catalog_check_unmoved(query) : -ENFILE;
}

int ocm_catalog_hand_over(const uuid_t *uuid, struct ocm_node *node)
{
	struct ocm_catalog_msg msg = { .entry.uuid = *uuid };
	int err;

	if (ocm_catalog_apply(OCM_CATALOG_GET, &msg))
		return 0;
	msg.entry.flags |= OCM_CATALOG_TO_DONOR;
	err = ocm_catalog_call(node, OCM_CATALOG_PUT, &msg);
	if (err != -EOPNOTSUPP)
		return msg.entry.version ? ocm_part_retriable(err) : 0;
	if (msg.entry.flags & OCM_CATALOG_EXPIRES)
		pr_warn_ratelimited("moving the named region %pU to %pISpc, whose release cannot keep its expiry: only other nodes will\n",
				    uuid, &node->addr);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lists the named regions, and the nodes that are silent. Every node gives its parts and its
 * catalog. Only a region that does not add up to a healthy one is then queried by itself.
 */
#include <linux/jhash.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/xarray.h>

#include "named/catalog.h"
#include "named/internal.h"

#define MAX_LISTED	SZ_256K
/* To map a region while nothing of it moves. */
#define MAP_TRIES	3

struct listed_region {
	struct ocm_named_status status;
	struct ocm_part_state first;	/* of the first part with extents */
	u64 nr_held;			/* by all parts */
	u32 nr_parts;			/* with extents */
	bool unsettled;			/* those parts disagree */
	bool unlinked;
	bool in_catalog;
	u32 flags;			/* these are as in &struct ocm_catalog_entry */
	s64 created;
	u64 version;
	s64 expires;
};

struct listing {
	struct xarray regions;		/* at the first free index from the hash of the UUID */
	unsigned int count;
	struct ocm_catalog_msg msg;
};

static struct listed_region *listing_find_or_add(struct listing *list, const uuid_t *uuid,
						 const struct ocm_label *label)
{
	unsigned long index = jhash(uuid, sizeof(*uuid), 0) % MAX_LISTED;
	struct listed_region *seen;

	for (; (seen = xa_load(&list->regions, index)); index++)
		if (uuid_equal(&seen->status.info.uuid, uuid))
			return seen;

	seen = list->count < MAX_LISTED ? kzalloc(sizeof(*seen), GFP_KERNEL_ACCOUNT) : NULL;
	if (!seen || xa_insert(&list->regions, index, seen, GFP_KERNEL_ACCOUNT)) {
		kfree(seen);
		return NULL;
	}
	list->count++;
	ocm_named_describe(&seen->status.info, uuid, label, 0);
	seen->status.has_parts = true;
	return seen;
}

static void status_add_donor(struct ocm_named_status *status, const struct ocm_node *node)
{
	u32 rank = READ_ONCE(node->rank), i;

	for (i = 0; i < status->nr_donors; i++)
		if (status->donor[i] == rank)
			return;
	if (rank != OCM_NO_RANK && status->nr_donors < ARRAY_SIZE(status->donor))
		status->donor[status->nr_donors++] = rank;
}

static void listed_add_part(struct listed_region *seen, const struct ocm_part_msg *msg,
			    const struct ocm_node *node)
{
	const struct ocm_part_state *state = &msg->state;

	seen->unlinked |= !!(state->flags & OCM_PART_UNLINKED);
	if (!state->nr_held || state->flags & OCM_PART_NEW)
		return;
	if (!seen->nr_parts++) {
		seen->first = *state;
		ocm_named_describe(&seen->status.info, &msg->uuid, &msg->label, state->flags);
	}
	seen->nr_held += state->nr_held;
	seen->unsettled |= state->epoch != state->committed || state->epoch != seen->first.epoch;
	status_add_donor(&seen->status, node);
}

static void listed_add_entry(struct listed_region *seen, const struct ocm_catalog_entry *entry)
{
	seen->in_catalog = true;
	if (entry->flags & OCM_CATALOG_HAS_AGE) {
		seen->flags |= OCM_CATALOG_HAS_AGE;
		seen->created = entry->created;
	}
	if (entry->version > seen->version) {
		seen->flags = (seen->flags & ~OCM_CATALOG_EXPIRES) | (entry->flags & OCM_CATALOG_EXPIRES);
		seen->version = entry->version;
		seen->expires = entry->expires;
	}
}

/* Only at the end: the wait for a silent node takes seconds. */
static void listed_set_times(struct listed_region *seen)
{
	s64 now = ocm_catalog_now();

	if (seen->flags & OCM_CATALOG_HAS_AGE)
		seen->status.age_ms = max_t(s64, now - seen->created, 1);
	if (seen->flags & OCM_CATALOG_EXPIRES)
		seen->status.expire_ms = max_t(s64, seen->expires - now, 1);
}

/* A peer that is asked again after its link failed goes on where it was: no part counts twice. */
static int listing_read_parts(struct ocm_query *query, struct ocm_peer *peer, struct listing *list)
{
	struct listed_region *seen;
	struct ocm_part_msg *msg;
	int err;

	for (;;) {
		msg = ocm_peer_request(query, peer, OCM_PART_NEXT, 0);
		msg->value = peer->cursor;
		err = ocm_part_call(peer->node, msg);
		if (err || msg->value <= peer->cursor)
			return err == -ENOENT ? 0 : err;
		peer->cursor = msg->value;

		seen = listing_find_or_add(list, &msg->uuid, &msg->label);
		if (!seen)
			return -ENOMEM;
		listed_add_part(seen, msg, peer->node);
	}
}

static int listing_read_catalog(struct ocm_peer *peer, struct listing *list)
{
	struct ocm_catalog_msg *msg = &list->msg;
	struct listed_region *seen;
	u64 cursor = 0;
	int err;

	for (;;) {
		memset(msg, 0, sizeof(*msg));
		msg->cursor = cursor;
		err = ocm_catalog_call(peer->node, OCM_CATALOG_NEXT, msg);
		if (err || msg->cursor <= cursor)
			return err == -EOPNOTSUPP ? 0 : err;
		cursor = msg->cursor;

		seen = listing_find_or_add(list, &msg->entry.uuid, &msg->entry.label);
		if (!seen)
			return -ENOMEM;
		listed_add_entry(seen, &msg->entry);
	}
}

static int listing_ask_peer(struct ocm_query *query, struct ocm_peer *peer, void *list)
{
	return listing_read_parts(query, peer, list) ?: listing_read_catalog(peer, list);
}

static bool listed_is_healthy(const struct listed_region *seen)
{
	struct ocm_geometry geo;

	ocm_geometry_init(&geo, seen->status.info.length);
	return seen->nr_parts && seen->nr_parts == seen->first.nr_parts && !seen->unsettled &&
	       seen->nr_held == (u64)geo.nr_extents * seen->status.info.copies;
}

/* Returns 1 if extents were on the move in every try, so that the map may miss some. */
static int listing_map(struct ocm_query *query, const uuid_t *uuid)
{
	int tries = MAP_TRIES, err = ocm_query_switch(query, uuid);

	if (err || !query->state.nr_parts)
		return err;
	do {
		err = ocm_query_map(query);
		if (err && err != -EAGAIN)
			return err;
		err = ocm_query_changed(query) ?: !!err;
	} while (err > 0 && --tries);
	return err;
}

/* Returns the bytes that have no replica. The padding at the end of the store is not counted. */
static u64 status_count_replicas(struct ocm_named_status *status, const struct ocm_query *query)
{
	u64 padding = status->info.length - status->info.size, missing = 0, bytes;
	u32 within, last = ocm_geometry_find(&query->geo, query->geo.length - 1, &within), index;

	for (index = 0; index < query->geo.nr_extents; index++) {
		if (query->copies[index] >= status->info.copies)
			continue;
		bytes = ocm_geometry_extent_length(&query->geo, index) - (index == last ? padding : 0);
		if (query->copies[index]) {
			status->degraded += bytes;
			status->health = OCM_DEGRADED;
		} else {
			missing += bytes;
		}
	}
	return missing;
}

/*
 * A listing that does not wait for nodes that are down may go by a dial of long ago. The nodes
 * that have the entry keep dialling its donors, so it takes their word instead.
 */
static bool listing_proves_loss(struct ocm_query *query)
{
	struct ocm_peer *peer;
	unsigned int i;

	for (i = 0; query->patience == OCM_AWAIT_UNTRIED && i < query->entry->nr_donors; i++) {
		peer = ocm_query_peer_at(query, &query->entry->donor[i]);
		if (peer && !ocm_peer_answered(peer) && !peer->dead)
			return false;
	}
	return !(query->state.flags & OCM_PART_FROZEN) && ocm_query_proves_loss(query);
}

static void status_judge(struct ocm_named_status *status, struct ocm_query *query)
{
	bool any = query->state.nr_parts;
	u64 missing = any ? status_count_replicas(status, query) : status->info.size;

	if (any && !query->nr_missing) {
		/* It cannot be opened until a quorum has left the silent donors out. */
		if (!query->stable && !ocm_query_has_quorum(query)) {
			status->health = OCM_UNREACHABLE;
			status->unreachable = status->info.size;
		}
	} else if (query->stable || listing_proves_loss(query)) {
		status->health = OCM_LOST;
		status->lost = missing;
	} else {
		status->health = OCM_UNREACHABLE;
		status->unreachable = missing;
	}
}

/* There is no map of extents that are on the move, but their number shows missing replicas. */
static void status_estimate(struct ocm_named_status *status, const struct ocm_query *query)
{
	s64 missing = (s64)query->geo.nr_extents * status->info.copies;
	const struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		if (ocm_peer_holds(query, peer))
			missing -= peer->state.nr_held;
	if (missing <= 0 || status->info.copies == 1)
		return;
	status->health = OCM_DEGRADED;
	status->degraded = min_t(u64, missing * ocm_geometry_extent_length(&query->geo, 0),
				 status->info.size);
}

static void status_set_donors(struct ocm_named_status *status, struct ocm_query *query)
{
	struct ocm_peer *peer;
	unsigned int i;

	status->nr_donors = 0;
	for (i = 0; status->health >= OCM_LOST && i < query->entry->nr_donors; i++) {
		peer = ocm_query_peer_at(query, &query->entry->donor[i]);
		if (peer)
			status_add_donor(status, peer->node);
	}
	ocm_for_each_peer(peer, query)
		if (ocm_peer_holds(query, peer))
			status_add_donor(status, peer->node);
}

/* Fills in the region's health. -ENOENT if it is not to be listed. */
static int listed_examine(struct listed_region *seen, struct ocm_query *query)
{
	struct ocm_named_status *status = &seen->status;
	int moving, err;

	if (seen->unlinked || (!seen->nr_parts && !seen->in_catalog))
		return -ENOENT;
	if (listed_is_healthy(seen))
		return 0;

	moving = listing_map(query, &status->info.uuid);
	if (moving < 0)
		return moving;
	if (query->state.flags & OCM_PART_UNLINKED)
		return -ENOENT;
	err = ocm_catalog_gather(query);
	if (err && (err != -ENOENT || !query->state.nr_parts))
		return err;
	status->has_parts = query->state.nr_parts;
	if (!status->has_parts && query->entry->flags & OCM_CATALOG_OLD_DONORS)
		return -ENOENT;

	if (!moving || query->state.nr_lost)
		status_judge(status, query);
	else
		status_estimate(status, query);
	status_set_donors(status, query);
	return 0;
}

static int listing_compare_ranks(const void *a, const void *b)
{
	return *(const u32 *)a - *(const u32 *)b;
}

static int listing_compare_names(const void *a, const void *b)
{
	const struct ocm_named_status *x = a, *y = b;

	return strcmp(x->info.name, y->info.name) ?: y->has_parts - x->has_parts;
}

/*
 * A node that could not know of a lost region may have given its name to another. The name then
 * means the one that has parts, which is sorted first, and nobody must remove it for the lost one.
 */
static void listing_hide_replaced(struct ocm_name_list *names)
{
	const struct ocm_named_status *live = NULL, *status;
	unsigned int count = 0, i;

	for (i = 0; i < names->count; i++) {
		status = &names->regions[i];
		if (status->has_parts)
			live = &names->regions[count];
		else if (status->health == OCM_LOST && live &&
			 !strcmp(live->info.name, status->info.name))
			continue;
		names->regions[count++] = *status;
	}
	names->count = count;
}

static int listing_finish(struct listing *list, struct ocm_query *query, struct ocm_name_list *names)
{
	struct listed_region *seen;
	unsigned long index;
	int err;

	names->regions = kvmalloc_array(list->count, sizeof(*names->regions), GFP_KERNEL_ACCOUNT);
	if (!names->regions)
		return -ENOMEM;
	xa_for_each(&list->regions, index, seen) {
		struct ocm_named_status *status = &seen->status;

		err = listed_examine(seen, query);
		if (err == -ENOENT)
			continue;
		if (err)
			return err;
		listed_set_times(seen);
		sort(status->donor, status->nr_donors, sizeof(u32), listing_compare_ranks, NULL);
		names->regions[names->count++] = *status;
		cond_resched();
	}
	sort(names->regions, names->count, sizeof(*names->regions), listing_compare_names, NULL);
	listing_hide_replaced(names);
	names->silent = query->nr_silent;
	names->complete = ocm_query_is_complete(query);
	return 0;
}

int ocm_named_list(struct ocm_name_list *names, enum ocm_patience patience)
{
	struct listing *list = kzalloc(sizeof(*list), GFP_KERNEL_ACCOUNT);
	struct listed_region *seen;
	struct ocm_query *query;
	unsigned long index;
	int err;

	*names = (struct ocm_name_list){};
	if (!list)
		return -ENOMEM;
	xa_init(&list->regions);
	query = ocm_query_create();
	err = PTR_ERR_OR_ZERO(query);
	if (!err) {
		query->urgent = true;
		query->patience = patience;
		err = ocm_query_all(query, listing_ask_peer, NULL, list) ?:
		      listing_finish(list, query, names);
	}
	if (err) {
		kvfree(names->regions);
		*names = (struct ocm_name_list){};
	}

	ocm_query_free(query);
	xa_for_each(&list->regions, index, seen)
		kfree(seen);
	xa_destroy(&list->regions);
	kfree(list);
	return err;
}

static void silent_node_describe(struct ocm_ioc_silent_node *silent, struct ocm_node *node, bool quorum)
{
	unsigned long time = 0;

	spin_lock_bh(&node->lock);
	silent->rank = node->rank;
	strscpy_pad(silent->name, node->names, sizeof(silent->name));
	if (node->state == OCM_NODE_DOWN)
		time = jiffies - node->down_since;
	spin_unlock_bh(&node->lock);

	silent->silent_ms = jiffies64_to_msecs(time);
	silent->wait_ms = quorum ? jiffies64_to_msecs(ocm_lease() - min(time, ocm_lease())) : -1;
}

int ocm_named_list_silent(struct ocm_ioc_silent_node **nodes)
{
	struct ocm_query *query = ocm_query_nodes();
	struct ocm_peer *peer;
	int count = 0;

	if (IS_ERR(query))
		return PTR_ERR(query);
	*nodes = kvcalloc(query->nr_silent, sizeof(**nodes), GFP_KERNEL_ACCOUNT);
	ocm_for_each_peer(peer, query)
		if (*nodes && peer->answer == OCM_PEER_SILENT)
			silent_node_describe(&(*nodes)[count++], peer->node,
					     ocm_query_has_quorum(query));
	ocm_query_free(query);
	return *nodes ? count : -ENOMEM;
}

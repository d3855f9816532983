// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each node looks after the entries of its own catalog. It unlinks the regions that have expired,
 * records where parts have moved, and replaces the copies of an entry that went with their nodes.
 */
#include <linux/jhash.h>

#include "cluster/node_list.h"
#include "named/catalog.h"
#include "named/internal.h"

#define SOON		HZ
#define RETRY_LATER	(2 * HZ)
/* Less than a link's idle time, so that heartbeats tell since when a donor is silent. */
#define ROUND_INTERVAL	(20 * HZ)
/* Nothing tells of the restart of a node to which there is no link. */
#define CHECK_INTERVAL	(600 * HZ)
/* Other nodes leave an expiry to the first donor for so long, and then take turns. */
#define HEAD_START_MS	2000
#define TURN_MS		10

struct upkeep {
	struct ocm_catalog_msg own;
	struct ocm_part_msg peek;
	struct ocm_query *query;	/* made for the first entry that needs one */
	bool check_all;
};

static atomic_t nodes_changed;
static unsigned long next_check;
static bool upkeep_stopping;

static void upkeep_work(struct work_struct *work);
static DECLARE_DELAYED_WORK(upkeep_dwork, upkeep_work);

static void upkeep_watch_donors(const struct ocm_catalog_entry *entry)
{
	struct ocm_node *node;
	unsigned int i;

	for (i = 0; i < entry->nr_donors; i++) {
		node = ocm_node_list_find(&entry->donor[i]);
		if (!node)
			continue;
		ocm_node_probe(node);
		ocm_node_put(node);
	}
}

static bool upkeep_is_first_donor(const struct ocm_catalog_entry *entry)
{
	return entry->nr_donors && !ocm_addr_cmp(&entry->donor[0], &ocm_self);
}

/* The first donor checks the copies of an entry. Other nodes do only if it cannot. */
static bool upkeep_is_left_to_donor(struct upkeep *upkeep)
{
	const struct ocm_catalog_entry *entry = &upkeep->own.entry;
	struct ocm_node *node;
	bool left;

	if (!entry->nr_donors || upkeep_is_first_donor(entry))
		return false;
	node = ocm_node_list_find(&entry->donor[0]);
	if (!node)
		return false;
	ocm_part_msg_init(&upkeep->peek, OCM_PART_PEEK, &entry->uuid);
	left = ocm_node_has_catalog(node) && !ocm_part_call(node, &upkeep->peek) &&
	       upkeep->peek.state.nr_held && upkeep->peek.state.committed == entry->epoch;
	ocm_node_put(node);
	return left;
}

static int upkeep_query(struct upkeep *upkeep)
{
	if (!upkeep->query)
		upkeep->query = ocm_query_nodes();
	return PTR_ERR_OR_ZERO(upkeep->query) ?:
	       ocm_query_switch(upkeep->query, &upkeep->own.entry.uuid);
}

/* A change of the expiry has reached every donor that has a catalog, and a quorum. */
static bool upkeep_knows_expiry(const struct ocm_query *query)
{
	const struct ocm_peer *peer;

	ocm_for_each_peer(peer, query)
		if (query->stable && peer->has_expiry && ocm_peer_holds(query, peer))
			return true;
	return ocm_query_has_quorum(query) && ocm_query_proves_loss(query);
}

/* Returns 0, or why the entry needs another try. */
static int upkeep_update(struct ocm_query *query)
{
	int err = ocm_catalog_gather(query);

	if (err)
		return err == -ENOENT ? 0 : err;
	if (query->state.flags & OCM_PART_FROZEN)
		return -EAGAIN;
	if (query->state.flags & OCM_PART_DRAFT)
		return 0;
	if (ocm_catalog_expired(query->entry))
		return upkeep_knows_expiry(query) ? ocm_query_unlink(query, 0, OCM_PART_OVERRIDE) :
						    -EHOSTUNREACH;
	/* A donor that was given this expiry would vouch for it later. */
	if (query->entry->flags & OCM_CATALOG_EXPIRES && query->stable &&
	    !upkeep_knows_expiry(query))
		return -EHOSTUNREACH;
	/* Such donors leave no trace of an unlinking, so this is not known to be a loss. */
	if (query->entry->flags & OCM_CATALOG_OLD_DONORS && !query->state.nr_parts &&
	    !query->nr_silent && ocm_query_proves_loss(query)) {
		ocm_catalog_remove(query);
		return 0;
	}
	return ocm_catalog_spread(query, false);
}

/* Every node may have the entry, and they must not all dial all nodes at the same moment. */
static u32 upkeep_expiry_delay_ms(const struct ocm_catalog_entry *entry)
{
	u32 turn = jhash(&ocm_self, sizeof(ocm_self), 0) % (ocm_node_list_size(NULL) ?: 1);

	return upkeep_is_first_donor(entry) ? 0 : HEAD_START_MS + turn * TURN_MS;
}

/* Returns the time until the entry needs to be looked at again. */
static unsigned long upkeep_entry(struct upkeep *upkeep)
{
	const struct ocm_catalog_entry *entry = &upkeep->own.entry;
	s64 left = entry->expires + upkeep_expiry_delay_ms(entry) - ocm_catalog_now();
	bool due = entry->flags & OCM_CATALOG_EXPIRES && left <= 0;
	int err = 0;

	upkeep_watch_donors(entry);
	if (due || ocm_catalog_is_outdated(&entry->uuid) ||
	    (upkeep->check_all && !upkeep_is_left_to_donor(upkeep)))
		err = upkeep_query(upkeep) ?: upkeep_update(upkeep->query);
	if (err && upkeep->check_all && !due)
		next_check = jiffies + ROUND_INTERVAL;
	if (err || due)
		return RETRY_LATER;
	if (entry->flags & OCM_CATALOG_EXPIRES && left < jiffies_to_msecs(ROUND_INTERVAL))
		return msecs_to_jiffies(left) + 1;
	return ROUND_INTERVAL;
}

static void upkeep_work(struct work_struct *work)
{
	/* A work item does not run beside itself. */
	static struct upkeep upkeep;
	unsigned long delay = 0;

	memset(&upkeep, 0, sizeof(upkeep));
	upkeep.check_all = atomic_xchg(&nodes_changed, 0) || time_after(jiffies, next_check);
	if (upkeep.check_all)
		next_check = jiffies + CHECK_INTERVAL;
	while (!READ_ONCE(upkeep_stopping) && !ocm_catalog_apply(OCM_CATALOG_NEXT, &upkeep.own)) {
		delay = min_not_zero(delay, upkeep_entry(&upkeep));
		cond_resched();
	}
	ocm_query_free(upkeep.query);
	if (delay)
		queue_delayed_work(ocm_named_wq, &upkeep_dwork, delay);
}

/* Events come in bursts, which must neither start a round each nor put the round off. */
static void upkeep_kick_work(struct work_struct *work)
{
	mod_delayed_work(ocm_named_wq, &upkeep_dwork, 0);
}

static DECLARE_DELAYED_WORK(kick_dwork, upkeep_kick_work);

void ocm_named_upkeep_node_changed(struct ocm_node *node)
{
	if (ocm_node_state(node) != OCM_NODE_DOWN && !READ_ONCE(node->returned))
		return;
	atomic_set(&nodes_changed, 1);
	queue_delayed_work(ocm_named_wq, &kick_dwork, SOON);
}

static int upkeep_notify(struct notifier_block *block, unsigned long event, void *unused)
{
	queue_delayed_work(ocm_named_wq, &kick_dwork, SOON);
	return NOTIFY_DONE;
}

static struct notifier_block catalog_listener = { .notifier_call = upkeep_notify };

void ocm_named_upkeep_init(void)
{
	next_check = jiffies + CHECK_INTERVAL;
	blocking_notifier_chain_register(&ocm_catalog_notifier, &catalog_listener);
}

void ocm_named_upkeep_exit(void)
{
	blocking_notifier_chain_unregister(&ocm_catalog_notifier, &catalog_listener);
	WRITE_ONCE(upkeep_stopping, true);
	cancel_delayed_work_sync(&kick_dwork);
	cancel_delayed_work_sync(&upkeep_dwork);
}

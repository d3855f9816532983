/* SPDX-License-Identifier: GPL-2.0-only */
/* Another machine, or this one, as a donor: it outlives any one link to it. */
#ifndef OCM_CLUSTER_NODE_H
#define OCM_CLUSTER_NODE_H

#include <linux/kref.h>
#include <linux/notifier.h>
#include <linux/oncilla_netlink.h>
#include <linux/workqueue.h>

#include "cluster/wire/wire.h"
#include "fabric/addr.h"

#define OCM_NO_RANK	U32_MAX

struct ocm_link;

struct ocm_offer {
	u64 lend;
	u64 free;
	u64 allowance;
	u64 excess;
	u64 notices;
};

struct ocm_node {
	struct kref ref;
	union ocm_addr addr;
	struct delayed_work work;	/* alone makes and ends links, and sets state */
	struct work_struct loan_work;	/* frees loans, and renews their grants */
	struct list_head up_entry;	/* under up_lock */
	bool asked;			/* by ocm_discover_all(), and not yet probed */
	u64 rtt_ns;

	/* Only the work uses these. */
	u8 account[OCM_WIRE_ACCOUNT_SIZE];	/* the secret name of our memory there */
	unsigned long last_heartbeat;
	unsigned int stale_retries;

	spinlock_t lock;		/* protects the rest, and its loans; taken from softirqs */
	u32 rank;
	char *label;			/* the name, then the domain, each with its NUL */
	u64 domain;			/* not 0 */
	enum ocm_node_state state;	/* never CONNECTING: see wanted and probing */
	int error;
	struct ocm_link *link;		/* usable only while the state is UP */
	struct ocm_link __rcu *live;	/* the same while it is, else NULL */
	u64 read;			/* bytes, on the links before that one */
	u64 written;
	u64 generation;			/* counts links; a grant is good for one */
	bool wanted;			/* an attempt should be made */
	bool probing;			/* that attempt is under way */
	bool closing;
	bool closed;
	bool stuck;
	unsigned long last_heard;
	unsigned long down_since;
	unsigned long last_used;
	unsigned long last_dial;
	unsigned long last_reminder;	/* that the donor wants memory back */
	u16 version_min;
	u16 version_max;
	u16 mtu;
	struct ocm_offer offer;
	u64 last_loan_id;
	struct list_head loans;
	struct list_head returning;	/* loans that the donor has yet to hear are free */
	struct list_head ungranted;	/* accesses that wait for a new grant */
	u64 borrowed;			/* both kinds of loan */
	u64 leaving;			/* of that, what is being moved or returned */
};

struct ocm_node_info {
	union ocm_addr addr;
	char name[OCM_MAX_NAME + 1];
	char domain[OCM_MAX_NAME + 1];
	u32 rank;
	enum ocm_node_state state;
	int error;
	u16 version_min;
	u16 version_max;
	u16 mtu;
	struct ocm_offer offer;
	u64 borrowed;
	u64 read;
	u64 written;
	u64 connects;
	u64 rtt_ns;
	unsigned long silent;
};

/* For the notifiers, which get the node and may sleep. */
enum ocm_node_event {
	OCM_NODE_STATE_CHANGED,
	OCM_NODE_LOANS_CHANGED,		/* some became reachable, unreachable, lost or unwanted */
	OCM_NODE_NOTICE,		/* it has frozen or ended a part that we use */
};

extern struct blocking_notifier_head ocm_node_notifier;

/* Woken when an attempt ends, when loans were returned, and when a node has closed. */
extern wait_queue_head_t ocm_node_wait;

struct ocm_node *ocm_node_create(const union ocm_addr *addr);

static inline struct ocm_node *ocm_node_get(struct ocm_node *node)
{
	kref_get(&node->ref);
	return node;
}

/* Any context. */
void ocm_node_put(struct ocm_node *node);

/* Gives the node a place in the list, and takes over @label. */
void ocm_node_enlist(struct ocm_node *node, u32 rank, char *label);

/* Takes its place away. Returns whether it still holds our memory. */
bool ocm_node_retire(struct ocm_node *node);

/* In two steps, so that many can close at once. Its loans are lost. */
void ocm_node_close(struct ocm_node *node);
void ocm_node_wait_closed(struct ocm_node *node);

/* Asks for one attempt to connect, unless it is connected. */
void ocm_node_probe(struct ocm_node *node);
bool ocm_node_probing(struct ocm_node *node);

/* Waits for the donor to learn what we have freed, and gets a fresh offer. Killable. */
void ocm_node_refresh(struct ocm_node *node);

static inline enum ocm_node_state ocm_node_state(const struct ocm_node *node)
{
	return READ_ONCE(node->state);
}

static inline bool ocm_node_is_up(const struct ocm_node *node)
{
	return ocm_node_state(node) == OCM_NODE_UP;
}

/* Silent for so long that other copies should take over. */
bool ocm_node_suspect(const struct ocm_node *node);

/* Has every attempt to reach it failed, for @time? */
static inline bool ocm_node_down_for(const struct ocm_node *node, unsigned long time)
{
	return ocm_node_state(node) == OCM_NODE_DOWN &&
	       time_after_eq(jiffies, READ_ONCE(node->down_since) + time);
}

/* For placement, which it also counts as a use. Returns false if it takes no new loans. */
bool ocm_node_offer(struct ocm_node *node, struct ocm_offer *offer, u64 *domain);

void ocm_node_describe(struct ocm_node *node, struct ocm_node_info *info);

/* Takes a reference to each of up to @max nodes that are up. */
unsigned int ocm_nodes_up(struct ocm_node **nodes, unsigned int max);
unsigned int ocm_nodes_nr_up(void);
/* How often a node has turned idle. It changes in one step with that node's state. */
unsigned int ocm_nodes_nr_idled(void);

/* Inside this layer. */
extern struct workqueue_struct *ocm_cluster_wq;
struct ocm_link *ocm_node_link(struct ocm_node *node);
struct ocm_link *ocm_node_link_locked(struct ocm_node *node);
struct ocm_link *ocm_node_use_link(struct ocm_node *node);
void ocm_node_kick(struct ocm_node *node);
void ocm_node_heard(struct ocm_node *node, const struct ocm_wire_offer *offer);
void ocm_node_notify(struct ocm_node *node, enum ocm_node_event event);
void ocm_node_make_ping(struct ocm_node *node, struct ocm_wire_msg *msg);
void ocm_node_work(struct work_struct *work);

static inline bool ocm_node_holds_loans(const struct ocm_node *node)
{
	return !list_empty(&node->loans) || !list_empty(&node->returning);
}

#endif

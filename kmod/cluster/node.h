/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A node is a machine in the node list, maybe this one, seen as a donor. It has at most one link
 * (link.h) at a time. The node and its loans (loan.h) outlive each link. Sizes are in bytes, and
 * times in jiffies.
 */
#ifndef OCM_CLUSTER_NODE_H
#define OCM_CLUSTER_NODE_H

#include <linux/kref.h>
#include <linux/notifier.h>
#include <linux/oncilla_netlink.h>
#include <linux/semaphore.h>
#include <linux/workqueue.h>

#include "cluster/wire/wire.h"
#include "fabric/addr.h"

#define OCM_NO_RANK	U32_MAX

/* A donor serves requests in order. A few keep it busy, and more would only delay a fault's. */
#define OCM_BULK_REQUESTS	3

struct ocm_link;

/* A &struct ocm_wire_offer in host byte order. */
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
	struct delayed_work work;	/* only this makes and ends links, and sets state */
	struct work_struct loan_work;	/* returns loans, and renews their keys */
	struct list_head up_entry;	/* under liveness.c's up_lock */
	bool probe_queued;		/* by ocm_discover_all(), and not yet probed */
	struct semaphore bulk_requests;	/* held by requests that are made many at a time */
	u64 rtt_ns;

	/* Only @work uses these. */
	u8 account[OCM_WIRE_ACCOUNT_SIZE];	/* the secret name of our memory there */
	u32 key_serial;			/* of the last link's WELCOME */
	bool renew_keys;		/* the donor may have refused one on the last link */
	unsigned long last_heartbeat;
	unsigned int stale_retries;	/* while the peer holds a connection from our last boot */

	spinlock_t lock;		/* protects the rest, and the loans; taken from softirqs */
	u32 rank;			/* position in the node list, or OCM_NO_RANK */
	char *names;			/* its name, then its failure domain's, each with a NUL */
	u64 domain;			/* equal for nodes in one failure domain; not 0 */
	enum ocm_node_state state;	/* never CONNECTING: see probe_wanted and probing */
	int error;			/* why the last link, or attempt to connect, failed */
	struct ocm_link *link;		/* usable only while the state is UP */
	struct ocm_link __rcu *live;	/* @link while the state is UP, else NULL */
	u64 read;			/* on earlier links */
	u64 written;
	u64 generation;			/* counts links */
	u64 keys_since;			/* keys from the link of this generation on are good */
	bool probe_wanted;		/* @work should make one attempt to connect */
	bool probing;			/* that attempt is under way */
	bool returned;			/* it is UP, and was DOWN before */
	bool closing;
	bool closed;
	bool stuck;			/* no other donor has room for offer.excess */
	unsigned long last_heard;
	unsigned long down_since;
	unsigned long last_used;
	unsigned long last_dial;
	unsigned long last_excess_event;	/* the notifiers were told of offer.excess */
	u16 version_min;		/* these three are from the node's last CHALLENGE */
	u16 version_max;
	u16 mtu;
	struct ocm_offer offer;		/* from the last reply */
	u64 last_loan_id;
	u64 last_expired_id;		/* loans up to this one are lost */
	struct list_head loans;
	struct list_head returning;	/* loans that were put, until their FREE is answered */
	struct list_head ungranted;	/* accesses that wait for their loan's new keys */
	u64 borrowed;			/* in @loans and @returning */
	u64 leaving;			/* of @borrowed, what is being moved or returned */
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
	OCM_NODE_NOTICE,		/* the node froze or freed a part that we use */
};

extern struct blocking_notifier_head ocm_node_notifier;

/* Woken when an attempt to connect or a link ends, loans were returned, or a node has closed. */
extern wait_queue_head_t ocm_node_wait;

static inline struct ocm_node *ocm_node_get(struct ocm_node *node)
{
	kref_get(&node->ref);
	return node;
}

/* Any context. */
void ocm_node_put(struct ocm_node *node);

/* Starts one attempt to connect, unless the node is up. Does not wait. */
void ocm_node_probe(struct ocm_node *node);
bool ocm_node_probing(struct ocm_node *node);

static inline enum ocm_node_state ocm_node_state(const struct ocm_node *node)
{
	return READ_ONCE(node->state);
}

static inline bool ocm_node_is_up(const struct ocm_node *node)
{
	return ocm_node_state(node) == OCM_NODE_UP;
}

/* Whether the node is not up, and has been silent for the suspicion time. */
bool ocm_node_suspect(const struct ocm_node *node);

/* Whether every attempt to reach the node has failed for @time. */
static inline bool ocm_node_down_for(const struct ocm_node *node, unsigned long time)
{
	return ocm_node_state(node) == OCM_NODE_DOWN &&
	       time_after_eq(jiffies, READ_ONCE(node->down_since) + time);
}

/* For placement; keeps the link from going idle. Returns false if the node takes no new loans. */
bool ocm_node_offer(struct ocm_node *node, struct ocm_offer *offer, u64 *domain);

/* For cluster/ only. ocm_node_set_rank() takes over @names. */
extern struct workqueue_struct *ocm_cluster_wq;
void ocm_node_set_rank(struct ocm_node *node, u32 rank, char *names);
/* Returns whether the node still holds loans. */
bool ocm_node_clear_rank(struct ocm_node *node);
void ocm_node_kick(struct ocm_node *node);
void ocm_node_update_offer(struct ocm_node *node, const struct ocm_wire_offer *offer);
void ocm_node_notify(struct ocm_node *node, enum ocm_node_event event);
void ocm_node_make_ping(struct ocm_node *node, struct ocm_wire_msg *msg);

/* liveness.c. Closing loses the node's loans. It has two steps, so that many can close at once. */
struct ocm_node *ocm_node_create(const union ocm_addr *addr);
void ocm_node_close(struct ocm_node *node);
void ocm_node_wait_closed(struct ocm_node *node);
void ocm_node_describe(struct ocm_node *node, struct ocm_node_info *info);

/* Takes a reference to each of up to @max nodes that are up. */
unsigned int ocm_nodes_up(struct ocm_node **nodes, unsigned int max);
unsigned int ocm_nodes_nr_up(void);
/* How often any node has gone idle. The count changes atomically with that node's state. */
unsigned int ocm_nodes_nr_idled(void);

static inline bool ocm_node_holds_loans(const struct ocm_node *node)
{
	return !list_empty(&node->loans) || !list_empty(&node->returning);
}

#endif

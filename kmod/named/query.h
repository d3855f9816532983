/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * No node owns a named region's map. Each donor knows only its own part, and a query asks all
 * nodes. A reconfiguration stamps the parts with a new epoch, and commits by telling each how
 * many parts there are. A region is *stable* when that many answer with one committed epoch: a
 * later reconfiguration would have stamped one of them. Only a stable region has I/O.
 *
 * A part whose epoch is below the highest committed one is *stale*, and is never read again.
 * Documentation/internals-sharing.rst has the invariants, which selftests/host/agreement checks.
 */
#ifndef OCM_NAMED_QUERY_H
#define OCM_NAMED_QUERY_H

#include "cluster/loan.h"
#include "cluster/named/part.h"
#include "cluster/wire/geometry.h"
#include "named/named.h"

struct ocm_catalog_entry;

enum ocm_peer_status {
	OCM_PEER_SILENT,
	OCM_PEER_REFUSING,		/* nothing listens there */
	OCM_PEER_NO_PART,
	OCM_PEER_HAS_PART,
};

struct ocm_peer {
	struct ocm_node *node;
	enum ocm_peer_status answer;
	bool tried;			/* connecting to it has failed */
	bool has_entry;			/* in its catalog */
	bool has_expiry;		/* that entry's expiry has been set or cancelled */
	bool dead;			/* another peer has found it silent for a lease */
	uuid_t uuid;			/* of the region, when asked for a name */
	u64 cursor;			/* of the last part that it gave a listing */
	struct ocm_part_state state;
	unsigned long *map;		/* the extents that it holds, once mapped */
	struct ocm_loan *freeze_handle;	/* once we have sent it a FREEZE */
};

struct ocm_query {
	uuid_t uuid;
	struct ocm_label label;		/* if any peer has a part */
	struct ocm_part_msg msg;	/* the next request, and the last answer */
	bool urgent;			/* waits only briefly for nodes that keep failing */
	enum ocm_patience patience;
	struct ocm_catalog_entry *entry;	/* from ocm_catalog_gather() */

	/* From ocm_query_summarize(). Stale parts and those without extents are not counted. */
	struct ocm_part_state state;	/* the maxima and sums of the peers' states */
	bool stable;
	unsigned int nr_silent;
	unsigned int nr_refusing;

	/* From ocm_query_map(). */
	struct ocm_geometry geo;
	u8 *copies;			/* of each extent */
	unsigned int nr_missing;

	u64 promised;			/* the highest epoch that a FREEZE has announced */
	u64 new_epoch;			/* of our reconfiguration */
	bool witnessed;			/* some nodes are absent, so peers keep @new_epoch */

	unsigned int nr_peers;
	struct ocm_peer peer[];
};

#define ocm_for_each_peer(each, query) \
	for (each = (query)->peer; each < (query)->peer + (query)->nr_peers; each++)

static inline bool ocm_peer_answered(const struct ocm_peer *peer)
{
	return peer->answer >= OCM_PEER_NO_PART;
}

static inline bool ocm_peer_holds(const struct ocm_query *query, const struct ocm_peer *peer)
{
	return peer->state.nr_held && peer->state.epoch >= query->state.committed;
}

/* For a request that is safe to repeat. */
static inline int ocm_part_retriable(int err)
{
	return err == -ENOTCONN || err == -ECONNRESET || err == -ENOENT ? -EAGAIN : err;
}

static_assert(PAGE_SIZE <= OCM_NAMED_GRANULE);

/* The length of the region's store. */
static inline u64 ocm_label_length(const struct ocm_label *label)
{
	return ocm_named_length(label->size);
}

/* With a peer for each node, and nothing asked yet. -ENETDOWN, -E2BIG or -ENOMEM. */
struct ocm_query *ocm_query_create(void);

/* Also ends its freezes. @query may be NULL or an error. */
void ocm_query_free(struct ocm_query *query);

/* Calls @ask for each node that can be reached, until @enough, which may be NULL. */
int ocm_query_all(struct ocm_query *query,
		  int (*ask)(struct ocm_query *query, struct ocm_peer *peer, void *data),
		  bool (*enough)(struct ocm_query *query), void *data);

/*
 * Peers answer one by one, so a part that is moving can be missed at both ends. This asks
 * again each peer that answered, and returns whether any answer has changed; or an error.
 */
int ocm_query_again(struct ocm_query *query,
		    int (*ask)(struct ocm_query *query, struct ocm_peer *peer, void *data));

/* Queries one region. Unless @thorough, it stops when more answers would change nothing. */
struct ocm_query *ocm_query_region(const uuid_t *uuid, bool thorough);

/* Also asks the peers that ocm_query_region() had no need of. */
int ocm_query_rest(struct ocm_query *query);

/* Finds which nodes answer within seconds, for ocm_query_switch(). */
struct ocm_query *ocm_query_nodes(void);

/* Makes @query one of the region @uuid, without waiting again for the peers that are silent. */
int ocm_query_switch(struct ocm_query *query, const uuid_t *uuid);

/* ocm_query_again(), for a query of one region. */
int ocm_query_changed(struct ocm_query *query);

void ocm_query_summarize(struct ocm_query *query);

/* Finds which peers hold each extent. */
int ocm_query_map(struct ocm_query *query);

/* Frees stale parts, and finishes an unlinking. Returns whether there was any of that. */
bool ocm_query_clean_up(struct ocm_query *query);

struct ocm_peer *ocm_query_peer(struct ocm_query *query, const struct ocm_node *node);
struct ocm_peer *ocm_query_peer_at(struct ocm_query *query, const union ocm_addr *addr);

/* Did more than half of the peers answer, not counting those that refuse connections? */
bool ocm_query_has_quorum(const struct ocm_query *query);

/* Have all nodes whose status comes before @answer in the enum been out of reach for @time? */
bool ocm_query_absent_for(const struct ocm_query *query, enum ocm_peer_status answer,
			  unsigned long time);

/* Starts a request to @peer in @query->msg, with the epoch that @peer last reported. */
struct ocm_part_msg *ocm_peer_request(struct ocm_query *query, const struct ocm_peer *peer,
				      enum ocm_part_op op, u32 flags);

/* Sends it, and updates @peer->state. A failed link and a missing part are -EAGAIN. */
int ocm_peer_call(struct ocm_query *query, struct ocm_peer *peer);

/* Sleeps for a short, random time. Returns 0, -EINTR, or past @deadline -ETIMEDOUT. */
int ocm_back_off(unsigned long deadline);

/* Evaluates @attempt, which returns an errno, until that is not -EAGAIN or @timeout is over. */
#define ocm_retry(attempt, timeout)							\
({											\
	unsigned long __deadline = jiffies + (timeout);					\
	int __err;									\
											\
	while ((__err = (attempt)) == -EAGAIN && !(__err = ocm_back_off(__deadline)))	\
		;									\
	__err;										\
})

#endif

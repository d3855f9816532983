/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Nobody owns a named region's map. Each donor knows its own part, and a census
 * asks them. A change to the parts stamps them with a new epoch, and ends by telling
 * each how many there are. So a region is *settled* when that many answer with one
 * epoch, ended: no change can have come after it. Only then is there I/O.
 *
 * An unsettled region is settled by a change that most nodes witness. Parts that
 * missed it are stale for ever.
 */
#ifndef OCM_NAMED_QUERY_H
#define OCM_NAMED_QUERY_H

#include "cluster/loan.h"
#include "cluster/named/part.h"
#include "cluster/wire/geometry.h"

enum ocm_peer_status {
	OCM_PEER_SILENT,
	OCM_PEER_REFUSING,			/* nothing listens there */
	OCM_PEER_NO_PART,
	OCM_PEER_HAS_PART,
};

struct ocm_peer {
	struct ocm_node *node;
	enum ocm_peer_status answer;
	bool tried;			/* a connection was, in vain */
	uuid_t uuid;			/* of the region, when asked for a name */
	struct ocm_part_state state;
	unsigned long *map;		/* the extents that it holds, once mapped */
	struct ocm_loan *freeze_handle;		/* the handle that froze it */
};

struct ocm_query {
	uuid_t uuid;
	struct ocm_label label;		/* if any site has a part */
	struct ocm_part_msg msg;	/* the next request, and the last answer */
	bool hasty;			/* hardly waits for nodes that keep failing */

	/* From ocm_query_summarize(). Stale parts and those without extents are not counted. */
	struct ocm_part_state state;	/* what they have between them */
	bool stable;
	unsigned int nr_silent;
	unsigned int nr_refusing;

	/* From ocm_query_map(). */
	struct ocm_geometry geo;
	u8 *copies;			/* of each extent */
	unsigned int nr_missing;

	u64 promised;			/* the highest epoch that another change meant to use */
	u64 stamp;			/* the epoch of our change */
	bool witnessed;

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

/* Of a region's store. */
static inline u64 ocm_label_length(const struct ocm_label *label)
{
	return ocm_named_length(label->size);
}

/* With a site for each node, and nothing asked yet. -ENETDOWN, -E2BIG or -ENOMEM. */
struct ocm_query *ocm_query_create(void);

/* Gives up its claims too. Takes an error as well. */
void ocm_query_free(struct ocm_query *query);

/* Calls @ask for each node that can be reached, until @enough, which may be NULL. */
int ocm_query_all(struct ocm_query *query,
		  int (*ask)(struct ocm_query *query, struct ocm_peer *peer, void *data),
		  bool (*enough)(struct ocm_query *query), void *data);

/*
 * Answers come one by one, so a part that is moving can be missed at both ends. This asks
 * those again that have answered, and returns whether any has changed its mind; or an error.
 */
int ocm_query_again(struct ocm_query *query,
		    int (*ask)(struct ocm_query *query, struct ocm_peer *peer, void *data));

/* Of one region. Unless @thorough, it stops when more answers would change nothing. */
struct ocm_query *ocm_query_region(const uuid_t *uuid, bool thorough);

void ocm_query_summarize(struct ocm_query *query);

/* Finds who holds each extent. */
int ocm_query_map(struct ocm_query *query);

/* Frees stale parts, and finishes an unlinking. Returns whether there was any of that. */
bool ocm_query_clean_up(struct ocm_query *query);

struct ocm_peer *ocm_query_peer(struct ocm_query *query, const struct ocm_node *node);

/* Did most of the nodes answer, of those where something may be listening? */
bool ocm_query_has_quorum(const struct ocm_query *query);

/* Have all nodes whose answer is below @answer been out of reach for @time? */
bool ocm_query_absent_for(const struct ocm_query *query, enum ocm_peer_status answer,
			  unsigned long time);

/* Starts a request to @peer, as it was last seen. */
struct ocm_part_msg *ocm_peer_request(struct ocm_query *query, const struct ocm_peer *peer,
				      enum ocm_part_op op, u32 flags);

/* Sends it, and keeps the state. A failed link and a missing part are -EAGAIN. */
int ocm_peer_call(struct ocm_query *query, struct ocm_peer *peer);

/* Waits a little, and not as long as a rival. Returns 0, -EINTR, or past @deadline -ETIMEDOUT. */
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

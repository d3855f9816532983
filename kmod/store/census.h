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
#ifndef OCM_STORE_CENSUS_H
#define OCM_STORE_CENSUS_H

#include "cluster/loan.h"
#include "cluster/part.h"
#include "geometry.h"

enum ocm_answer {
	OCM_SILENT,
	OCM_REFUSING,			/* nothing listens there */
	OCM_HAS_NOTHING,
	OCM_HAS_PART,
};

struct ocm_site {
	struct ocm_node *node;
	enum ocm_answer answer;
	bool tried;			/* a connection was, in vain */
	uuid_t uuid;			/* of the region, when asked for a name */
	struct ocm_part_state state;
	unsigned long *map;		/* the extents that it holds, once mapped */
	struct ocm_loan *claim;		/* the handle that froze it */
};

struct ocm_census {
	uuid_t uuid;
	struct ocm_label label;		/* if any site has a part */
	struct ocm_part_msg msg;	/* the next request, and the last answer */
	bool hasty;			/* hardly waits for nodes that keep failing */

	/* From ocm_census_tally(). Stale parts and those without extents are not counted. */
	struct ocm_part_state state;	/* what they have between them */
	bool settled;
	unsigned int nr_silent;
	unsigned int nr_refusing;

	/* From ocm_census_map(). */
	struct ocm_geometry geo;
	u8 *copies;			/* of each extent */
	unsigned int nr_missing;

	u64 promised;			/* the highest epoch that another change meant to use */
	u64 stamp;			/* the epoch of our change */
	bool witnessed;

	unsigned int nr_sites;
	struct ocm_site site[];
};

#define ocm_for_each_site(each, census) \
	for (each = (census)->site; each < (census)->site + (census)->nr_sites; each++)

static inline bool ocm_site_answered(const struct ocm_site *site)
{
	return site->answer >= OCM_HAS_NOTHING;
}

static inline bool ocm_site_holds(const struct ocm_census *census, const struct ocm_site *site)
{
	return site->state.nr_held && site->state.epoch >= census->state.floor;
}

/* For a request that is safe to repeat. */
static inline int ocm_part_retriable(int err)
{
	return err == -ENOTCONN || err == -ECONNRESET || err == -ENOENT ? -EAGAIN : err;
}

static_assert(PAGE_SIZE <= OCM_SHARE_GRANULE);

/* Of a region's store. */
static inline u64 ocm_label_length(const struct ocm_label *label)
{
	return ocm_named_length(label->size);
}

/* With a site for each node, and nothing asked yet. -ENETDOWN, -E2BIG or -ENOMEM. */
struct ocm_census *ocm_census_create(void);

/* Gives up its claims too. Takes an error as well. */
void ocm_census_free(struct ocm_census *census);

/* Calls @ask for each node that can be reached, until @enough, which may be NULL. */
int ocm_census_canvass(struct ocm_census *census,
		       int (*ask)(struct ocm_census *census, struct ocm_site *site, void *data),
		       bool (*enough)(struct ocm_census *census), void *data);

/*
 * Answers come one by one, so a part that is moving can be missed at both ends. This asks
 * those again that have answered, and returns whether any has changed its mind; or an error.
 */
int ocm_census_recount(struct ocm_census *census,
		       int (*ask)(struct ocm_census *census, struct ocm_site *site, void *data));

/* Of one region. Unless @thorough, it stops when more answers would change nothing. */
struct ocm_census *ocm_census_region(const uuid_t *uuid, bool thorough);

void ocm_census_tally(struct ocm_census *census);

/* Finds who holds each extent. */
int ocm_census_map(struct ocm_census *census);

/* Frees stale parts, and finishes an unlinking. Returns whether there was any of that. */
bool ocm_census_tidy(struct ocm_census *census);

struct ocm_site *ocm_census_site(struct ocm_census *census, const struct ocm_node *node);

/* Did most of the nodes answer, of those where something may be listening? */
bool ocm_census_has_quorum(const struct ocm_census *census);

/* Have all nodes whose answer is below @answer been out of reach for @time? */
bool ocm_census_absent_for(const struct ocm_census *census, enum ocm_answer answer,
			   unsigned long time);

/* Starts a request to @site, as it was last seen. */
struct ocm_part_msg *ocm_site_request(struct ocm_census *census, const struct ocm_site *site,
				      enum ocm_part_op op, u32 flags);

/* Sends it, and keeps the state. A failed link and a missing part are -EAGAIN. */
int ocm_site_call(struct ocm_census *census, struct ocm_site *site);

/* Waits a little, and not as long as a rival. Returns 0, -EINTR, or past @deadline -ETIMEDOUT. */
int ocm_back_off(unsigned long deadline);

#endif

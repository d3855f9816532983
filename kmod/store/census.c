// SPDX-License-Identifier: GPL-2.0-only
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "cluster/config.h"
#include "cluster/roster.h"
#include "internal.h"
#include "share.h"
#include "census.h"

/* Some callers may not swap to make room, so the charge goes through even at the limit. */
#define CENSUS_GFP	(GFP_KERNEL | OCM_GFP_CHARGE | __GFP_HIGH)

/* Probes at once. Each dead node takes a place in the neighbour table for a while. */
#define BATCH		128
/* A node that is given up is probed as ever, but not waited for if this recently tried. */
#define RECENTLY	(30 * HZ)
#define BRIEFLY		(HZ / 2)

struct ocm_census *ocm_census_create(void)
{
	unsigned int count = ocm_roster_size(NULL), i;
	struct ocm_census *census;
	struct ocm_node *node;

	if (!count)
		return ERR_PTR(-ENETDOWN);
	if (count > OCM_SHARE_MAX_NODES)
		return ERR_PTR(-E2BIG);
	/* After the ranks come removed nodes on which we have something open. */
	for (; (node = ocm_roster_at(count)); count++)
		ocm_node_put(node);

	census = kvzalloc(struct_size(census, site, count), CENSUS_GFP);
	if (!census)
		return ERR_PTR(-ENOMEM);
	for (i = 0; i < count && (node = ocm_roster_at(i)); i++) {
		bool gone = READ_ONCE(node->rank) == OCM_NO_RANK && !ocm_node_holds_loans(node);

		if (gone || ocm_census_site(census, node))
			ocm_node_put(node);
		else
			census->site[census->nr_sites++].node = node;
	}
	if (!census->nr_sites) {
		kvfree(census);
		return ERR_PTR(-ENETDOWN);
	}
	return census;
}

void ocm_census_free(struct ocm_census *census)
{
	struct ocm_site *site;

	if (IS_ERR_OR_NULL(census))
		return;
	ocm_for_each_site(site, census) {
		if (site->claim)
			ocm_loan_put(site->claim);
		kvfree(site->map);
		ocm_node_put(site->node);
	}
	kvfree(census->copies);
	kvfree(census);
}

struct ocm_site *ocm_census_site(struct ocm_census *census, const struct ocm_node *node)
{
	struct ocm_site *site;

	ocm_for_each_site(site, census)
		if (site->node == node)
			return site;
	return NULL;
}

struct canvass {
	int (*ask)(struct ocm_census *census, struct ocm_site *site, void *data);
	bool (*enough)(struct ocm_census *census);
	void *data;
};

/* Only -EINTR and -ENOMEM end the census. */
static int visit(struct ocm_census *census, struct ocm_site *site, const struct canvass *job)
{
	int err = job->ask(census, site, job->data);

	if (!err || err == -ENOENT)
		site->answer = err ? OCM_HAS_NOTHING : OCM_HAS_PART;
	else if (err == -EINTR || err == -ENOMEM)
		return err;
	else if (ocm_node_is_up(site->node))
		/* Its link has just failed, and cannot be remade until that is noticed. */
		wait_event_killable_timeout(ocm_node_wait, !ocm_node_is_up(site->node), HZ);
	return 0;
}

static bool refuses(const struct ocm_node *node)
{
	return ocm_node_state(node) == OCM_NODE_DOWN && READ_ONCE(node->error) == -ECONNREFUSED;
}

static bool hopeless(const struct ocm_node *node)
{
	return !refuses(node) && ocm_node_down_for(node, ocm_lease()) &&
	       time_before(jiffies, READ_ONCE(node->last_dial) + RECENTLY);
}

/* A failing attempt takes seconds, and the users of a region may be waiting for the census. */
static bool failed_just_now(const struct ocm_node *node)
{
	return !refuses(node) && ocm_node_down_for(node, ocm_suspicion()) &&
	       time_before(jiffies, READ_ONCE(node->last_dial) + 2 * ocm_dial_time());
}

/* Tries the nodes from @first that have failed before, or those that have not. 1: enough. */
static int visit_batch(struct ocm_census *census, const struct canvass *job, unsigned int first,
		       bool failed)
{
	unsigned int count = min_t(unsigned int, census->nr_sites - first, BATCH), i;
	unsigned long deadline = jiffies + ocm_patience();
	unsigned long soon = jiffies + BRIEFLY;
	DECLARE_BITMAP(awaited, BATCH) = {};
	DECLARE_BITMAP(brief, BATCH) = {};
	struct ocm_site *batch = &census->site[first];
	int err;

	for (i = 0; i < count; i++) {
		struct ocm_node *node = batch[i].node;

		if (batch[i].answer != OCM_SILENT || batch[i].tried ||
		    (!failed && ocm_node_state(node) == OCM_NODE_DOWN))
			continue;
		if (!hopeless(node))
			__set_bit(i, awaited);
		if (census->hasty && failed_just_now(node))
			__set_bit(i, brief);
		ocm_node_probe(node);
	}
	for_each_set_bit(i, awaited, count) {
		struct ocm_site *site = &batch[i];
		long left = (test_bit(i, brief) ? soon : deadline) - jiffies;

		if (wait_event_killable_timeout(ocm_node_wait, !ocm_node_probing(site->node),
						max(left, 0L)) < 0)
			return -EINTR;
		site->tried = !ocm_node_is_up(site->node);
		if (refuses(site->node))
			site->answer = OCM_REFUSING;
		err = site->tried ? 0 : visit(census, site, job);
		if (err)
			return err;
		if (job->enough && job->enough(census))
			return 1;
	}
	return 0;
}

int ocm_census_canvass(struct ocm_census *census,
		       int (*ask)(struct ocm_census *census, struct ocm_site *site, void *data),
		       bool (*enough)(struct ocm_census *census), void *data)
{
	const struct canvass job = { ask, enough, data };
	unsigned int round, first;
	struct ocm_site *site;
	int result = 0;

	ocm_for_each_site(site, census)
		if (!result && ocm_node_is_up(site->node))
			result = visit(census, site, &job);
	if (!result && enough)
		result = enough(census);
	for (round = 0; round < 2; round++)
		for (first = 0; !result && first < census->nr_sites; first += BATCH)
			result = visit_batch(census, &job, first, round);
	ocm_census_tally(census);
	return min(result, 0);
}

int ocm_census_recount(struct ocm_census *census,
		       int (*ask)(struct ocm_census *census, struct ocm_site *site, void *data))
{
	const struct canvass job = { .ask = ask };
	struct ocm_site *site, before;
	bool changed = false;
	int err = 0;

	ocm_for_each_site(site, census) {
		if (err || !ocm_site_answered(site))
			continue;
		before = *site;
		site->answer = OCM_SILENT;
		site->state = (struct ocm_part_state){};
		err = visit(census, site, &job);
		changed |= site->answer != before.answer || site->state.epoch != before.state.epoch ||
			   site->state.floor != before.state.floor ||
			   site->state.nr_held != before.state.nr_held;
	}
	ocm_census_tally(census);
	return err ?: changed;
}

void ocm_census_tally(struct ocm_census *census)
{
	struct ocm_part_state *all = &census->state;
	struct ocm_site *site;

	*all = (struct ocm_part_state){};
	census->nr_silent = 0;
	census->nr_refusing = 0;
	ocm_for_each_site(site, census) {
		census->nr_silent += site->answer == OCM_SILENT;
		census->nr_refusing += site->answer == OCM_REFUSING;
		all->epoch = max(all->epoch, site->state.epoch);
		all->floor = max(all->floor, site->state.floor);
		all->last_member = max(all->last_member, site->state.last_member);
		all->flags |= site->state.flags & (OCM_PART_UNLINKED | OCM_PART_FROZEN);
		all->nr_users += site->state.nr_users;
		all->nr_active += site->state.nr_active;
	}
	ocm_for_each_site(site, census) {
		if (site->state.floor == all->floor)
			all->nr_lost = max(all->nr_lost, site->state.nr_lost);
		if (ocm_site_holds(census, site)) {
			all->flags |= site->state.flags & OCM_PART_DRAFT;
			all->nr_parts++;
		}
	}
	census->settled = all->nr_parts;
	ocm_for_each_site(site, census)
		if (ocm_site_holds(census, site) &&
		    (site->state.epoch != all->floor || site->state.floor != all->floor ||
		     site->state.nr_parts != all->nr_parts))
			census->settled = false;
}

bool ocm_census_has_quorum(const struct ocm_census *census)
{
	return 2 * census->nr_silent < census->nr_sites - census->nr_refusing;
}

bool ocm_census_absent_for(const struct ocm_census *census, enum ocm_answer answer,
			   unsigned long time)
{
	const struct ocm_site *site;

	ocm_for_each_site(site, census)
		if (site->answer < answer && !ocm_node_down_for(site->node, time))
			return false;
	return true;
}

struct ocm_part_msg *ocm_site_request(struct ocm_census *census, const struct ocm_site *site,
				      enum ocm_part_op op, u32 flags)
{
	struct ocm_part_msg *msg = &census->msg;

	ocm_part_msg_init(msg, op, &census->uuid);
	msg->handle = site->claim ? site->claim->id : 0;
	msg->state.epoch = site->state.epoch;
	msg->state.flags = flags;
	if (ocm_part_has_label(op))
		msg->label = census->label;
	return msg;
}

int ocm_site_call(struct ocm_census *census, struct ocm_site *site)
{
	int err = ocm_part_call(site->node, &census->msg);

	if (!err)
		site->state = census->msg.state;
	return ocm_part_retriable(err);
}

static int peek(struct ocm_census *census, struct ocm_site *site, void *unused)
{
	int err = ocm_part_call(site->node, ocm_site_request(census, site, OCM_PART_PEEK, 0));

	if (!err) {
		site->state = census->msg.state;
		census->label = census->msg.label;
	}
	return err;
}

/* Most nodes, since only witnesses know that a region was unlinked while its parts were away. */
static bool conclusive(struct ocm_census *census)
{
	ocm_census_tally(census);
	return census->state.flags & OCM_PART_FROZEN ||
	       (census->settled && ocm_census_has_quorum(census));
}

struct ocm_census *ocm_census_region(const uuid_t *uuid, bool thorough)
{
	struct ocm_census *census = ocm_census_create();
	int err;

	if (IS_ERR(census))
		return census;
	census->uuid = *uuid;
	census->hasty = !thorough;
	err = ocm_census_canvass(census, peek, thorough ? NULL : conclusive, NULL);
	if (!err && !census->settled && !(census->state.flags & OCM_PART_FROZEN))
		err = ocm_census_recount(census, peek);
	/* It is changing under our eyes, which callers wait out as they do a claim. */
	if (err > 0)
		census->state.flags |= OCM_PART_FROZEN;
	if (err < 0) {
		ocm_census_free(census);
		return ERR_PTR(err);
	}
	return census;
}

static int map_site(struct ocm_census *census, struct ocm_site *site)
{
	unsigned int count = census->geo.nr_extents, first, i;
	struct ocm_part_msg *msg;
	int err;

	site->map = kvcalloc(BITS_TO_LONGS(count), sizeof(long), CENSUS_GFP);
	if (!site->map)
		return -ENOMEM;
	for (first = 0; first < count; first += 32 * OCM_WIRE_LIST) {
		msg = ocm_site_request(census, site, OCM_PART_MAP, 0);
		msg->index = first;
		err = ocm_part_call(site->node, msg);
		if (err || msg->state.epoch != site->state.epoch)
			return err == -EINTR ? err : -EAGAIN;
		for (i = 0; i < min(count - first, 32 * msg->count); i++) {
			if (!(msg->list[i / 32] & 1U << i % 32))
				continue;
			__set_bit(first + i, site->map);
			census->nr_missing -= !census->copies[first + i];
			census->copies[first + i] += census->copies[first + i] < U8_MAX;
		}
	}
	return 0;
}

int ocm_census_map(struct ocm_census *census)
{
	struct ocm_site *site;
	int err = 0;

	ocm_geometry_init(&census->geo, ocm_label_length(&census->label));
	census->nr_missing = census->geo.nr_extents;
	kvfree(census->copies);
	census->copies = kvzalloc(census->geo.nr_extents, CENSUS_GFP);
	if (!census->copies)
		return -ENOMEM;
	ocm_for_each_site(site, census) {
		kvfree(site->map);
		site->map = NULL;
		if (!err && ocm_site_holds(census, site))
			err = map_site(census, site);
	}
	return err;
}

bool ocm_census_tidy(struct ocm_census *census)
{
	bool unlinked = census->state.flags & OCM_PART_UNLINKED, any = false;
	struct ocm_site *site;

	ocm_for_each_site(site, census) {
		if (!site->state.nr_held)
			continue;
		if (!ocm_site_holds(census, site))
			ocm_site_request(census, site, OCM_PART_FORGET, OCM_PART_STALE);
		else if (unlinked && !(site->state.flags & OCM_PART_UNLINKED))
			ocm_site_request(census, site, OCM_PART_MARK, OCM_PART_OVERRIDE);
		else
			continue;
		ocm_part_call(site->node, &census->msg);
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

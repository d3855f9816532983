// SPDX-License-Identifier: GPL-2.0-only
/* Whether every node can borrow with its defaults, and would outlive the loss of another. */
#include <stdio.h>

#include "../lib/pool.h"
#include "../lib/units.h"
#include "verdict.h"

/* A node that has answered, and lists the same nodes as this one or does not say. */
struct borrower {
	const struct member *member;
	const char *name;
	unsigned int copies;	/* its default, or 0 if it does not say */
};

struct capacity {
	struct findings *findings;
	struct pool pool;
	struct borrower *served;
	size_t count;
};

/* A machine that is there to lend to nodes that lend nothing has no need to borrow. */
static bool is_only_donor(const struct capacity *capacity, const struct member *member)
{
	return !member->node->has[OCM_A_SELF] && member->standing >= LENDS &&
	       capacity->pool.domains[LENDS] == 1 && member->domain->members[LENDS] == 1;
}

/* Of a node with another list, only the length of that is known. */
static void check_other_list(struct node_groups *unserved, const struct record *totals)
{
	unsigned int copies = number_of(totals, OCM_A_COPIES), listed = number_of(totals, OCM_A_NODES);
	char text[128];

	if (copies == 1 || copies < listed)
		return;
	snprintf(text, sizeof(text), "%u copies need %u donors, but the node list there has %u node%s in all",
		 copies, copies, listed, plural(listed));
	groups_add(unserved, text_of(totals, FIELD_NODE), text, "list more nodes there, or use fewer --copies");
}

/* Fills capacity->served, and returns whether that has every node that needs to borrow. */
static bool find_served(struct capacity *capacity, const struct records *all_totals)
{
	const struct record *own = own_totals(all_totals);
	struct node_groups unserved = {}, only_donor = {};
	struct shortage shortage;

	for_each_record(totals, all_totals) {
		uint64_t rank = number_of(totals, OCM_A_RANK);
		struct borrower borrower = {
			.member = &capacity->pool.members[rank],
			.name = text_of(totals, FIELD_NODE),
			.copies = number_of(totals, OCM_A_COPIES),
		};

		if (own && tells_settings(own) && tells_settings(totals) &&
		    number_of(own, OCM_A_LIST_HASH) != number_of(totals, OCM_A_LIST_HASH)) {
			check_other_list(&unserved, totals);
		} else if (!pool_falls_short(&capacity->pool, borrower.member, borrower.copies ?: 1, &shortage)) {
			if (borrower.copies)
				capacity->served[capacity->count++] = borrower;
		} else if (shortage.lacking == LENDS && is_only_donor(capacity, borrower.member)) {
			groups_add(&only_donor, borrower.name, "nothing can be borrowed, since no other node lends",
				   "if programs are to run there, run 'ocmctl lend SIZE' on another node");
		} else {
			groups_add(&unserved, borrower.name, shortage.problem, shortage.fix);
		}
	}
	groups_note(&only_donor, capacity->findings, WARN, "pool");
	return !groups_note(&unserved, capacity->findings, FAIL, "pool");
}

static const char *whom(const struct capacity *capacity)
{
	return capacity->count == capacity->pool.count ? "every node" : "every node that could be judged";
}

static void note_room(const struct capacity *capacity)
{
	uint64_t least = UINT64_MAX;

	for (const struct borrower *each = capacity->served; each < capacity->served + capacity->count; each++) {
		uint64_t size = pool_largest_region(&capacity->pool, each->member, each->copies);

		least = size < least ? size : least;
	}
	note(capacity->findings, OK, "pool", NULL, "%s has room for a region of %s with its default copies; %s is free in all",
	     whom(capacity), size_label(least).text, size_label(capacity->pool.free).text);
}

static void add_one_copy(struct node_groups *groups, const struct pool *pool, const struct borrower *borrower)
{
	struct shortage shortage;

	groups_add(groups, borrower->name, "regions have one copy, so the loss of a donor loses what it holds",
		   pool_falls_short(pool, borrower->member, 2, &shortage) ?
		   "to outlive that, have three nodes or more that lend, in different failure domains, and use --copies 2" :
		   "to outlive that, use --copies 2, which takes twice the memory");
}

/* Returns the donor whose copies @borrower might find no room for, or NULL. */
static const struct member *find_too_large(const struct pool *pool, const struct borrower *borrower)
{
	for_each_member(lost, pool)
		if (lost != borrower->member && number_of(lost->node, OCM_A_USED) >
		    pool_room_for_repair(pool, borrower->member, borrower->copies, lost))
			return lost;
	return NULL;
}

static void add_repair(struct node_groups *groups, const struct pool *pool, const struct borrower *borrower)
{
	const struct member *lost;
	char *text;

	if (pool_copies_after_loss(pool, borrower->member) < borrower->copies) {
		text = xasprintf("regions outlive the loss of a donor, but too few would be left to repair them, or to create others with %u copies",
				 borrower->copies);
		groups_add(groups, borrower->name, text,
			   pool->shares_domains ? "add a donor in a new failure domain, or have three nodes that lend in each" :
			   "add a node that lends");
		free(text);
		return;
	}
	lost = find_too_large(pool, borrower);
	if (!lost)
		return;
	text = xasprintf("regions outlive the loss of %s, but there may be no room to replace the %s that it holds",
			 text_of(lost->node, OCM_A_NAME), size_label(number_of(lost->node, OCM_A_USED)).text);
	groups_add(groups, borrower->name, text, "raise 'ocmctl lend' on the other nodes, or add one");
	free(text);
}

/* Regions that have suffered already. Returns how many warnings that makes. */
static size_t check_health(struct findings *findings, const struct records *all_totals)
{
	struct node_groups groups = {};

	for_each_record(totals, all_totals) {
		if (number_of(totals, OCM_A_LOST))
			groups_add(&groups, text_of(totals, FIELD_NODE), "private regions or swap have lost data",
				   "see which with 'ocmctl regions' and 'ocmctl swapon' there");
		if (number_of(totals, OCM_A_DEGRADED))
			groups_add(&groups, text_of(totals, FIELD_NODE), "private regions or swap are short of a copy now",
				   "take no donor out until 'ocmctl regions' and 'ocmctl swapon' there show them as healthy");
	}
	return groups_note(&groups, findings, WARN, "health");
}

static void check_loss(const struct capacity *capacity, bool all_is_well)
{
	struct node_groups one_copy = {}, no_repair = {};
	size_t warnings;

	if (capacity->pool.count == 1) {
		note(capacity->findings, WARN, "redundancy", "list more nodes",
		     "this node is alone and lends to itself, so the pool adds no memory and outlives no loss");
		return;
	}
	for (const struct borrower *each = capacity->served; each < capacity->served + capacity->count; each++) {
		if (each->copies == 1)
			add_one_copy(&one_copy, &capacity->pool, each);
		else
			add_repair(&no_repair, &capacity->pool, each);
	}
	warnings = groups_note(&one_copy, capacity->findings, WARN, "redundancy");
	warnings += groups_note(&no_repair, capacity->findings, WARN, "repair");
	if (all_is_well && !warnings)
		note(capacity->findings, OK, "redundancy", NULL,
		     "on %s, regions with the default copies outlive the loss of a donor, and can be repaired",
		     whom(capacity));
}

void check_capacity(struct findings *findings, const struct records *nodes,
		    const struct records *totals)
{
	struct capacity capacity = {
		.findings = findings,
		.served = xcalloc(totals->count, sizeof(*capacity.served)),
	};
	bool all_served, healthy;

	pool_init(&capacity.pool, nodes);
	all_served = find_served(&capacity, totals);
	if (capacity.count && all_served)
		note_room(&capacity);
	healthy = !check_health(findings, totals);
	if (capacity.count)
		check_loss(&capacity, all_served && healthy);
	pool_free(&capacity.pool);
	free(capacity.served);
}

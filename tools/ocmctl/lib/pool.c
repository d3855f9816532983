// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a list of nodes can hold, by the rules of the module's placement: each copy is in another
 * failure domain, and a node lends to itself only if it is alone.
 */
#include <stdio.h>
#include <string.h>

#include "peers.h"
#include "pool.h"
#include "util.h"
#include "words.h"

static enum standing standing_of(const struct record *node)
{
	if (!node->has[OCM_A_SELF] && (in_state(node, OCM_NODE_DOWN) || in_state(node, OCM_NODE_CONNECTING)))
		return LISTED;
	if (!node->has[OCM_A_LEND])
		return HAS_ROOM;
	if (!number_of(node, OCM_A_LEND))
		return ANSWERS;
	return number_of(node, OCM_A_FREE) < POOL_MIN_FREE ? LENDS : HAS_ROOM;
}

static int compare_domains(const void *a, const void *b)
{
	return strcmp(text_of((*(struct member *const *)a)->node, OCM_A_DOMAIN),
		      text_of((*(struct member *const *)b)->node, OCM_A_DOMAIN));
}

static int compare_free(const void *a, const void *b)
{
	uint64_t x = (*(struct domain *const *)a)->free, y = (*(struct domain *const *)b)->free;

	return (x < y) - (x > y);
}

static void join_domain(struct pool *pool, struct member *member, struct domain *domain)
{
	member->domain = domain;
	for (enum standing standing = LISTED; standing <= member->standing; standing++)
		pool->domains[standing] += !domain->members[standing]++;
	domain->free += member->free;
	pool->free += member->free;
}

void pool_init(struct pool *pool, const struct records *nodes)
{
	struct member **sorted = xcalloc(nodes->count, sizeof(void *));

	*pool = (struct pool){
		.members = xcalloc(nodes->count, sizeof(*pool->members)),
		.all_domains = xcalloc(nodes->count, sizeof(*pool->all_domains)),
		.by_free = xcalloc(nodes->count, sizeof(void *)),
	};
	for_each_record(node, nodes) {
		struct member *member = &pool->members[pool->count];

		if (!node->has[OCM_A_RANK])
			continue;
		*member = (struct member){ .node = node, .standing = standing_of(node) };
		member->free = member->standing == HAS_ROOM ? number_of(node, OCM_A_FREE) : 0;
		sorted[pool->count++] = member;
	}

	qsort(sorted, pool->count, sizeof(void *), compare_domains);
	for (size_t i = 0; i < pool->count; i++) {
		bool shared = i && sorted[i]->node->has[OCM_A_DOMAIN] &&
			      !compare_domains(&sorted[i - 1], &sorted[i]);

		pool->shares_domains |= shared;
		join_domain(pool, sorted[i], &pool->all_domains[pool->domains[LISTED] - shared]);
	}
	for (size_t i = 0; i < pool->domains[LISTED]; i++) {
		pool->by_free[i] = &pool->all_domains[i];
		pool->lone_domains += pool->all_domains[i].members[HAS_ROOM] == 1;
	}
	qsort(pool->by_free, pool->domains[LISTED], sizeof(void *), compare_free);
	free(sorted);
}

void pool_free(struct pool *pool)
{
	free(pool->members);
	free(pool->all_domains);
	free(pool->by_free);
}

/* Whether @borrower is counted among those of @standing, though it cannot use itself. */
static bool counts_itself(const struct pool *pool, const struct member *borrower,
			  enum standing standing)
{
	return pool->count > 1 && borrower->standing >= standing;
}

static size_t domains_for(const struct pool *pool, const struct member *borrower,
			  enum standing standing)
{
	return pool->domains[standing] -
	       (counts_itself(pool, borrower, standing) && borrower->domain->members[standing] == 1);
}

/* Names the donors of @borrower that just miss @standing. */
static char *explain_standing(const struct pool *pool, const struct member *borrower,
			      enum standing standing)
{
	static const char *const verbs[STANDINGS][2] = {
		[ANSWERS] = { "does not answer", "do not answer" },
		[LENDS] = { "lends nothing", "lend nothing" },
		[HAS_ROOM] = { "is full", "are full" },
	};
	struct words names = {};
	char *brief, *text;

	if (standing == LISTED)
		return xstrdup(pool->count > 1 ? "a node does not lend to itself" : "it is the only node");
	for_each_member(donor, pool)
		if (donor->standing == standing - 1 && (donor != borrower || pool->count == 1))
			words_add(&names, text_of(donor->node, OCM_A_NAME));
	brief = words_brief(&names);
	text = xasprintf("%s %s", brief, verbs[standing][names.count > 1]);
	words_free(&names);
	free(brief);
	return text;
}

bool pool_falls_short(const struct pool *pool, const struct member *borrower, unsigned int copies,
		      struct shortage *shortage)
{
	static const char *const fixes[STANDINGS] = {
		[LISTED] = "list more nodes",
		[ANSWERS] = "bring up the nodes that 'ocmctl nodes' shows as down",
		[LENDS] = "run 'ocmctl lend SIZE' on a node that lends nothing",
		[HAS_ROOM] = "free some memory, or raise 'ocmctl lend' on a node that is full",
	};
	size_t usable = domains_for(pool, borrower, HAS_ROOM), len;
	bool by_domain = pool->shares_domains && copies > 1;
	enum standing lacking = LISTED;
	char *why;

	if (usable >= copies)
		return false;
	while (domains_for(pool, borrower, lacking) >= copies)
		lacking++;
	shortage->lacking = lacking;
	why = explain_standing(pool, borrower, lacking);
	snprintf(shortage->problem, sizeof(shortage->problem), "%u %s %u %s%s, but there %s %zu (%s)",
		 copies, copies == 1 ? "copy needs" : "copies need", copies,
		 by_domain ? "failure domains with donor" : "donor", plural(copies),
		 usable == 1 ? "is" : "are", usable,
		 by_domain && lacking == LISTED ? "see domain= in the node file" : why);
	free(why);

	len = snprintf(shortage->fix, sizeof(shortage->fix), "%s%s", fixes[lacking],
		       by_domain && lacking == LISTED ? " in other domains" : "");
	if (usable)
		snprintf(shortage->fix + len, sizeof(shortage->fix) - len, ", or use --copies %zu", usable);
	return true;
}

static uint64_t own_free(const struct pool *pool, const struct member *borrower)
{
	return counts_itself(pool, borrower, HAS_ROOM) ? borrower->free : 0;
}

/* What @borrower could get from the @count domains with most, leaving out @skipped. */
static uint64_t free_in_largest(const struct pool *pool, const struct member *borrower,
				size_t count, const struct domain *skipped)
{
	uint64_t sum = 0, least = UINT64_MAX;
	size_t taken = 0;

	/* The borrower's domain may lose its place, so take one more and drop the least. */
	for (size_t i = 0; i < pool->domains[LISTED] && taken <= count; i++) {
		const struct domain *domain = pool->by_free[i];
		uint64_t bytes = domain->free - (domain == borrower->domain ? own_free(pool, borrower) : 0);

		if (domain == skipped)
			continue;
		sum += bytes;
		least = bytes < least ? bytes : least;
		taken++;
	}
	return taken > count ? sum - least : sum;
}

uint64_t pool_largest_region(const struct pool *pool, const struct member *borrower,
			     unsigned int copies)
{
	uint64_t all = pool->free - own_free(pool, borrower), largest = UINT64_MAX;

	/* However much some domains have, they take one copy each, and the others take the rest. */
	for (unsigned int whole = 0; whole < copies; whole++) {
		uint64_t size = (all - free_in_largest(pool, borrower, whole, NULL)) / (copies - whole);

		largest = size < largest ? size : largest;
	}
	return largest;
}

size_t pool_copies_after_loss(const struct pool *pool, const struct member *borrower)
{
	size_t lone = pool->lone_domains, in_own = borrower->domain->members[HAS_ROOM];

	if (counts_itself(pool, borrower, HAS_ROOM))
		lone = lone - (in_own == 1) + (in_own == 2);
	return domains_for(pool, borrower, HAS_ROOM) - !!lone;
}

uint64_t pool_room_for_repair(const struct pool *pool, const struct member *borrower,
			      unsigned int copies, const struct member *lost)
{
	return pool->free - own_free(pool, borrower) - lost->free -
	       free_in_largest(pool, borrower, copies - 1, lost->domain);
}

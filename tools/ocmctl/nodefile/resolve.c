// SPDX-License-Identifier: GPL-2.0-only
/* Choosing each node's address, and finding this machine among them. */
#include <limits.h>
#include <netdb.h>
#include <search.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "../lib/lookup.h"
#include "../lib/rdma.h"
#include "resolve.h"

struct resolver {
	struct nodefile *file;
	const struct naming *naming;
	struct lookup *lookups;		/* by rank */
	char hostname[HOST_NAME_MAX + 1];
	long self;
	const struct local_addr *own;	/* the address that this node will use */
	/*
	 * With --interface: the address that this node's name resolves to, if it is on
	 * another network but has the same host part as @own. Peers are then renumbered
	 * from that network to @own's.
	 */
	const struct local_addr *alias;
};

#define die_at(r, rank, format, ...) \
	die("%s:%u: " format, (r)->file->source, (r)->file->nodes[rank].line, __VA_ARGS__)

void naming_set_option(struct naming *naming, int option, const char *value)
{
	if (option == OPT_INTERFACE)
		naming->interface = value;
	else if (option == OPT_SUFFIX)
		naming->suffix = value;
}

static char *name_to_look_up(const struct node *node, const char *suffix)
{
	int label = strcspn(node->name, ".");
	struct addr addr;

	if (node->address || !suffix || addr_parse(&addr, node->name))
		return xstrdup(node->address ?: node->name);
	/* A suffix with a dot names the whole domain. */
	return xasprintf("%.*s%s%s", label, node->name, suffix,
			 strchr(suffix, '.') ? "" : node->name + label);
}

/* The first address of @lookup that is this machine's, one with an RDMA device if any has. */
static const struct local_addr *local_addr_of(const struct lookup *lookup)
{
	const struct local_addr *first = NULL;
	struct rdma_port port;

	for (size_t i = 0; i < lookup->count; i++) {
		const struct local_addr *local = local_addr_find(&lookup->addrs[i]);

		if (local && (lookup->count == 1 || rdma_find_port(local->interface, &port)))
			return local;
		first = first ?: local;
	}
	return first;
}

static bool is_loopback(const struct lookup *lookup)
{
	for (size_t i = 0; i < lookup->count; i++)
		if (!addr_is_loopback(&lookup->addrs[i]))
			return false;
	return true;
}

static void find_self(struct resolver *r)
{
	const struct node *nodes = r->file->nodes;

	for (size_t rank = 0; rank < r->file->count; rank++) {
		const struct local_addr *local = local_addr_of(&r->lookups[rank]);

		if (local && r->own && local != r->own)
			die_at(r, rank, "%s and %s are both this machine, at different addresses: list it once",
			       nodes[r->self].name, nodes[rank].name);
		if (local && !r->own) {
			r->self = rank;
			r->own = local;
		}
	}
	for (size_t rank = 0; r->self < 0 && rank < r->file->count; rank++)
		if (is_loopback(&r->lookups[rank]) || same_host(nodes[rank].name, r->hostname))
			r->self = rank;
}

static bool shares_subnet_with_peer(const struct resolver *r, const struct local_addr *local)
{
	for (size_t rank = 0; rank < r->file->count; rank++)
		for (size_t i = 0; i < r->lookups[rank].count; i++)
			if (addr_in_subnet(&r->lookups[rank].addrs[i], local))
				return true;
	return false;
}

/* The likeliest address of this machine, on @interface unless that is NULL. */
static const struct local_addr *best_local_addr(const struct resolver *r, const char *interface)
{
	const struct local_addr *best = NULL;
	struct rdma_port port;
	int best_score = -1;

	for (const struct local_addr *local = local_addrs(); local->addr.len; local++) {
		int score;

		if (interface && strcmp(interface, local->interface) != 0)
			continue;
		score = 8 * shares_subnet_with_peer(r, local) +
			4 * rdma_find_port(local->interface, &port) +
			2 * (local->addr.len == (r->own ? r->own->addr.len : 4)) + local->running;
		if (score > best_score) {
			best = local;
			best_score = score;
		}
	}
	return best;
}

/* @addr with the network part of @to. The longer of the two prefixes is replaced. */
static struct addr renumber(const struct addr *addr, const struct local_addr *from,
			    const struct local_addr *to)
{
	struct addr result = *addr;

	for (size_t i = 0; i < addr->len; i++) {
		uint8_t mask = from->mask.bytes[i] | to->mask.bytes[i];

		result.bytes[i] = (to->addr.bytes[i] & mask) | (addr->bytes[i] & ~mask);
	}
	return result;
}

static void choose_own_addr(struct resolver *r)
{
	const char *interface = r->naming->interface;
	const struct local_addr *named = r->own;
	struct addr alias;

	if (interface && !(named && !strcmp(named->interface, interface))) {
		if (!if_nametoindex(interface))
			die("%s has no interface %s: see 'ip address'", r->hostname, interface);
		r->own = best_local_addr(r, interface);
		if (!r->own)
			die("%s has no address on %s: give it one", r->hostname, interface);
		if (!named)
			return;
		alias = renumber(&named->addr, named, r->own);
		if (!addr_compare(&alias, &r->own->addr))
			r->alias = named;
	} else if (!named && r->self >= 0 && is_loopback(&r->lookups[r->self])) {
		/* Debian gives a machine's own name the address 127.0.1.1. */
		r->own = best_local_addr(r, NULL);
		if (!r->own)
			die("%s has only loopback addresses, which RDMA cannot use: give an interface an address",
			    r->hostname);
	}
}

/* Whether @addr has the same network part as r->alias, as renumber() sees it. */
static bool is_numbered_like(const struct addr *addr, const struct resolver *r)
{
	struct addr same = renumber(addr, r->own, r->alias);

	return addr->len == r->alias->addr.len && !addr_compare(&same, addr);
}

static struct addr choose_addr(const struct resolver *r, size_t rank)
{
	const struct lookup *lookup = &r->lookups[rank];
	const struct node *node = &r->file->nodes[rank];
	const struct addr *best = NULL;
	int best_score = -1;

	if ((long)rank == r->self && r->own)
		return r->own->addr;
	for (size_t i = 0; i < lookup->count; i++) {
		const struct addr *addr = &lookup->addrs[i];
		int score = r->own ? 2 * addr_in_subnet(addr, r->own) +
				     (addr->len == r->own->addr.len) : addr->len == 4;

		if (addr_is_routable(addr) && score > best_score) {
			best = addr;
			best_score = score;
		}
	}
	if (!best)
		die_at(r, rank, "%s is %s, where other nodes cannot reach it: add addr=ADDRESS to its line",
		       node->name, addr_label(&lookup->addrs[0]).text);
	if (!r->naming->interface || !r->own || node->address || r->naming->suffix ||
	    addr_in_subnet(best, r->own))
		return *best;
	for (size_t i = 0; r->alias && i < lookup->count; i++)
		if (is_numbered_like(&lookup->addrs[i], r))
			return renumber(&lookup->addrs[i], r->alias, r->own);
	die_at(r, rank, "%s is %s, which is not on the network of %s: add addr=ADDRESS to its line, or use --suffix",
	       node->name, addr_label(best).text, r->naming->interface);
}

/* Two names for one address are one node, whose rank is the first's. */
static void drop_repeats(struct resolver *r)
{
	struct node *nodes = r->file->nodes;
	void *by_addr = NULL;
	long self = r->self;
	size_t kept = 0;

	for (size_t rank = 0; rank < r->file->count; rank++) {
		struct addr **found;
		struct node *first;

		nodes[kept] = nodes[rank];
		found = must(tsearch(&nodes[kept].addr, &by_addr, addr_compare));
		first = (struct node *)((char *)*found - offsetof(struct node, addr));
		if ((long)rank == self)
			r->self = first - nodes;
		if (first == &nodes[kept]) {
			kept++;
			continue;
		}
		warnx("%s:%u: %s has the address of %s, so they count as one node", r->file->source,
		      nodes[kept].line, nodes[kept].name, first->name);
		node_free(&nodes[kept]);
	}
	tdestroy(by_addr, free_nothing);
	r->file->count = kept;
}

long resolve_nodes(struct nodefile *file, const struct naming *naming, bool required)
{
	struct resolver r = { .file = file, .naming = naming, .self = -1 };
	const struct lookup *failed;

	gethostname(r.hostname, sizeof(r.hostname) - 1);
	r.lookups = xcalloc(file->count, sizeof(*r.lookups));
	for (size_t rank = 0; rank < file->count; rank++)
		r.lookups[rank].name = name_to_look_up(&file->nodes[rank], naming->suffix);
	failed = lookup_all(r.lookups, file->count);
	if (failed)
		die_at(&r, failed - r.lookups, "cannot find the address of %s: %s; correct the name, or add addr=ADDRESS to its line",
		       failed->name, gai_strerror(failed->error));

	find_self(&r);
	choose_own_addr(&r);
	if (required && r.self < 0)
		die("this machine, %s, is not in %s by name or by address: add it", r.hostname,
		    file->source);
	if (required && !r.own)
		die_at(&r, r.self, "%s is %s, but no interface of this machine has that address: correct it, or use --interface",
		       file->nodes[r.self].name, addr_label(&r.lookups[r.self].addrs[0]).text);

	for (size_t rank = 0; rank < file->count; rank++)
		file->nodes[rank].addr = choose_addr(&r, rank);
	for (size_t rank = 0; rank < file->count; rank++)
		free(r.lookups[rank].name);
	free(r.lookups);
	drop_repeats(&r);
	return r.self;
}

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For tests in which this machine only borrows, and nodes 1 and up are donors
 * that get disturbed. Whatever is done to a node through these is undone by the
 * next donors_up(), or when the program ends.
 */
#ifndef SELFTESTS_DONORS_H
#define SELFTESTS_DONORS_H

#include "genl.h"
#include "region.h"

/* As in sh/lib.sh. */
#define POOL_KEY	"/run/oncilla-test.key"
#define POOL_NODEFILE	"/run/oncilla-test.nodes"

/* A donor holds a region in pieces of this size. */
#define STRIPE		(512 * KiB)

/* For path_shape(): about a MiB a second, so that a repair or a drain can be watched. */
#define SLOWLY		"rate 8mbit"

/* Skips the program unless it may disturb @count donors. Later nodes are left out. */
void require_donors(int count);
/* Call after require_donors() to use path_shape(). The nodes' names must give IPv4 addresses. */
void require_shaping(void);

/* Starts every node afresh with these options of "ocmctl up"; node 0 lends nothing. */
PRINTF(1) void donors_up(const char *options, ...);
/* Restarts one donor, so that it forgets what it held. @more adds to the options. */
void donor_restart(int node, const char *more);
void donor_lend(int node, uint64_t bytes);
/*
 * Changes this node's timeout. Shorten it only once the path is cut, and lengthen it
 * before that is mended: on a busy machine, healthy I/O can miss a short one.
 */
void set_timeout(uint32_t ms);

void donor_kill(int node);
/* Boots it, running or not, and brings it up. */
void donor_boot(int node);
void donor_freeze(int node, bool frozen);

enum direction { TO_DONOR = 1, FROM_DONOR = 2, BOTH_WAYS = 3 };

/* Puts netem with @options between us and @node. */
void path_shape(int node, enum direction direction, const char *options);
void path_restore(int node);

static inline void path_cut(int node, enum direction direction)
{
	path_shape(node, direction, "loss 100%");
}

/* Deletes the software RDMA device of @node, or adds it again. Needs no require_donors(). */
void rdma_link(int node, bool present);

/* An attribute of @node as this machine sees it, such as OCM_A_BORROWED. */
uint64_t node_number(int node, int type);

static inline uint64_t borrowed(int node)
{
	return node_number(node, OCM_A_BORROWED);
}

/* Adds a node at the address of @node to an UP request. */
void put_node(struct genl_msg *msg, int node, const char *name, uint16_t port);
/* Tries @node once, and returns 0 or why it failed. */
int node_probe(int node);

/* Mapped, and all zeros. A @node of -1 leaves the choice of donor to the module. */
struct region region_with(size_t length, unsigned int copies, int node);
/* As region_with(), holding the pattern @seed, with nothing in local memory. */
struct region region_filled(size_t length, unsigned int copies, int node, unsigned int seed);
/* Reads it from the donors, and compares. */
bool region_holds(const struct region *r, unsigned int seed);
/* The errno of creating such a region, which is not kept. */
int create_error(size_t length, unsigned int copies, int node);

static inline unsigned int region_health(const struct region *r)
{
	return region_query(r->fd).out_health;
}

/* Where the programs of helpers/ are, on every node. */
const char *helper_dir(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_PEERS_H
#define OCMCTL_PEERS_H

#include "pool.h"

#define ALL_RANKS	(-1L)

static inline bool in_state(const struct record *node, enum ocm_node_state state)
{
	return number_of(node, OCM_A_STATE) == state;
}

static inline bool has_rank(const struct record *node, uint64_t rank)
{
	return node->has[OCM_A_RANK] && number_of(node, OCM_A_RANK) == rank;
}

/* Starts connecting to one node, or to ALL_RANKS. */
void peers_probe(long rank);
/* Waits up to @wait_ms until @rank (or ALL_RANKS) has finished connecting, and lists the nodes. */
void peers_wait(struct records *nodes, long rank, uint32_t wait_ms);

/* A few words on why @node is not connected, or NULL if nothing is known to be wrong. */
const char *peer_reason(const struct record *node);
/* For a node with a peer_reason(): a full description, to be freed, and what to do about it. */
char *peer_problem(const struct record *node, const struct record *status);
const char *peer_fix(const struct record *node);
/* Warns of the nodes with a problem, or only of the mismatched. Long lists are cut. */
void peers_report(const struct records *nodes, const struct record *status, bool only_mismatched);

/*
 * Whether this node has too few donors for @copies, by what the module has heard of them. If
 * @copies is 0 it is the node's default.
 */
bool peers_fall_short(unsigned int copies, struct shortage *shortage);
/* If a lack of donors that lend explains why a region failed with @error, says so; else NULL. */
const char *peers_explain(int error, unsigned int copies);

/* Adds the node's name and rank to each record that has an address. */
void peers_name(struct records *records);

#endif

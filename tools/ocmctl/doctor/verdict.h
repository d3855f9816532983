/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The findings about the pool as a whole. @nodes are as survey_nodes() leaves them, and @totals are
 * the answers of that survey.
 */
#ifndef OCMCTL_DOCTOR_VERDICT_H
#define OCMCTL_DOCTOR_VERDICT_H

#include "../lib/findings.h"
#include "../lib/words.h"

/* Whether each node can borrow with its defaults, and what the loss of a node would do. */
void check_capacity(struct findings *findings, const struct records *nodes,
		    const struct records *totals);
/* Whether the nodes have the same release, node list and settings. */
void check_agreement(struct findings *findings, const struct records *totals);

/* Release 1.0.0 answers a survey without its settings. */
static inline bool tells_settings(const struct record *totals)
{
	return totals->has[OCM_A_LIST_HASH];
}

static inline struct record *own_totals(const struct records *all_totals)
{
	for_each_record(totals, all_totals)
		if (totals->has[OCM_A_SELF])
			return totals;
	return NULL;
}

/* The nodes of which one and the same thing is said. */
struct node_group {
	char *text;
	char *fix;
	struct words names;
};

struct node_groups {
	struct node_group *at;
	size_t count;
};

#define for_each_group(pos, list) \
	for (struct node_group *(pos) = (list)->at; (pos) && (pos) < (list)->at + (list)->count; (pos)++)

/* Adds the node @name to the group that has @text and @fix, or to a new one. */
void groups_add(struct node_groups *groups, const char *name, const char *text, const char *fix);
/* Notes "on NAMES, text" for each group, and frees them. Returns how many there were. */
size_t groups_note(struct node_groups *groups, struct findings *findings, enum severity severity,
		   const char *check);
void groups_free(struct node_groups *groups);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_LIVE_SURVEY_H
#define OCMCTL_LIVE_SURVEY_H

#include "../command.h"
#include "../lib/table.h"

#define SURVEY_TIMEOUT_MS	3000
#define TOPIC(topic)		(1U << (topic))
/* Uses of regions and of swap. Both are stored under OCM_TOPIC_USES; the latter have no OCM_A_ID. */
#define ALL_USES		(TOPIC(OCM_TOPIC_USES) | TOPIC(OCM_TOPIC_SWAPPERS))

/* Which nodes to ask, from the command line. */
struct scope {
	uint32_t timeout_ms;
	bool local;
	char **names;
	size_t count;
};

enum { OPT_NODE = OPT_OWN, OPT_LOCAL, OPT_TIMEOUT, OPT_AFTER_SCOPE };

#define SCOPE_OPTIONS						\
	{ "node", required_argument, NULL, OPT_NODE },		\
	{ "local", no_argument, NULL, OPT_LOCAL },		\
	{ "timeout", required_argument, NULL, OPT_TIMEOUT }

#define SCOPE_HELP(seconds)							\
	"  --node LIST          ask only these nodes, by name or rank\n"	\
	"  --local              ask only this node\n"				\
	"  --timeout SECONDS    how long a node may take to answer (" seconds ")\n"

/* As next_option(), but deals with SCOPE_OPTIONS too. */
int scope_next_option(struct scope *scope, int argc, char **argv, const struct option *options);

/* Every record has FIELD_NODE, OCM_A_RANK and FIELD_TAKEN_NS. Records are sorted by rank. */
struct survey {
	struct records found[__OCM_TOPIC_COUNT];
	struct records silent;		/* nodes that failed to answer, with FIELD_REASON */
	size_t asked;
	size_t listed;			/* nodes in the list of the node that asked */
};

/* Asks the nodes in parallel about a set of TOPIC()s. Replaces what @survey held. */
void survey_take(struct survey *survey, const struct scope *scope, unsigned int topics);
/*
 * Takes the totals of this node, and of those of @nodes that are up or idle. Their records in
 * @nodes get a fresh LEND and FREE, and as USED what they lend to all borrowers.
 */
void survey_nodes(struct survey *survey, struct records *nodes, uint32_t timeout_ms);
/* Has each node kill the processes of @job. The answers are stored under OCM_TOPIC_TOTALS. */
void survey_release(struct survey *survey, const struct scope *scope, const char *job);
/* Ends the program unless the caller may release jobs. */
void survey_require_admin(void);
void survey_free(struct survey *survey);

/* Prints the tables, and then the silent nodes. */
void survey_print(const struct survey *survey, const struct listing *listings, size_t count);

#endif

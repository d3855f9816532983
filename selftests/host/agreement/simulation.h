/* SPDX-License-Identifier: GPL-2.0-only */
/* One run of the simulation, as the tests see it. Documentation/internals-sharing.rst explains it. */
#ifndef AGREEMENT_SIMULATION_H
#define AGREEMENT_SIMULATION_H

#include <stdbool.h>

enum profile {
	/* Each random run has lost and delayed messages, drained donors and killed tasks. */
	MESSAGES,
	PARTITIONS,			/* often, and overlapping */
	OUTAGES,			/* long partitions, one at a time */
	RESTARTS,
	PARTITIONS_AND_RESTARTS,
	/* See scripts.c. */
	FIRST_SCRIPT,
	OPEN_IN_MINORITY = FIRST_SCRIPT,
	RESTART_WHILE_FROZEN,
	LATE_WRITE,
	ONLY_A_NEW_PART_ANSWERS,
	UNLINK_WHILE_FORGETTING,
	STALE_WITNESS,
	NR_PROFILES
};

enum invariant {
	ANY_INVARIANT,
	UNIQUE_EPOCH,
	LINEAGE,
	UNIQUE_NAME,
	UNLINK_IS_FINAL,
	FENCING,
	ONE_WRITER,
	DURABILITY,
	NO_NEEDLESS_LOSS,
	MEMBERSHIP,
	REMEMBERED_LOSS,
	PROGRESS,
	NR_INVARIANTS
};

enum counter {
	CREATIONS,
	MOVES,
	RECOVERIES,
	COMMITS,
	CONTENDED_FREEZES,
	CONTENDED_NAMES,
	REFUSED_JOINS,
	STALE_PARTS_FREED,
	UNLINKS,
	READS,
	WRITES,
	LOST_REQUESTS,
	LOST_REPLIES,
	DELAYS,
	DRAINS,
	KILLS,
	SPLITS,
	WITNESSES,
	EXTENTS_GIVEN_UP,
	EXPIRED_MEMBERS,
	REFUSED_ACCESSES,
	CRASHES,
	REFUSED_CONNECTIONS,
	/* These are rare, and a short test need not see them. */
	FIRST_RARE_COUNTER,
	NAMES_GIVEN_TWICE = FIRST_RARE_COUNTER,
	REGIONS_FORGOTTEN,
	SECOND_WRITERS,
	NR_COUNTERS
};

struct simulation {
	enum profile profile;
	enum invariant only;		/* the others are not checked, unless ANY_INVARIANT */
	unsigned long seed;		/* of the last run */
	enum invariant violated;	/* by the last run, or ANY_INVARIANT */
	char violation[200];
	unsigned long count[NR_COUNTERS];	/* summed over the runs */
};

extern const char *const profile_names[NR_PROFILES];
extern const char *const invariant_names[NR_INVARIANTS];
extern const char *const counter_names[NR_COUNTERS];

/* Returns false if an invariant was violated. With @print_trace, prints what happens. */
bool simulate(struct simulation *simulation, unsigned long seed, bool print_trace);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* A machine runs the module. One that is off is silent, and one that is booting refuses. */
#ifndef AGREEMENT_MACHINE_H
#define AGREEMENT_MACHINE_H

#include "kernel/kernel.h"

#include "fabric/addr.h"

/* The settings of every node. They are short, so that a run sees many leases end. */
#define SUSPICION	(1 * SECOND)
#define LEASE		(6 * SECOND)
#define TIMEOUT		(6 * SECOND)

#define MAX_EXTENTS		3
#define CLIENTS_PER_MACHINE	2
#define MAX_CLIENTS		(CLIENTS_PER_MACHINE * MAX_MACHINES)

/* What a client writes. The serials of its writes rise. */
struct version {
	u32 serial;
	u32 epoch;			/* that its node was attached at */
};

/* Stands for all the bytes of an extent. Each client writes to its own slot. */
struct page {
	struct version slot[MAX_CLIENTS];
	struct part_record *part;	/* that has adopted it; see history.h */
	unsigned int index;		/* in that part */
};

enum power { OFF, BOOTING, RUNNING };

struct machine_state {
	enum power power;
	unsigned int crashes;
	s64 booted;
};

extern int nr_machines;
extern struct machine_state machine_state[MAX_MACHINES];

void machine_addr(int machine, union ocm_addr *addr);
int machine_at(const union ocm_addr *addr);

/* These are for a timer's function. */
void machine_boot(int machine);
void machine_crash(int machine);
void machine_set_lending(int machine, bool lends);
u64 machine_lent(int machine);

bool any_machine_down_since(s64 time);

/* Has it been off or booting at any time since @time? */
static inline bool machine_down_since(int machine, s64 time)
{
	return machine_state[machine].power != RUNNING || machine_state[machine].booted > time;
}

#endif

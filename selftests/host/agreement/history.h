/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What has happened in a run, as no node can know it. The invariants are checked against this.
 *
 * A configuration is *established* at the moment when all of its parts have committed it, which
 * is when I/O can start. A part is *current* if its extents are those of the last established
 * configuration, or were copied from such a part.
 */
#ifndef AGREEMENT_HISTORY_H
#define AGREEMENT_HISTORY_H

#include "machine.h"

#include "donor/named/part.h"

#define MAX_MEMBER_IDS	16384

/* One try by one task at a reconfiguration or an unlinking, with the queries before it. */
struct attempt {
	unsigned int number;
	int machine;
	s64 began;
	bool acting;			/* it has gone beyond queries */
	unsigned int frozen;		/* a bit for each machine */
	unsigned int witnesses;		/* likewise, of its unlinking */
	bool marked_extents;		/* so it did not unlink a region that counted as lost */
	struct region *region;		/* that it has reached */
	u64 epoch;			/* that it has stamped */
	struct attempt *earlier;	/* that stamped the same region */
	bool moved;			/* an extent */
	bool committing;
};

struct region {
	struct list_head entry;
	uuid_t uuid;
	struct ocm_label label;
	char title[16];			/* its name and a number */
	unsigned int nr_extents;

	struct attempt *stamped;	/* the last attempt that did */
	struct attempt *established;	/* the last attempt that was, or NULL */
	s64 created;			/* when its first epoch was established */
	u64 committed;			/* the highest epoch that any part has */
	unsigned int nr_lost;		/* extents, according to that commit */
	unsigned int holders;		/* a bit for each machine that has ever had an extent */
	unsigned int ignored;		/* likewise, for each that its creation left out */
	bool forgotten;			/* see region_note_amnesia() */

	bool opened;			/* so it is no longer a draft */
	bool marked;			/* as unlinked, on some part */
	struct attempt *unlinker;	/* whose unlinking has returned */
	s64 unlinked_at;

	u32 acknowledged[MAX_EXTENTS][MAX_CLIENTS];	/* the last serial */
	s64 last_write[MAX_MACHINES];	/* that arrived from each */
	bool two_writers;		/* see client_note_second_writer() */
	DECLARE_BITMAP(members, MAX_MEMBER_IDS);
	DECLARE_BITMAP(dead_members, MAX_MEMBER_IDS);
};

struct part_record {
	struct list_head entry;
	struct ocm_part *part;		/* the donor's own */
	int machine;
	struct region *region;
	s64 holds_since;
	const struct attempt *basis;	/* the established configuration that its extents are from */
};

extern struct list_head all_regions;
extern struct list_head all_parts;

#define for_each_part_of(record, owner)			\
	list_for_each_entry(record, &all_parts, entry)	\
		if ((record)->region != (owner)) {} else

/* The donor's operations, with each PART request recorded, traced and checked. */
extern struct ocm_donor_ops observed_donor_ops;

void history_reset(void);

/* These are about the running machine. */
void history_boot(void);
void history_crash(void);
void history_heard(int donor);

/* Returns the attempt that a request of the current task belongs to. */
struct attempt *history_attempt(enum ocm_part_op op);

void history_unlinked(struct attempt *attempt);
void history_member_dead(struct region *region, u32 id);

struct region *history_region(const uuid_t *uuid);

/* Returns a region called @name that has all its extents and must last, or NULL. */
struct region *history_intact_region(const char *name);

/* Has @attempt's machine gone without a word from @donor for a lease, up to or into the attempt? */
bool absent_for_lease(const struct attempt *attempt, int donor);

bool part_is_current(const struct part_record *record);
const struct page *part_page(const struct part_record *record, unsigned int index);
unsigned int region_replicas(const struct region *region, unsigned int index);
unsigned int region_nr_missing(const struct region *region);
bool region_must_last(const struct region *region);

#endif

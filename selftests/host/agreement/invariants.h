/* SPDX-License-Identifier: GPL-2.0-only */
/* The checks. Documentation/internals-sharing.rst states the invariants in words. */
#ifndef AGREEMENT_INVARIANTS_H
#define AGREEMENT_INVARIANTS_H

#include "history.h"

/* One try by a client at a read or a write. */
struct access {
	struct region *region;
	u32 member;
	unsigned int index;
	unsigned int slot;
	bool write;
	struct version version;		/* that it wrote or read */
	u64 epoch;			/* that its node was attached at */

	/* As they were when it began. */
	s64 began;
	u64 established;
	u32 acknowledged;
	bool member_dead;
};

/* On donors. Each is called before the history changes. */
void check_stamp(const struct attempt *attempt);
void check_first_commit(const struct attempt *attempt, unsigned int nr_lost);
void check_established(const struct attempt *attempt, unsigned int nr_lost);
void check_write_arrives(const struct page *page, int from, const struct version *version);
void check_part_ends(const struct part_record *record);
void check_free(const struct page *page);

/* On clients. These also record what they have checked. */
void check_open(struct region *region, u32 member, s64 began);
void check_access_begins(struct access *access);
void check_access_succeeds(const struct access *access);

/* Once the faults have stopped. Each returns what has yet to happen, or NULL. */
const char *regions_unrecovered(void);
const char *regions_remaining(void);

#endif

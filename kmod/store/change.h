/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Changes to the parts of a named region. Each works on a fresh census, and after any
 * error is given up by freeing that. -EAGAIN: try again with another census.
 */
#ifndef OCM_STORE_CHANGE_H
#define OCM_STORE_CHANGE_H

#include "census.h"

/* Claims the name on every node that answered, and makes the region, with state @flags. */
int ocm_change_create(struct ocm_census *census, u32 flags, u32 rank);

/*
 * Settles the region with the parts that answered. -EHOSTUNREACH: too few did, as yet.
 * -EIO: extents are gone for good, and either it may not @lose them or cannot go on.
 */
int ocm_change_settle(struct ocm_census *census, bool lose);

/* Of a settled and mapped region: stops all I/O, and stamps the parts. */
int ocm_change_begin(struct ocm_census *census);

/* Makes our @loan the copy of an extent that its donor holds. The caller still puts it. */
int ocm_change_adopt(struct ocm_census *census, struct ocm_loan *loan, u32 index);
int ocm_change_drop(struct ocm_census *census, struct ocm_site *site, u32 index);
int ocm_change_commit(struct ocm_census *census);

#endif

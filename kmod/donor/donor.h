/* SPDX-License-Identifier: GPL-2.0-only */
/* The memory that this node lends, and to whom. */
#ifndef OCM_DONOR_DONOR_H
#define OCM_DONOR_DONOR_H

#include "cluster/session.h"

struct ocm_donor_status {
	u64 lend;			/* the administrator's limit, in bytes like the rest */
	u64 lent;
	u64 free;			/* could be lent now */
	u64 excess;			/* wanted back: over the limit, or needed by this machine */
	u64 stuck;			/* of the excess, what has no room on other donors */
};

struct ocm_borrower_info {
	u64 serial;
	union ocm_addr addr;
	bool connected;
	u64 lent;
	u64 excess;
	u64 stuck;
	unsigned long silent;		/* jiffies */
};

extern const struct ocm_donor_ops ocm_donor_ops;

void ocm_donor_set_lend(u64 bytes);

/* Stops lending if nothing is lent; else returns how much is. */
u64 ocm_donor_try_close(void);

/* Once there are no sessions: frees everything. */
void ocm_donor_reset(void);

void ocm_donor_status(struct ocm_donor_status *status);

/* Bytes lent to the machine at @ip; with a @port, only to the node that listens there. */
u64 ocm_donor_lent_to(const struct in6_addr *ip, u16 port);

/* Describes the borrower with the lowest serial at or above @serial, if there is one. */
bool ocm_borrower_next(u64 serial, struct ocm_borrower_info *info);

#endif

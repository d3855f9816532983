/* SPDX-License-Identifier: GPL-2.0-only */
/* What donor.c, which keeps an account's extents, shares with accounting.c, which counts them. */
#ifndef OCM_DONOR_ACCOUNTING_H
#define OCM_DONOR_ACCOUNTING_H

#include <linux/xarray.h>

#include "donor/account.h"

struct ocm_account {
	union ocm_addr addr;
	u8 name[OCM_WIRE_ACCOUNT_SIZE];

	/* For the attached session, or for the reaper while @revoking. */
	struct xarray extents;		/* by id */
	struct ocm_pd *pd;		/* of all its keys; never NULL while attached */

	/* Under ocm_donor_lock. */
	struct list_head entry;		/* in order of serial */
	u64 serial;
	u64 lent;			/* bytes */
	u64 notices;
	unsigned long last_heard;
	bool attached;			/* to a session */
	bool revoking;			/* a new session must wait */
	bool stuck;			/* as the last PING said */
};

extern spinlock_t ocm_donor_lock;
extern struct list_head ocm_accounts;

/* As in &struct ocm_donor_ops. */
void ocm_account_offer(struct ocm_account *account, struct ocm_offer *offer);
void ocm_account_set_stuck(struct ocm_account *account, bool stuck);

/* Charging fails with -ENOMEM past what this node lends, or -EDQUOT past the borrower's cap. */
int ocm_account_charge(struct ocm_account *account, u64 bytes);
void ocm_account_credit(struct ocm_account *account, u64 bytes);
void ocm_account_transfer(struct ocm_account *account, struct ocm_named_usage *usage, u64 bytes);

#endif

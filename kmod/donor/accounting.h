/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_DONOR_ACCOUNTING_H
#define OCM_DONOR_ACCOUNTING_H

#include <linux/xarray.h>

#include "donor/account.h"

struct ocm_account {
	union ocm_addr addr;
	u8 name[OCM_WIRE_ACCOUNT_SIZE];
	struct xarray extents;		/* by id; only its session uses them */

	/* Under ocm_donor_lock. */
	struct list_head entry;		/* in order of serial */
	u64 serial;
	u64 lent;
	u64 notices;
	unsigned long last_heard;
	bool attached;
	bool stuck;
};

extern spinlock_t ocm_donor_lock;
extern struct list_head ocm_accounts;

/* As in &struct ocm_donor_ops. */
void ocm_account_offer(struct ocm_account *account, struct ocm_offer *offer);
void ocm_account_set_stuck(struct ocm_account *account, bool stuck);

/* -ENOMEM or -EDQUOT. */
int ocm_account_charge(struct ocm_account *account, u64 bytes);
void ocm_account_credit(struct ocm_account *account, u64 bytes);
void ocm_account_transfer(struct ocm_account *account, struct ocm_named_usage *usage, u64 bytes);

#endif

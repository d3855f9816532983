/* SPDX-License-Identifier: GPL-2.0-only */
/* What the accounts and the parts of named regions need of each other. */
#ifndef OCM_DONOR_ACCOUNT_H
#define OCM_DONOR_ACCOUNT_H

#include "cluster/named/part.h"
#include "cluster/session.h"

/* Lent memory that is in no account. It counts against the cap of the peer at @addr. */
struct ocm_named_usage {
	struct list_head entry;
	union ocm_addr addr;
	u64 bytes;
};

/* books.c, and donor.c */
void ocm_named_usage_open(struct ocm_named_usage *usage, const union ocm_addr *addr);
void ocm_named_usage_credit(struct ocm_named_usage *usage, u64 bytes);
void ocm_named_usage_close(struct ocm_named_usage *usage);

/* What the tabs together should give back, and whether that has nowhere to go. */
u64 ocm_named_usage_excess(void);
void ocm_named_usage_set_stuck(bool stuck);

/* From its session: takes an extent's pages out of @account and onto @usage. NULL if unknown. */
struct page **ocm_account_take_extent(struct ocm_account *account, u64 id, struct ocm_named_usage *usage,
				      unsigned int *nr_pages);

/* Has its next heartbeat tell the borrower to check its named regions. */
void ocm_account_notice(struct ocm_account *account);
bool ocm_account_silent_for(struct ocm_account *account, unsigned long time);

/* part_serve.c: as in &struct ocm_donor_ops. */
int ocm_parts_serve(struct ocm_account *account, struct ocm_part_msg *msg, bool nic_atomics);

/* part_grant.c: likewise. */
int ocm_parts_grant(struct ocm_account *account, u64 handle, u32 index,
		    struct ocm_session *session, struct ocm_wire_reply *reply);

/* part_patch.c: likewise. */
int ocm_parts_patch(struct ocm_account *account, u64 handle, u32 index, u32 offset, u32 length,
		    const u8 *bytes, const u8 *mask);

/* part.c */
void ocm_parts_leave(struct ocm_account *account, u64 handle);
void ocm_parts_leave_all(struct ocm_account *account);

/* Closes the account's windows. Returns whether it uses any part. */
bool ocm_parts_detach(struct ocm_account *account);

/* Once there are no accounts: frees everything. */
void ocm_parts_reset(void);

#endif

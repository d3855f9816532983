/* SPDX-License-Identifier: GPL-2.0-only */
/* The interface between borrowers' accounts (this folder) and parts of named regions (named/). */
#ifndef OCM_DONOR_ACCOUNT_H
#define OCM_DONOR_ACCOUNT_H

#include "cluster/named/part.h"
#include "cluster/session.h"

/* The memory of one part. It is in no account, but counts against the cap of the peer at @addr. */
struct ocm_named_usage {
	struct list_head entry;
	union ocm_addr addr;
	u64 bytes;
};

/* accounting.c */
void ocm_named_usage_open(struct ocm_named_usage *usage, const union ocm_addr *addr);
void ocm_named_usage_credit(struct ocm_named_usage *usage, u64 bytes);
void ocm_named_usage_close(struct ocm_named_usage *usage);

/* The bytes that all parts together should give back, and whether no other donor has room. */
u64 ocm_named_usage_excess(void);
void ocm_named_usage_set_stuck(bool stuck);

/* Makes the next reply to the borrower tell it to check its named regions. */
void ocm_account_notice(struct ocm_account *account);
bool ocm_account_silent_for(struct ocm_account *account, unsigned long time);

/* donor.c, from @account's session: moves the pages of extent @id to @usage. NULL if unknown. */
struct page **ocm_account_take_extent(struct ocm_account *account, u64 id,
				      struct ocm_named_usage *usage, unsigned int *nr_pages);

/* named/serve.c, grant.c and patch.c: part, grant_view and patch of &struct ocm_donor_ops. */
int ocm_parts_serve(struct ocm_account *account, struct ocm_part_msg *msg);
int ocm_parts_grant(struct ocm_account *account, u64 handle, u32 index,
		    struct ocm_session *session, struct ocm_wire_reply *reply);
int ocm_parts_patch(struct ocm_account *account, u64 handle, u32 index, u32 offset, u32 length,
		    const u8 *bytes, const u8 *mask);

/* named/part.c: end one use, or all uses, of parts by @account. */
void ocm_parts_leave(struct ocm_account *account, u64 handle);
void ocm_parts_leave_all(struct ocm_account *account);

/* Revoke all of @account's keys to parts; and tell whether it uses any part. */
void ocm_parts_revoke(struct ocm_account *account);
bool ocm_parts_used(struct ocm_account *account);

/* Once there are no accounts: frees everything. */
void ocm_parts_reset(void);

#endif

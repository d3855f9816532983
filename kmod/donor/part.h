/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A part is what this node holds of a named region: its label, some of its extents
 * or none, and its members. It is in no account. A user is one borrower's hold on
 * it, which lasts until the borrower frees the handle or its lease ends.
 *
 * An active user may do I/O. One user at a time can have the claim, which freezes
 * the part: nobody becomes active, and once nobody is, the extents may change.
 */
#ifndef OCM_DONOR_PART_H
#define OCM_DONOR_PART_H

#include <linux/xarray.h>

#include "account.h"
#include "cluster/config.h"

#define OCM_MAX_PARTS	4096
#define OCM_MAX_USERS	65536		/* of all parts */
#define OCM_MAX_MEMBERS	65536		/* of one */

#define GFP_PART	(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct ocm_part_extent {
	struct page **pages;
	unsigned int nr_pages;
};

struct ocm_part {
	struct list_head entry;		/* in order of serial */
	u64 serial;
	uuid_t uuid;
	struct ocm_label label;
	struct ocm_part_state state;
	struct ocm_tab tab;
	struct xarray extents;		/* by index */
	struct xarray members;		/* by id: its user, or as a value when it expires */
	unsigned int nr_members;
	bool any_unclaimed;		/* some members may have no user */
	struct list_head users;
	struct ocm_user *claim;
	unsigned long frozen_at;
	u64 promised;			/* the highest epoch that a change meant to stamp */
};

struct ocm_user {
	struct hlist_node hashed;
	struct list_head entry;
	struct ocm_part *part;
	struct ocm_account *account;
	u64 handle;
	bool write;
	bool active;
	struct xarray windows;		/* by index */
};

/* Protects all of the above, and is needed below. Taken before ocm_donor_lock. */
extern struct mutex ocm_parts_lock;
extern struct list_head ocm_parts;

/* By now a borrower has either heard from us, or knows that its link is down. */
static inline unsigned long ocm_notice_time(void)
{
	return 2 * ocm_suspicion();
}

/* part.c */
struct ocm_part *ocm_part_find(const uuid_t *uuid);
struct ocm_part *ocm_part_create(const uuid_t *uuid, const struct ocm_label *label);
void ocm_part_drop_extent(struct ocm_part *part, unsigned long index);
void ocm_part_drop_extents(struct ocm_part *part);
void ocm_part_destroy(struct ocm_part *part);
void ocm_part_describe(const struct ocm_part *part, struct ocm_part_state *state);

/* Frees the part if nothing keeps it. */
void ocm_part_review(struct ocm_part *part);

/* Has this node's keeper look at the parts soon. */
void ocm_parts_changed(void);

struct ocm_user *ocm_user_find(const struct ocm_account *account, u64 handle);
struct ocm_user *ocm_user_find_or_add(struct ocm_part *part, struct ocm_account *account,
				      u64 handle);
void ocm_user_revoke(struct ocm_user *user);

/* claim.c: FREEZE, and the requests that need the claim. */
int ocm_part_freeze(struct ocm_part *part, struct ocm_account *account, struct ocm_part_msg *msg);
int ocm_part_change(struct ocm_user *user, struct ocm_part_msg *msg);

/* members.c */
int ocm_members_serve(struct ocm_user *user, struct ocm_part_msg *msg);

/* Those of @user; or with NULL, those that nobody took over in time. */
void ocm_members_remove(struct ocm_part *part, const struct ocm_user *user);
void ocm_members_clear(struct ocm_part *part);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A part is what this node holds of a named region: its label, zero or more extents, and its
 * members. It is in no account. A user is one borrower's use of a part, and lasts until the
 * borrower frees its handle or its lease ends.
 *
 * Only an active user may do I/O. One user at a time can freeze the part. Then no user becomes
 * active, and once none is, the owner of the freeze may change the epoch and the extents.
 *
 * Locks, outermost first:
 *
 *   part->lock         one part, its extents, members and users; never two at once
 *   catalog_lock       (cluster/named/catalog_table.c)
 *   table_lock         which parts and users there are (table.c)
 *   ocm_donor_lock     what is lent to whom (donor/accounting.c)
 *   caps_lock          (cluster/caps.c)
 *
 * None is held while waiting for a queue pair or a peer.
 */
#ifndef OCM_DONOR_NAMED_PART_H
#define OCM_DONOR_NAMED_PART_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/xarray.h>

#include "cluster/config.h"
#include "cluster/named/catalog.h"
#include "donor/account.h"

#define OCM_MAX_PARTS	4096
#define OCM_MAX_USERS	65536		/* of all parts */
#define OCM_MAX_MEMBERS	65536		/* of one */

#define GFP_PART	(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct ocm_part_extent {
	refcount_t refs;		/* the part's, and one for each registration under way */
	struct page **pages;
	unsigned int nr_pages;
};

enum ocm_name_state {
	OCM_NAME_FREE,
	OCM_NAME_RESERVED,		/* by a region that is being created */
	OCM_NAME_HELD,
};

struct ocm_part {
	u64 serial;
	uuid_t uuid;
	struct ocm_label label;

	/* Under table_lock. */
	struct list_head entry;
	unsigned int refs;

	/* Changed under both locks, and read under either. */
	bool dead;
	enum ocm_name_state name_state;	/* as of the last unlocking */
	struct list_head users;

	struct mutex lock;		/* protects the rest, and the users */
	struct ocm_part_state state;
	struct ocm_named_usage usage;
	struct xarray extents;		/* by index */
	struct xarray members;		/* by id: its user, or for an orphan its expiry */
	unsigned int nr_members;
	bool any_orphans;		/* members without a user may exist */
	struct ocm_part_user *freeze_owner;
	unsigned long frozen_at;
	bool witnessed;			/* an epoch or an unlinking, since the last FORGET */
	u64 promised;			/* the highest epoch that a FREEZE announced */
};

struct ocm_part_user {
	struct hlist_node hashed;
	struct list_head entry;
	struct ocm_part *part;
	struct ocm_account *account;
	u64 handle;
	bool write;
	bool active;
	struct xarray mr_sets;		/* by index */
};

/* Within this time a borrower either hears of a freeze, or finds that its link is down. */
static inline unsigned long ocm_notice_time(void)
{
	return 2 * ocm_suspicion();
}

/* table.c. These return a part with its lock held, or NULL. */
struct ocm_part *ocm_part_lock(const uuid_t *uuid);
struct ocm_part *ocm_part_lock_named(const char *name);
struct ocm_part *ocm_part_lock_after(u64 serial);

/* Returns a user with its part's lock held, or NULL. */
struct ocm_part_user *ocm_user_lock(const struct ocm_account *account, u64 handle);
struct ocm_part_user *ocm_user_find(struct ocm_part *part, const struct ocm_account *account,
				    u64 handle);

/* Also frees the part if nothing keeps it. */
void ocm_part_unlock(struct ocm_part *part);

/* Locks in turn each part that @account uses, or with NULL all. Returns whether there was one. */
bool ocm_parts_visit(struct ocm_account *account,
		     void (*visit)(struct ocm_part *part, struct ocm_account *account));
bool ocm_parts_exist(void);

/* -EAGAIN if its uuid is taken, -EEXIST if it is new and its name is taken, or -ENFILE. */
int ocm_part_insert(struct ocm_part *part);
void ocm_part_remove(struct ocm_part *part);

/* -EINVAL if its handle is taken, or -ENFILE. */
int ocm_user_insert(struct ocm_part_user *user);
void ocm_user_remove(struct ocm_part_user *user);

/* part.c. Returns the part with its lock held. Errors as ocm_part_insert(), -EINVAL or -ENOMEM. */
struct ocm_part *ocm_part_create(const uuid_t *uuid, const struct ocm_label *label, u32 flags);
void ocm_part_extent_put(struct ocm_part_extent *extent);

/* Those below that take a part or a user need the part's lock. */
void ocm_part_drop_extent(struct ocm_part *part, unsigned long index);
void ocm_part_drop_extents(struct ocm_part *part);
void ocm_part_empty(struct ocm_part *part);
void ocm_part_destroy(struct ocm_part *part);
void ocm_part_describe(const struct ocm_part *part, struct ocm_part_state *state);

/* After a change of the epoch or the flags: tells this node's catalog. */
void ocm_part_update_catalog(const struct ocm_part *part);

/* Destroys the part if nothing keeps it. */
void ocm_part_free_unused(struct ocm_part *part);

/* Makes this node's repair work (named/repair.c) run soon. */
void ocm_parts_changed(void);

static inline void ocm_part_make_witness(struct ocm_part *part)
{
	part->state.flags |= OCM_PART_WITNESS;
	part->witnessed = true;
	ocm_parts_changed();
}

struct ocm_part_user *ocm_user_find_or_add(struct ocm_part *part, struct ocm_account *account,
					   u64 handle);
void ocm_user_revoke(struct ocm_part_user *user);

/* freeze.c: FREEZE, and the requests that only the owner of the freeze may send. */
int ocm_part_freeze(struct ocm_part *part, struct ocm_account *account, struct ocm_part_msg *msg);
int ocm_part_reconfig(struct ocm_part_user *user, struct ocm_part_msg *msg);

/* members.c */
int ocm_part_members_serve(struct ocm_part_user *user, struct ocm_part_msg *msg);

/* Removes the members of @user; or with NULL, the orphans that have expired. */
void ocm_part_members_remove(struct ocm_part *part, const struct ocm_part_user *user);
void ocm_part_members_clear(struct ocm_part *part);

#endif

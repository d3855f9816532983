/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A share does I/O only while its gate is open, and that is only while it is an active
 * user of every part of a settled region. When in doubt it closes the gate, lets
 * what is on the wire end, pauses at the donors, and finds the parts afresh.
 */
#ifndef OCM_STORE_SHARE_INTERNAL_H
#define OCM_STORE_SHARE_INTERNAL_H

#include <linux/wait_bit.h>

#include "census.h"
#include "internal.h"
#include "share.h"

/* Our use of one part. */
struct ocm_seat {
	struct list_head entry;
	struct ocm_loan *handle;
	bool active;			/* or it may be */
	u32 place;
	u64 notices;			/* of its node, when we last checked */
	u64 generation;
};

/* Who asks, as a donor sees it. */
struct ocm_asker {
	u32 uid;
	u32 gid;
	u32 flags;			/* WRITE and OVERRIDE */
};

struct ocm_member {
	struct list_head entry;
	struct ocm_share *share;
	u32 id;
	bool write;
};

struct ocm_share {
	refcount_t ref;
	struct ocm_share_info info;
	struct ocm_store *store;
	struct delayed_work work;

	bool open;			/* the gate; changes under the lock */
	bool writable;			/* changes only while the gate is closed */
	atomic_t busy;			/* operations inside the gate */
	atomic_t errands;		/* see share_errand.c */
	bool abandoned;			/* an operation may land although its caller has gone */

	/* Under ocm_shares_lock. */
	struct list_head entry;		/* empty once opens may not find it */
	struct list_head members;
	struct list_head closed;	/* members that the donors still list */
	unsigned int nr_writers;

	struct mutex lock;		/* protects these; held across requests */
	struct list_head seats;		/* with the gate open, one for each part */
	u64 floor;			/* that we last joined at; 0 before the first time */
	bool lost;
	struct ocm_part_msg msg;

	struct mutex atomic_lock;	/* for atomics on several copies */

	struct mutex watch_lock;	/* protects the rest */
	void (*changed)(void *owner);
	void *owner;
};

extern spinlock_t ocm_shares_lock;
extern struct workqueue_struct *ocm_share_wq;
/* Its items wait for those of the other, so they must not crowd them out. */
extern struct workqueue_struct *ocm_errand_wq;

static inline void ocm_share_kick(struct ocm_share *share)
{
	mod_delayed_work(ocm_share_wq, &share->work, 0);
}

static inline void ocm_share_abandon(struct ocm_share *share)
{
	WRITE_ONCE(share->abandoned, true);
}

/* share.c */
struct ocm_share *ocm_share_obtain(const struct ocm_census *census);
bool ocm_share_exists(const uuid_t *uuid);

/* share_sync.c. These need the lock. */
struct ocm_part_msg *ocm_seat_request(struct ocm_share *share, const struct ocm_seat *seat,
				      enum ocm_part_op op, u32 flags);

/* A failed link and a missing part are -EAGAIN. */
int ocm_seat_call(struct ocm_share *share, const struct ocm_seat *seat);

/* One try at opening the gate, for @asker. */
int ocm_share_sync(struct ocm_share *share, const struct ocm_asker *asker);
void ocm_share_unseat(struct ocm_share *share);
void ocm_share_work(struct work_struct *work);

/* share_member.c. These need the lock, and a seat at every part. */
int ocm_members_enrol(struct ocm_share *share, struct ocm_member *member);
int ocm_members_bury(struct ocm_share *share);

/* Takes over our members at each part. -ESTALE if they have been given up. */
int ocm_members_renew(struct ocm_share *share);

/* share_errand.c: an atomic on a region that has several copies. */
int ocm_share_emulate(struct ocm_share *share, u64 offset, const struct ocm_atomic *atomic, u64 *old);

/* names.c */
void ocm_asker_init(struct ocm_asker *asker, const struct ocm_label *label, bool write);
void ocm_share_describe(struct ocm_share_info *info, const uuid_t *uuid,
			const struct ocm_label *label, u32 flags);
int ocm_name_check(const char *name);

/*
 * Returns a census of the region that has @name. If none has, for certain, the census
 * has no parts and tells who answered. With @any, it does not mind a second region.
 */
struct ocm_census *ocm_name_find(const char *name, bool any);

/* ledger.c: a debt charges the caller, and once entered lasts until the region is gone. */
struct ocm_debt *ocm_debt_create(const uuid_t *uuid, u64 bytes);
void ocm_debt_enter(struct ocm_debt *debt);
void ocm_debt_cancel(struct ocm_debt *debt);
void ocm_ledger_kick(void);
void ocm_ledger_exit(void);

/* keeper.c */
void ocm_keeper_node_changed(void);
void ocm_keeper_init(void);
void ocm_keeper_exit(void);

#endif

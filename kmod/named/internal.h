/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A share does I/O only while its gate is open, and that is only while it is an active
 * user of every part of a settled region. When in doubt it closes the gate, lets
 * what is on the wire end, pauses at the donors, and finds the parts afresh.
 */
#ifndef OCM_NAMED_INTERNAL_H
#define OCM_NAMED_INTERNAL_H

#include <linux/wait_bit.h>

#include "cluster/config.h"
#include "named/named.h"
#include "named/query.h"
#include "store/managed.h"

/* Our use of one part. */
struct ocm_attachment {
	struct list_head entry;
	struct ocm_loan *handle;
	bool active;			/* or it may be */
	u32 place;
	u64 notices;			/* of its node, when we last checked */
	u64 generation;
};

/* Who asks, as a donor sees it. */
struct ocm_named_cred {
	u32 uid;
	u32 gid;
	u32 flags;			/* WRITE and OVERRIDE */
};

struct ocm_member {
	struct list_head entry;
	struct ocm_named *named;
	u32 id;
	bool write;
};

struct ocm_named {
	refcount_t ref;
	struct ocm_named_info info;
	struct ocm_store *store;
	struct delayed_work work;

	bool attached;			/* the gate; changes under the lock */
	bool writable;			/* changes only while the gate is closed */
	atomic_t nr_inflight;			/* operations inside the gate */
	atomic_t nr_rmw;		/* see share_errand.c */
	bool stray_write;			/* an operation may land although its caller has gone */

	/* Under ocm_named_list_lock. */
	struct list_head entry;		/* empty once opens may not find it */
	struct list_head members;
	struct list_head closed;	/* members that the donors still list */
	unsigned int nr_writers;

	struct mutex lock;		/* protects these; held across requests */
	struct list_head attachments;		/* with the gate open, one for each part */
	u64 committed;			/* that we last joined at; 0 before the first time */
	bool lost;
	struct ocm_part_msg msg;

	struct mutex atomic_lock;	/* for atomics on several copies */

	struct mutex watch_lock;	/* protects the rest */
	void (*changed)(void *owner);
	void *owner;
};

extern spinlock_t ocm_named_list_lock;
extern struct workqueue_struct *ocm_named_wq;
/* Its items wait for those of the other, so they must not crowd them out. */
extern struct workqueue_struct *ocm_named_rmw_wq;

static inline void ocm_named_queue_work(struct ocm_named *named)
{
	mod_delayed_work(ocm_named_wq, &named->work, 0);
}

/* quiesce.c */
extern const struct ocm_store_ops ocm_named_store_ops;
/* As in &struct ocm_store_ops, for a &struct ocm_named. Fails with -EAGAIN, -EACCES or -EIO. */
int ocm_named_io_begin(void *owner, bool write);
void ocm_named_io_end(void *owner);
/* Lets no more I/O begin, and waits for what has. -EINTR. */
int ocm_named_quiesce(struct ocm_named *named);

/* named.c */
struct ocm_named *ocm_named_find_or_create(const struct ocm_query *query);
bool ocm_named_exists(const uuid_t *uuid);

/* share_sync.c. These need the lock. */
struct ocm_part_msg *ocm_attachment_request(struct ocm_named *named, const struct ocm_attachment *att,
					    enum ocm_part_op op, u32 flags);

/* A failed link and a missing part are -EAGAIN. */
int ocm_attachment_call(struct ocm_named *named, const struct ocm_attachment *att);

/* One try at opening the gate, for @cred. */
int ocm_named_attach(struct ocm_named *named, const struct ocm_named_cred *cred);
void ocm_named_detach_all(struct ocm_named *named);
void ocm_named_work(struct work_struct *work);

/* share_member.c. These need the lock, and a seat at every part. */
int ocm_member_register(struct ocm_named *named, struct ocm_member *member);
int ocm_members_remove_closed(struct ocm_named *named);

/* Takes over our members at each part. -ESTALE if they have been given up. */
int ocm_members_renew(struct ocm_named *named);

/* share_errand.c: an atomic on a region that has several copies. */
int ocm_named_atomic_rmw(struct ocm_named *named, u64 offset, const struct ocm_atomic *atomic, u64 *old);

/* names.c */
void ocm_named_cred_init(struct ocm_named_cred *cred, const struct ocm_label *label, bool write);
void ocm_named_describe(struct ocm_named_info *info, const uuid_t *uuid,
			const struct ocm_label *label, u32 flags);
int ocm_name_check(const char *name);

/*
 * Returns a census of the region that has @name. If none has, for certain, the census
 * has no parts and tells who answered. With @any, it does not mind a second region.
 */
struct ocm_query *ocm_name_lookup(const char *name, bool any);

/* ledger.c: a debt charges the caller, and once entered lasts until the region is gone. */
struct ocm_named_charge *ocm_named_charge_create(const uuid_t *uuid, u64 bytes);
void ocm_named_charge_commit(struct ocm_named_charge *debt);
void ocm_named_charge_cancel(struct ocm_named_charge *debt);
void ocm_named_quota_recheck(void);
void ocm_named_quota_exit(void);

/* keeper.c */
void ocm_named_repair_node_changed(void);
void ocm_named_repair_init(void);
void ocm_named_repair_exit(void);

#endif

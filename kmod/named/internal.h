/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_NAMED_INTERNAL_H
#define OCM_NAMED_INTERNAL_H

#include <linux/wait_bit.h>

#include "cluster/config.h"
#include "named/named.h"
#include "named/query.h"
#include "store/managed.h"

/* This node's use of one part, which is what one donor holds of a region. */
struct ocm_attachment {
	struct list_head entry;
	struct ocm_loan *handle;
	bool active;			/* the donor may count us as doing I/O */
	u32 place;			/* the part's number in the region */
	u64 notices;			/* node->offer.notices at the last CHECK */
	u64 generation;			/* node->generation at the JOIN */
};

/* The credentials that a donor checks against the mode. */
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
	u64 expire_ms;			/* as its creator asked, until the commit */
	struct ocm_store *store;
	struct delayed_work work;

	bool attached;			/* I/O may begin; changes under @lock */
	bool writable;			/* changes only while quiesced */
	atomic_t nr_inflight;		/* between ocm_named_io_begin() and _end() */
	atomic_t nr_rmw;		/* work items of atomic_rmw.c */
	bool stray_write;		/* an atomic may take effect after its caller left */

	/* Under ocm_named_list_lock. */
	struct list_head entry;		/* empty once opens may not find it */
	struct list_head members;
	struct list_head closed;	/* members that the donors still list */
	unsigned int nr_writers;

	struct mutex lock;		/* protects these; held across requests */
	struct list_head attachments;	/* while attached, one for each part */
	u64 committed;			/* the epoch last joined; 0 before the first */
	bool lost;
	struct ocm_part_msg msg;

	struct mutex atomic_lock;	/* serialises atomics on several replicas */

	struct mutex callback_lock;	/* protects the rest */
	void (*changed)(void *owner);
	void *owner;
};

extern spinlock_t ocm_named_list_lock;
extern struct workqueue_struct *ocm_named_wq;
/* Separate, since its items wait for those of ocm_named_wq and could crowd them out. */
extern struct workqueue_struct *ocm_named_rmw_wq;

static inline void ocm_named_queue_work(struct ocm_named *named)
{
	mod_delayed_work(ocm_named_wq, &named->work, 0);
}

/* Starts a request in @named->msg. */
static inline struct ocm_part_msg *ocm_attachment_request(struct ocm_named *named,
							  const struct ocm_attachment *att,
							  enum ocm_part_op op, u32 flags)
{
	lockdep_assert_held(&named->lock);

	ocm_part_msg_init(&named->msg, op, &named->info.uuid);
	named->msg.handle = att->handle->id;
	named->msg.state.flags = flags;
	return &named->msg;
}

/* Sends it. A failed link and a missing part are -EAGAIN. */
static inline int ocm_attachment_call(struct ocm_named *named, const struct ocm_attachment *att)
{
	return ocm_part_retriable(ocm_part_call(att->handle->node, &named->msg));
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

/* attach.c. One try at attaching as @cred, which lets I/O begin. Needs @named->lock. */
int ocm_named_attach(struct ocm_named *named, const struct ocm_named_cred *cred);
void ocm_named_detach_all(struct ocm_named *named);
void ocm_named_work(struct work_struct *work);

/* member.c. These need @named->lock, and an attachment to every part. */
int ocm_member_register(struct ocm_named *named, struct ocm_member *member);
int ocm_members_remove_closed(struct ocm_named *named);
/* Lists our members at each part again. -ESTALE if no part still has any of them. */
int ocm_members_renew(struct ocm_named *named);

/* atomic_rmw.c */
int ocm_named_atomic_rmw(struct ocm_named *named, u64 offset, const struct ocm_atomic *atomic,
			 u64 *old);

/* lookup.c */
void ocm_named_cred_init(struct ocm_named_cred *cred, const struct ocm_label *label, bool write);
void ocm_named_describe(struct ocm_named_info *info, const uuid_t *uuid,
			const struct ocm_label *label, u32 flags);
void ocm_named_uuid_gen(uuid_t *uuid, u64 mtime_ms);
int ocm_name_check(const char *name);

/*
 * Returns a query of the region that has @name. If it is certain that none has, the query has
 * no parts and tells who answered. That of a lost region has no parts either, but has an entry.
 * With @any, a second region of that name is no error.
 */
struct ocm_query *ocm_name_lookup(const char *name, bool any);

static inline bool ocm_name_is_free(const struct ocm_query *query)
{
	return !query->state.nr_parts && !query->entry;
}

/* Has a quorum answered, and can the other nodes be ignored? */
bool ocm_query_is_complete(const struct ocm_query *query);

/* One try at unlinking the region of @query, as @uid. Of @flags, only OVERRIDE counts. */
int ocm_query_unlink(struct ocm_query *query, u32 uid, u32 flags);

/* quota.c. Once committed, a charge lasts until the region is gone. */
struct ocm_named_charge *ocm_named_charge_create(const uuid_t *uuid,
						 const struct ocm_charge *payer, u64 bytes);
void ocm_named_charge_commit(struct ocm_named_charge *charge);
void ocm_named_charge_cancel(struct ocm_named_charge *charge);
void ocm_named_quota_recheck(void);
void ocm_named_quota_exit(void);

/* upkeep.c */
void ocm_named_upkeep_node_changed(struct ocm_node *node);
void ocm_named_upkeep_init(void);
void ocm_named_upkeep_exit(void);

/* repair.c */
void ocm_named_repair_node_changed(void);
void ocm_named_repair_init(void);
void ocm_named_repair_exit(void);

#endif

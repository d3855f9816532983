/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The layer between region/ and store/ for named regions, which many nodes can have open.
 * It finds a region by name, agrees with the other nodes on which donors hold it, and keeps
 * a managed store (store/managed.h) pointed at those donors.
 *
 * A struct ocm_named is this node's state for one region, and a member is one open of it.
 * Its store fails a write with -EACCES unless this node has a writing member. All I/O waits
 * while memory is moved, or while any of the region's donors is silent. Only this layer
 * aborts or destroys the store.
 *
 * Everything here may sleep, and every wait is killable (-EINTR) unless it says otherwise.
 */
#ifndef OCM_NAMED_NAMED_H
#define OCM_NAMED_NAMED_H

#include <linux/oncilla.h>
#include <linux/uuid.h>

#include "cluster/wire/geometry.h"
#include "store/store.h"

#define OCM_NAMED_NAME_MAX	255
#define OCM_NAMED_JOB_SIZE	128
#define OCM_NAMED_MTIME_BITS	48
/* Finding a name can mean asking every node. */
#define OCM_NAMED_MAX_NODES	4096

struct ocm_named;
struct ocm_member;

enum ocm_named_flags {
	OCM_NAMED_CREATE = BIT(0),
	OCM_NAMED_EXCL = BIT(1),
	OCM_NAMED_WRITE = BIT(2),
	OCM_NAMED_PERSISTENT = BIT(3),	/* stays without members, until it is unlinked */
	OCM_NAMED_DRAFT = BIT(4),	/* not persistent or openable until committed */
};

/**
 * struct ocm_named_params - what to open. All but the first two count only when creating.
 * @name: 1 to OCM_NAMED_NAME_MAX bytes of any value, and a NUL
 * @flags: of &enum ocm_named_flags
 * @size: bytes, any number from 0. The store has whole units of 64 KiB, and at least one.
 * @copies: 0 for the configured default. With more than one, one node writes at a time.
 * @node: rank to hold the first replica, or OCM_ANY_NODE
 * @mode: permission bits, after the umask. The owner is the caller's fsuid and fsgid.
 * @mtime_ms: the time to show as that of its last change, in milliseconds since 1970
 * @expire_ms: of a persistent region, the time from its commit until it is unlinked; or 0
 * @job: a note of the creator's job, or NULL; cut to fit
 * @payer: whose caps it counts against, or NULL for the caller's
 */
struct ocm_named_params {
	const char *name;
	u32 flags;
	u64 size;
	u32 copies;
	u32 node;
	u32 mode;
	u64 mtime_ms;
	u64 expire_ms;
	const char *job;
	const struct ocm_charge *payer;
};

/* Only @draft ever changes, and an open region's may be stale. Ids are in init_user_ns. */
struct ocm_named_info {
	uuid_t uuid;
	u64 size;
	u64 length;			/* of the store */
	u64 mtime_ms;			/* 0 if its creator's release gave none */
	u32 copies;
	u32 uid;
	u32 gid;
	u32 mode;
	bool persistent;
	bool draft;
	char name[OCM_NAMED_NAME_MAX + 1];
	char job[OCM_NAMED_JOB_SIZE];
};

/*
 * Opens as the caller. Fails as ocm_store_create() does, or with:
 *
 * -ENOENT, -EEXIST, -EACCES, -ENAMETOOLONG, -EINVAL	as shm_open()
 * -EHOSTUNREACH  nodes are silent, and the answer depends on them
 * -EINPROGRESS	  it is a draft
 * -EBUSY	  it has several copies, and another node has it open for writing
 * -EIO		  all or part of it is gone with its donors; it can still be unlinked
 * -ENOTUNIQ	  a long partition left two of that name; each unlinking removes one
 * -ETIMEDOUT	  others kept it locked for the whole timeout
 * -E2BIG	  more than OCM_NAMED_MAX_NODES nodes are listed
 * -ENFILE	  a donor has too many names or members, or the member ids ran out
 * -EOPNOTSUPP	  it is to expire, and the release of its donors cannot keep an expiry
 */
struct ocm_member *ocm_named_open(const struct ocm_named_params *params, bool *created);

/* Another member with the rights of @member, even if unlinked. -ETIMEDOUT, -EIO or -ENFILE. */
struct ocm_member *ocm_member_clone(struct ocm_member *member);

/* Publishes a draft; does nothing to other regions. Write back first. -ETIMEDOUT or -EIO. */
int ocm_named_commit(struct ocm_named *named);

/*
 * Others see the member as dead from now on, and with the last writing member the
 * node stops writing: so write back first. Ends with ocm_named_put().
 */
void ocm_member_close(struct ocm_member *member);

/* Not 0, and never used again for this region on any node. */
u32 ocm_member_id(const struct ocm_member *member);

/* The same pointer for all of this node's members of one region. The member holds a reference. */
struct ocm_named *ocm_member_named(const struct ocm_member *member);

struct ocm_named *ocm_named_get(struct ocm_named *named);

/* The last put must follow the last I/O's @done, and waits unkillably: use a work item. */
void ocm_named_put(struct ocm_named *named);

/* Unless @named has a member, aborts its store and returns true. Later opens do not find it. */
bool ocm_named_abort(struct ocm_named *named);

struct ocm_store *ocm_named_store(const struct ocm_named *named);
const struct ocm_named_info *ocm_named_info(const struct ocm_named *named);

/* Sets the store's callback, as in &struct ocm_store_params. NULL waits for a running one. */
void ocm_named_set_callback(struct ocm_named *named, void (*changed)(void *owner), void *owner);

/*
 * Returns 1 or 0; or -EAGAIN, soon, while the donors cannot tell; or -EIO. A member
 * is dead once it is closed, or once its node's lease has ended and its keys are
 * revoked. It stays dead: if that node comes back, it finds its store lost.
 */
int ocm_named_member_alive(struct ocm_named *named, u32 id);

enum ocm_named_atomic {
	OCM_NAMED_FETCH_ADD,		/* adds @operand */
	OCM_NAMED_COMPARE_SWAP,		/* stores @operand if the word equals @compare */
};

/*
 * Works on the donor's word at @offset, past every cache, and gives what it held in
 * @old. No effect after: -EINVAL (not aligned, or past the end), -EACCES (no writing
 * member), -EOPNOTSUPP (the donor's device does atomics, and ours does not), and
 * -EIO, -ETIMEDOUT, -ECANCELED and -ENOMEM as for I/O. After -ECONNRESET (the link
 * failed on the way) and -EINTR, it is not known whether it took effect.
 */
int ocm_named_atomic(struct ocm_named *named, enum ocm_named_atomic op, u64 offset, u64 operand,
		     u64 compare, u64 *old);

/*
 * Describes the region that has @name, which may be a draft, or lost. Errors as for opening. Waits
 * only briefly for nodes that keep failing.
 */
int ocm_named_stat(const char *name, struct ocm_named_info *info);

/* -EHOSTUNREACH if nodes are silent, so that no name can be created now. */
int ocm_named_check_nodes(void);

/* For its owner, or with CAP_FOWNER; else -EACCES. Other errors as for opening. */
int ocm_named_unlink(const char *name);

/*
 * Unlinks a persistent region @expire_ms from now, or with 0 never. Errors as for unlinking and
 * opening, and -EINVAL if it is not persistent.
 */
int ocm_named_expire(const char *name, u64 expire_ms);

/* The fields from @health on are as in &struct ocm_ioc_name. */
struct ocm_named_status {
	struct ocm_named_info info;
	bool has_parts;			/* else only the catalogs know of it */
	enum ocm_health health;
	u64 degraded;
	u64 unreachable;
	u64 lost;
	u64 age_ms;
	u64 expire_ms;
	u32 nr_donors;
	u32 donor[OCM_MAX_NAME_DONORS];
};

struct ocm_name_list {
	struct ocm_named_status *regions;	/* in order of name; for kvfree() */
	unsigned int count;
	unsigned int silent;		/* nodes that did not answer */
	bool complete;			/* any other name counts as free */
};

/* For nodes to connect. */
enum ocm_patience {
	OCM_AWAIT_ALL,			/* until the attempt ends */
	OCM_AWAIT_SECONDS,
	OCM_AWAIT_UNTRIED,		/* likewise, and not at all for nodes that are down */
};

/* Waits only briefly for nodes that keep failing. */
int ocm_named_list(struct ocm_name_list *names, enum ocm_patience patience);

/* Returns how many nodes do not answer within seconds, and in *@nodes an array to kvfree(). */
int ocm_named_list_silent(struct ocm_ioc_silent_node **nodes);

/*
 * Finds the persistent regions that count against users and groups, whichever node made them.
 * If the nodes cannot be asked, what was found before stays.
 */
void ocm_named_count_owned(void);

/* Before the caller borrows: the same, but only if its user or one of its groups has a cap. */
void ocm_named_count_for_caller(void);

/* After a cap is set: the same at intervals, whenever a capped user or group has a thin store. */
void ocm_named_count_later(void);

int ocm_named_init(void);
void ocm_named_exit(void);

#endif

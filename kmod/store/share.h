/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Named stores, which many nodes can have open. A share is this node's hold on
 * one, and a member is one open of it. Everything here may sleep, and every wait
 * is killable (-EINTR) unless it says otherwise.
 *
 * A share's store works as any other, except that:
 *
 * - A write changes exactly its own bytes, and a read always asks a donor:
 *   ocm_store_is_zero() is never true.
 * - A write fails with -EACCES unless the share has a writing member.
 * - ocm_store_discard() writes zeros, waits for that, and fails as a write does.
 * - All I/O waits while memory is moved, or while any of its donors is silent.
 * - It is never thin, has no snapshots, and is aborted and destroyed only from here.
 */
#ifndef OCM_STORE_SHARE_H
#define OCM_STORE_SHARE_H

#include <linux/uuid.h>

#include "store.h"

#define OCM_SHARE_NAME_MAX	255
#define OCM_SHARE_JOB_SIZE	128
/* Finding a name can mean asking every node. */
#define OCM_SHARE_MAX_NODES	4096

struct ocm_share;
struct ocm_member;

enum ocm_share_flags {
	OCM_SHARE_CREATE = BIT(0),
	OCM_SHARE_EXCL = BIT(1),
	OCM_SHARE_WRITE = BIT(2),
	OCM_SHARE_PERSISTENT = BIT(3),	/* stays without members, until it is unlinked */
	OCM_SHARE_DRAFT = BIT(4),	/* until ocm_share_commit(): not persistent, not opened */
};

/**
 * struct ocm_share_params - what to open. All but the first two count only when creating.
 * @name: 1 to OCM_SHARE_NAME_MAX bytes of any value, and a NUL
 * @flags: of &enum ocm_share_flags
 * @size: bytes, any number from 0. The store has whole units of 64 KiB, and at least one.
 * @copies: 0 for the site's default. With more than one, one node writes at a time.
 * @node: rank to hold the first copy, or OCM_ANY_NODE
 * @mode: permission bits, after the umask. The owner is the caller's fsuid and fsgid.
 * @job: a note of the creator's job, or NULL; cut to fit
 */
struct ocm_share_params {
	const char *name;
	u32 flags;
	u64 size;
	u32 copies;
	u32 node;
	u32 mode;
	const char *job;
};

/* Only @draft ever changes, and only a list has it fresh. The ids are the kernel's. */
struct ocm_share_info {
	uuid_t uuid;
	u64 size;
	u64 length;			/* of the store */
	u32 copies;
	u32 uid;
	u32 gid;
	u32 mode;
	bool persistent;
	bool draft;
	char name[OCM_SHARE_NAME_MAX + 1];
	char job[OCM_SHARE_JOB_SIZE];
};

/*
 * Opens as the caller. Fails as ocm_store_create() does, or with:
 *
 * -ENOENT, -EEXIST, -EACCES, -ENAMETOOLONG, -EINVAL	as shm_open()
 * -EHOSTUNREACH  nodes are silent, and the answer depends on them
 * -EINPROGRESS	  it is a draft
 * -EBUSY	  it has several copies, and another node has it open for writing
 * -EIO		  part of it is gone with its donor; it can still be unlinked
 * -ENOTUNIQ	  a long partition left two of that name; each unlinking removes one
 * -ETIMEDOUT	  others kept it locked for the whole timeout
 * -E2BIG	  more than OCM_SHARE_MAX_NODES nodes are listed
 * -ENFILE	  a donor has too many names or members, or the member ids ran out
 */
struct ocm_member *ocm_share_open(const struct ocm_share_params *params, bool *created);

/* Another member with the rights of @member, even if unlinked. -ETIMEDOUT, -EIO or -ENFILE. */
struct ocm_member *ocm_member_clone(struct ocm_member *member);

/* Ends a draft, and does nothing to other shares. Write back first. -ETIMEDOUT or -EIO. */
int ocm_share_commit(struct ocm_share *share);

/*
 * Others see the member as dead from now on, and with the last writing member the
 * node stops writing: so write back first. Ends with ocm_share_put().
 */
void ocm_member_close(struct ocm_member *member);

/* Not 0, and never used again for this region on any node. */
u32 ocm_member_id(const struct ocm_member *member);

/* The same pointer for all of this node's members of one region. The member holds a reference. */
struct ocm_share *ocm_member_share(const struct ocm_member *member);

struct ocm_share *ocm_share_get(struct ocm_share *share);

/* The last comes after the last I/O's @done, and waits unkillably: use a work item. */
void ocm_share_put(struct ocm_share *share);

/* If it has no member: aborts its store, and later opens get a new share. Else returns false. */
bool ocm_share_abort(struct ocm_share *share);

struct ocm_store *ocm_share_store(const struct ocm_share *share);
const struct ocm_share_info *ocm_share_info(const struct ocm_share *share);

/* Sets the store's callback, as in &struct ocm_store_params. NULL waits for a running one. */
void ocm_share_watch(struct ocm_share *share, void (*changed)(void *owner), void *owner);

/*
 * Returns 1 or 0; or -EAGAIN, soon, while the donors cannot tell; or -EIO. A member
 * is dead once it is closed, or once its node's lease has ended and its keys are
 * revoked. It stays dead: if that node comes back, its share's store is lost.
 */
int ocm_share_member_alive(struct ocm_share *share, u32 id);

enum ocm_share_atomic {
	OCM_SHARE_FETCH_ADD,		/* adds @operand */
	OCM_SHARE_COMPARE_SWAP,		/* stores @operand if the word equals @compare */
};

/*
 * Works on the donor's word at @offset, past every cache, and gives what it held in
 * @old. These did nothing: -EINVAL (not aligned, or past the end), -EACCES (no writing
 * member), -EOPNOTSUPP (the donor's device does atomics, and ours does not), and
 * -EIO, -ETIMEDOUT, -ECANCELED and -ENOMEM as for I/O. After -ECONNRESET (the link
 * failed on the way) and -EINTR, it is not known whether it took effect.
 */
int ocm_share_atomic(struct ocm_share *share, enum ocm_share_atomic op, u64 offset, u64 operand,
		     u64 compare, u64 *old);

/* For its owner, or with CAP_FOWNER; else -EACCES. Other errors as for opening. */
int ocm_share_unlink(const char *name);

/*
 * Returns how many names there are, and in @infos an array of them, in order, to
 * kvfree(). Counts in @silent the nodes that did not answer.
 */
int ocm_share_list(struct ocm_share_info **infos, unsigned int *silent);

#endif

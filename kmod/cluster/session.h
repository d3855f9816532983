/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A session is the donor's end of a link (link.h). It passes the borrower's requests to donor/,
 * which keeps an account of what that borrower holds. An account outlives its sessions.
 */
#ifndef OCM_CLUSTER_SESSION_H
#define OCM_CLUSTER_SESSION_H

#include "cluster/node.h"
#include "fabric/mr.h"

struct ocm_account;
struct ocm_part_msg;
struct ocm_session;

/* The donor, as sessions see it. An account has one session at a time. */
struct ocm_donor_ops {
	/*
	 * Finds or starts the account called @name of the borrower at @addr; or -EUSERS, or an error
	 * of the device @ib. Until detach, @pd is the protection domain of the account's memory.
	 */
	struct ocm_account *(*attach)(const union ocm_addr *addr, const u8 *name,
				      struct ib_device *ib, struct ocm_pd **pd, bool *resumed);
	/* The lanes are dead. Memory stays registered, for the account's next session. */
	void (*detach)(struct ocm_account *account);

	/* These two serve PING, so they can run concurrently with any other op but detach. */
	void (*offer)(struct ocm_account *account, struct ocm_offer *offer);
	void (*set_stuck)(struct ocm_account *account, bool stuck);

	/* -EEXIST, -EDQUOT or -ENOMEM. */
	int (*alloc)(struct ocm_account *account, u64 id, u32 length);
	/* Likewise, or -ENOENT. */
	int (*clone)(struct ocm_account *account, u64 id, u64 source);
	/* -ENOENT, or an error from ocm_session_register_mr(). */
	const struct ocm_mr_set *(*grant)(struct ocm_account *account, u64 id,
					  struct ocm_session *session);
	void (*free)(struct ocm_account *account, u64 id);
	void (*free_all)(struct ocm_account *account);

	/* Overwrites @msg with its answer. Errors as ocm_part_call(). */
	int (*part)(struct ocm_account *account, struct ocm_part_msg *msg);
	/* As grant, for an extent of a part. It passes @reply to ocm_serve_keys(). */
	int (*grant_view)(struct ocm_account *account, u64 handle, u32 index,
			  struct ocm_session *session, struct ocm_wire_reply *reply);
	/* Stores those of @bytes whose bits are set in @mask. -ENOENT unless @handle may write. */
	int (*patch)(struct ocm_account *account, u64 handle, u32 index, u32 offset, u32 length,
		     const u8 *bytes, const u8 *mask);
};

/* Open @pages to the session's borrower, and put the resulting keys in a reply. */
struct ocm_mr_set *ocm_session_register_mr(struct ocm_session *session, struct page **pages,
					   unsigned int nr_pages, enum ocm_mr_access access);
void ocm_serve_keys(struct ocm_wire_reply *reply, const struct ocm_mr_set *mr_set);

/* For cluster/ only. */
extern const struct ocm_donor_ops *ocm_donor;

/* The listener's callback. Once the listener is gone, closing ends all sessions and waits. */
bool ocm_session_incoming(const struct ocm_incoming *incoming);
void ocm_sessions_close(void);

/* Overwrites a borrower's request with its answer. -EPROTO if @msg is no request. */
int ocm_serve(struct ocm_session *session, struct ocm_account *account, struct ocm_wire_msg *msg);
void ocm_serve_offer(struct ocm_account *account, struct ocm_wire_offer *out);

/* named/stage.c: serve STAGE and PATCH, and free the stage once the lanes are dead. */
const struct ocm_mr_set *ocm_stage_open(struct ocm_session *session);
int ocm_stage_apply(struct ocm_session *session, const struct ocm_wire_patch *patch);
void ocm_stage_close(struct ocm_session *session);

#endif

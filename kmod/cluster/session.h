/* SPDX-License-Identifier: GPL-2.0-only */
/* A session is the donor's end of a link. */
#ifndef OCM_CLUSTER_SESSION_H
#define OCM_CLUSTER_SESSION_H

#include "cluster/node.h"
#include "fabric/mr.h"

struct ocm_account;
struct ocm_part_msg;
struct ocm_session;

/* The donor, as sessions see it. An account has one session at a time. */
struct ocm_donor_ops {
	/* Finds or starts the account called @name of the borrower at @addr; or -EUSERS. */
	struct ocm_account *(*attach)(const union ocm_addr *addr, const u8 *name, bool *resumed);
	/* The lanes are dead. Must close every window that the session opened. */
	void (*detach)(struct ocm_account *account);

	/* For each answer. Unlike the rest, these two can run beside any but detach. */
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
	int (*part)(struct ocm_account *account, struct ocm_part_msg *msg, bool nic_atomics);
	/* As grant, for an extent of a part. It passes @reply to ocm_serve_keys(). */
	int (*grant_view)(struct ocm_account *account, u64 handle, u32 index,
			  struct ocm_session *session, struct ocm_wire_reply *reply);
	/* Stores those of @bytes whose bits are set in @mask, if the user may. Else -ENOENT. */
	int (*patch)(struct ocm_account *account, u64 handle, u32 index, u32 offset, u32 length,
		     const u8 *bytes, const u8 *mask);
};

struct ocm_mr_set *ocm_session_register_mr(struct ocm_session *session, struct page **pages,
					   unsigned int nr_pages, enum ocm_mr_access access);
void ocm_serve_keys(struct ocm_wire_reply *reply, const struct ocm_mr_set *mr_set);

/* Inside this layer. */
extern const struct ocm_donor_ops *ocm_donor;

bool ocm_session_has_atomics(const struct ocm_session *session);
bool ocm_session_incoming(const struct ocm_incoming *incoming);

/* Once nothing listens. Returns when all are gone. */
void ocm_sessions_close(void);

/* Overwrites a borrower's request with its reply. -EPROTO if it is no request. */
int ocm_serve(struct ocm_session *session, struct ocm_account *account, struct ocm_wire_msg *msg);
void ocm_serve_offer(struct ocm_account *account, struct ocm_wire_offer *out);

#endif

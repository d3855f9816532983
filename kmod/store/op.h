/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An I/O is cut into operations, each within one stripe (io.c). An attempt at an operation
 * has a leg for each replica that it goes to: one for a read, all for a write (replica_io.c).
 * After a failed attempt the operation is parked, and tried again from the start until its
 * deadline (retry.c). These three files call each other. In an encrypted store an attempt also
 * needs a buffer (bounce.c) for the ciphertext (crypt_io.c).
 */
#ifndef OCM_STORE_OP_H
#define OCM_STORE_OP_H

#include "store/internal.h"

/* A place in an I/O's memory. */
struct ocm_cursor {
	const struct bio_vec *vec;
	u32 skip;
};

struct ocm_op {
	struct ocm_io *io;
	struct ocm_store *store;
	struct ocm_extent *extent;
	struct ocm_extent_range range;	/* a read is not granted, unless it is exclusive */
	struct ocm_cursor memory;
	u32 length;			/* of @memory */
	u32 head;			/* if encrypted, @range is whole pages: its bytes before @memory */
	struct ocm_bounce *bounce;
	unsigned int nr_segments;
	unsigned int choice;		/* which replica to read */
	bool poll;			/* as in &struct ocm_rdma */
	bool sent;			/* an attempt may have reached a donor */
	unsigned long started;
	struct llist_node entry;	/* while it is ready, or deferred for allocation */
	struct list_head parking;	/* also while it waits for @bounce */
	atomic_t pending;		/* legs */
	unsigned int nr_legs;
	struct ocm_leg *leg[OCM_REPLICA_SLOTS];
};

/* Returns up to @length contiguous bytes at @at, and moves past them. */
struct bio_vec ocm_cursor_take(struct ocm_cursor *at, u32 length);
void ocm_cursor_zero(struct ocm_cursor at, u32 length);

/* For an operation that has its bounce buffer. Decrypting takes over @op. */
int ocm_op_encrypt(struct ocm_op *op);
void ocm_op_decrypt(struct ocm_op *op);

/* Each of these takes over @op. ocm_op_free() does not end the range of a write. */
void ocm_op_free(struct ocm_op *op, int error);
void ocm_op_fail(struct ocm_op *op, int error);
void ocm_op_issue(struct ocm_op *op);
void ocm_op_park(struct ocm_op *op);
/* For a write whose extent is not writable. */
void ocm_op_defer_for_alloc(struct ocm_op *op);
/* Returns the deferred writes, oldest first, linked by their @entry. */
struct llist_node *ocm_op_take_deferred(struct ocm_store *store);

#endif

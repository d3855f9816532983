/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Bounce buffers for ciphertext. An operation on an encrypted store has one for each attempt, so
 * the device never touches plaintext. There is a fixed number while any such store exists: swap
 * can rely on them, and no user can make the module hold more.
 */
#ifndef OCM_STORE_BOUNCE_H
#define OCM_STORE_BOUNCE_H

#include <linux/bvec.h>
#include <linux/workqueue.h>

#include "store/cipher.h"

#define OCM_BOUNCE_SIZE		SZ_64K
#define OCM_BOUNCE_PAGES	(OCM_BOUNCE_SIZE / PAGE_SIZE)

struct ocm_op;

struct ocm_bounce {
	struct list_head entry;			/* while it is free */
	struct work_struct work;
	struct ocm_op *op;
	void (*next)(struct ocm_op *op);	/* what @work calls */
	struct page *plaintext;			/* of one page at a time */
	struct bio_vec vec[OCM_BOUNCE_PAGES];
	struct ocm_tag tags[OCM_BOUNCE_PAGES];	/* of a write */
	struct ocm_loan *source;		/* of a read, until it is decrypted */
};

/* For each encrypted store. */
int ocm_bounce_pool_get(void);
void ocm_bounce_pool_put(void);

/* Sets @op->bounce. Or returns false, and takes over @op to issue it when it has one. */
bool ocm_bounce_get(struct ocm_op *op);
/* These do not sleep. */
void ocm_bounce_put(struct ocm_op *op);
/* Calls @next from a work item, for an operation that has a buffer. */
void ocm_bounce_defer(struct ocm_op *op, void (*next)(struct ocm_op *op));

int ocm_bounce_init(void);
void ocm_bounce_exit(void);

#endif

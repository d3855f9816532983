/* SPDX-License-Identifier: GPL-2.0-only */
/* A connection for short messages. It has a domain of its own, with nothing in it. */
#ifndef OCM_FABRIC_MAILBOX_H
#define OCM_FABRIC_MAILBOX_H

#include "conn.h"

#define OCM_MAILBOX_MSG_SIZE	1024
/* The peer may send this many before we have taken any. */
#define OCM_MAILBOX_RECEIVES	16
/* More than can be unanswered, since a send may complete after its answer has come. */
#define OCM_MAILBOX_SENDS	32

struct ocm_mailbox_slot {
	struct ib_cqe cqe;
	struct list_head entry;
	void *buffer;
	u64 dma;
};

struct ocm_mailbox {
	struct ocm_conn conn;
	/* In a work item, one message at a time. @data is gone on return. */
	void (*received)(void *owner, const void *data, unsigned int size);
	struct mutex lock;		/* protects idle, and keeps sends from ocm_mailbox_stop() */
	struct list_head idle;
	struct ocm_mailbox_slot receives[OCM_MAILBOX_RECEIVES];
	struct ocm_mailbox_slot sends[OCM_MAILBOX_SENDS];
};

void ocm_mailbox_init(struct ocm_mailbox *box,
		      void (*received)(void *owner, const void *data, unsigned int size),
		      void (*failed)(void *owner, int error), void *owner);

/* Once the connection has its device, and before it connects or accepts. */
int ocm_mailbox_open(struct ocm_mailbox *box);

/* Copies @data. From any thread; a failure is the connection's. */
int ocm_mailbox_send(struct ocm_mailbox *box, const void *data, unsigned int size);

void ocm_mailbox_stop(struct ocm_mailbox *box);
void ocm_mailbox_destroy(struct ocm_mailbox *box);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* A connection for short messages. It has a domain of its own, with nothing in it. */
#ifndef OCM_FABRIC_CTRL_QP_H
#define OCM_FABRIC_CTRL_QP_H

#include "fabric/conn.h"

#define OCM_CTRL_QP_MSG_SIZE	1024
/* The peer may send this many before we have taken any. */
#define OCM_CTRL_QP_RECEIVES	16
/* More than can be unanswered, since a send may complete after its answer has come. */
#define OCM_CTRL_QP_SENDS	32

struct ocm_ctrl_qp_slot {
	struct ib_cqe cqe;
	struct list_head entry;
	void *buffer;
	u64 dma;
};

struct ocm_ctrl_qp {
	struct ocm_conn conn;
	/* In a work item, one message at a time. @data is gone on return. */
	void (*received)(void *owner, const void *data, unsigned int size);
	struct mutex lock;		/* protects idle, and keeps sends from ocm_ctrl_qp_stop() */
	struct list_head idle;
	struct ocm_ctrl_qp_slot receives[OCM_CTRL_QP_RECEIVES];
	struct ocm_ctrl_qp_slot sends[OCM_CTRL_QP_SENDS];
};

void ocm_ctrl_qp_init(struct ocm_ctrl_qp *ctrl,
		      void (*received)(void *owner, const void *data, unsigned int size),
		      void (*failed)(void *owner, int error), void *owner);

/* Once the connection has its device, and before it connects or accepts. */
int ocm_ctrl_qp_open(struct ocm_ctrl_qp *ctrl);

/* Copies @data. From any thread; a failure is the connection's. */
int ocm_ctrl_qp_send(struct ocm_ctrl_qp *ctrl, const void *data, unsigned int size);

void ocm_ctrl_qp_stop(struct ocm_ctrl_qp *ctrl);
void ocm_ctrl_qp_destroy(struct ocm_ctrl_qp *ctrl);

#endif

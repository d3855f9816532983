/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The control queue pair: a connection for short messages, by SEND and RECV. Its protection
 * domain is its own and has no MRs, so the peer cannot access memory through it.
 */
#ifndef OCM_FABRIC_CTRL_QP_H
#define OCM_FABRIC_CTRL_QP_H

#include "fabric/conn.h"

#define OCM_CTRL_QP_MSG_SIZE	1024
/* Posted receives, and so the most messages that the peer may have outstanding. */
#define OCM_CTRL_QP_RECEIVES	16
/* More than that, since a send's completion may come after the reply to it. */
#define OCM_CTRL_QP_SENDS	32

struct ocm_ctrl_qp_slot {
	struct ib_cqe cqe;
	struct list_head entry;
	void *buffer;
	u64 dma;
};

struct ocm_ctrl_qp {
	struct ocm_conn conn;
	/* Called in a work item, one message at a time. @data is valid only during the call. */
	void (*received)(void *owner, const void *data, unsigned int size);
	struct mutex lock;		/* protects idle; orders posting against stopping */
	struct list_head idle;		/* send slots that are free */
	struct ocm_ctrl_qp_slot receives[OCM_CTRL_QP_RECEIVES];
	struct ocm_ctrl_qp_slot sends[OCM_CTRL_QP_SENDS];
};

void ocm_ctrl_qp_init(struct ocm_ctrl_qp *ctrl,
		      void (*received)(void *owner, const void *data, unsigned int size),
		      void (*failed)(void *owner, int error), void *owner);

/* Creates the queue pair. Call it once conn has a device, before connecting or accepting. */
int ocm_ctrl_qp_open(struct ocm_ctrl_qp *ctrl);

/* Copies @data. Any thread may call it. An error also fails the connection. */
int ocm_ctrl_qp_send(struct ocm_ctrl_qp *ctrl, const void *data, unsigned int size);

void ocm_ctrl_qp_stop(struct ocm_ctrl_qp *ctrl);
void ocm_ctrl_qp_destroy(struct ocm_ctrl_qp *ctrl);

#endif

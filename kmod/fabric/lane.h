/* SPDX-License-Identifier: GPL-2.0-only */
/* A connection that carries one-sided reads and writes, seen from the end that asks. */
#ifndef OCM_FABRIC_LANE_H
#define OCM_FABRIC_LANE_H

#include <rdma/rw.h>

#include "fabric/conn.h"

#define OCM_RDMA_MAX_SEGMENTS	34
/* With its ends unaligned, still one fast registration on any device that we can use. */
#define OCM_RDMA_MAX_BYTES	SZ_256K

/* Operations that wait together are posted together, and end with one completion. */
#define OCM_CHAIN_OPS		16
#define OCM_CHAIN_BYTES		SZ_256K

struct ocm_atomic {
	bool swap;			/* compare and swap, else fetch and add */
	u64 operand;
	u64 compare;
	bool posted;			/* set by the lane: a failure leaves the outcome open */
};

/**
 * struct ocm_rdma - one read, write or atomic
 * @sg: local memory. A read's may need registering, so only its start and its
 *	end can be off a page boundary.
 * @nents: entries of @sg
 * @length: bytes
 * @dir: DMA_TO_DEVICE writes
 * @key: remote key
 * @addr: remote address
 * @atomic: or NULL. It is like a read of the word's old value, and may get -EOPNOTSUPP.
 * @done: called once, when the device is finished with @sg, possibly from a
 *	  softirq. After a good write, a read on any lane sees it. -ENOTCONN: the
 *	  lane failed. -ENOMEM: only this operation did.
 * @reserves: memory is freed by it, so it may use the kernel's emergency reserves
 * @submitted: when, for reports
 * @entry: the caller's until it submits, then the lane's
 * @first: the lane's: set in the last of a chain
 * @cqe: the lane's
 * @ctx: the lane's
 */
struct ocm_rdma {
	struct scatterlist *sg;
	unsigned int nents;
	u32 length;
	enum dma_data_direction dir;
	u32 key;
	u64 addr;
	struct ocm_atomic *atomic;
	void (*done)(struct ocm_rdma *rdma, int error);
	bool reserves;
	unsigned long submitted;
	struct list_head entry;
	struct ocm_rdma *first;
	struct ib_cqe cqe;
	struct rdma_rw_ctx ctx;
};

struct ocm_lane {
	struct ocm_conn conn;
	bool fence_writes;
	unsigned int yield_window;	/* bytes in flight while it yields */
	int yield_left;			/* bytes; a hint, which needs no lock */
	spinlock_t lock;		/* protects the rest; taken from softirqs */
	struct list_head queued;	/* waiting for a credit */
	struct list_head posted;
	unsigned int credits;		/* operations that the send queue still has room for */
	unsigned int flying;		/* bytes in those that are posted */
	unsigned long progress;		/* when the oldest wait for a completion began */
	u64 read;			/* bytes that were submitted */
	u64 written;
	struct work_struct refill;
} ____cacheline_aligned_in_smp;

void ocm_lane_init(struct ocm_lane *lane, void (*failed)(void *owner, int error), void *owner);

/* Once the connection has its device, and before it connects. */
int ocm_lane_open(struct ocm_lane *lane, struct ocm_pd *pd);

/* Starts @rdma, if not NULL, after those that are queued. Sleeps only to allocate, without I/O. */
void ocm_lane_submit(struct ocm_lane *lane, struct ocm_rdma *rdma);

/* Must be followed by ocm_lane_submit() or ocm_lane_kick(). */
void ocm_lane_queue(struct ocm_lane *lane, struct ocm_rdma *rdma);

/* Has a worker start what is queued. Does not sleep, and counts as submitting. */
void ocm_lane_kick(struct ocm_lane *lane);

/* Keeps little on the wire for a while, so that another lane's operations get through. */
void ocm_lane_yield(struct ocm_lane *lane);

/* A dead peer need not cause an error, so the owner has to look. */
bool ocm_lane_stalled(struct ocm_lane *lane, unsigned long timeout);

/* Calls @visit, which must not sleep, for each operation. */
void ocm_lane_visit(struct ocm_lane *lane,
		    void (*visit)(const struct ocm_rdma *rdma, bool posted, void *data), void *data);

/* Ends every operation. Nobody may be submitting. */
void ocm_lane_stop(struct ocm_lane *lane);

#endif

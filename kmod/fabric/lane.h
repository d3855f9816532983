/* SPDX-License-Identifier: GPL-2.0-only */
/* A lane is a connection for RDMA reads, writes and atomics. This is the requester's end. */
#ifndef OCM_FABRIC_LANE_H
#define OCM_FABRIC_LANE_H

#include <rdma/rw.h>

#include "fabric/conn.h"

#define OCM_RDMA_MAX_SEGMENTS	34
/* A device that registers its reads must take this many in one MR, even if not page-aligned. */
#define OCM_RDMA_MAX_BYTES	SZ_256K

/* The limits of a chain: queued operations that are posted together, with one completion. */
#define OCM_CHAIN_OPS		16
#define OCM_CHAIN_BYTES		SZ_256K

struct ocm_mr_set;

/* Only for donors of release 1.0.0. Later ones do atomics with their CPU, on request. */
struct ocm_atomic {
	bool swap;			/* compare and swap, else fetch and add */
	u64 operand;
	u64 compare;
	bool posted;			/* set by the lane: it may have run, even if it fails */
};

/**
 * struct ocm_rdma - one read, write or atomic
 * @sg: local memory. A read may have to register it, so for a read only the start
 *	and the end of the whole list may be off a page boundary.
 * @nents: entries of @sg
 * @length: bytes
 * @dir: DMA_TO_DEVICE for a write, else DMA_FROM_DEVICE
 * @key: remote key
 * @addr: remote address
 * @atomic: or NULL. An atomic reads the word's old value into @sg, and may get -EOPNOTSUPP.
 * @done: called once, when the device is finished with @sg, possibly from a
 *	  softirq. After a good write, a read on any lane sees it. -ENOTCONN: the
 *	  lane failed. -ENOMEM: only this operation did.
 * @reserves: the operation is for swap, so mapping it may use the kernel's emergency reserves
 * @poll: a read that its submitter is about to wait for, so ocm_lane_submit() may poll
 * @submitted: the time in jiffies, for reports
 * @entry: the caller's until it submits, then the lane's
 * @first: the lane's: in the last operation of a chain, the first one
 * @cqe: the lane's
 * @ctx: the lane's, for a read that it registers
 * @direct: the lane's, for any other operation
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
	bool poll;
	unsigned long submitted;
	struct list_head entry;
	struct ocm_rdma *first;
	struct ib_cqe cqe;
	union {
		struct rdma_rw_ctx ctx;
		struct {
			struct ib_rdma_wr *wrs;	/* &wr, or an allocation that also has the SGEs */
			struct ib_rdma_wr wr;
			struct ib_sge sge;
		} direct;
	};
};

struct ocm_lane {
	struct ocm_conn conn;
	bool registers;			/* it reads on iWARP, where the target must be an MR */
	bool confirm_writes;		/* see lane_post_with_read() */
	bool polls;			/* a software device would need the poller's CPU */
	bool abandoned;			/* completions are ignored: the drain failed */
	unsigned int max_sges;		/* of a work request */
	struct page *sink_page;		/* takes the reads that confirm writes */
	struct ocm_mr_set *sink;
	unsigned int yield_limit;	/* of posted_bytes, while yield_left is positive */
	int yield_left;			/* bytes; a hint, which needs no lock */
	atomic64_t ended;		/* bytes whose @done has returned, for pollers */
	spinlock_t lock;		/* protects the rest; taken from softirqs */
	struct list_head queued;	/* waiting for a credit */
	struct list_head posted;
	unsigned int credits;		/* operations that the send queue still has room for */
	unsigned int posted_bytes;
	unsigned long progress;		/* the last completion, or first post when idle */
	u64 read;			/* bytes that were submitted */
	u64 written;
	struct work_struct refill;
} ____cacheline_aligned_in_smp;

void ocm_lane_init(struct ocm_lane *lane, void (*failed)(void *owner, int error), void *owner);

/* Returns -EOPNOTSUPP, and logs why, if the device that @conn is bound to cannot have lanes. */
int ocm_lane_check_device(const struct ocm_conn *conn);

/* Whether the device of @conn is Soft-RoCE or Soft-iWARP, where more in flight gains nothing. */
bool ocm_conn_is_software(const struct ocm_conn *conn);

/* The longest operation that the device of @conn maps cheaply: a power of two from 64 KiB. */
u32 ocm_lane_best_bytes(const struct ocm_conn *conn);

/*
 * Call these after ocm_conn_resolve(). A lane carries operations of one direction, @dir. With
 * @confirm_writes, and always on iWARP, a write is done only once a read has followed it.
 */
int ocm_lane_open(struct ocm_lane *lane, struct ocm_pd *pd, enum dma_data_direction dir,
		  bool confirm_writes);
int ocm_lane_connect(struct ocm_lane *lane, const void *data, u8 size, unsigned long timeout);

/*
 * Queues @rdma, if not NULL, and posts the next chain. Sleeps only to allocate, without I/O.
 * If it polls, it may call the @done of any of the lane's operations, with softirqs off.
 */
void ocm_lane_submit(struct ocm_lane *lane, struct ocm_rdma *rdma);

/* Queues @rdma without posting. Must be followed by ocm_lane_submit() or ocm_lane_kick(). */
void ocm_lane_queue(struct ocm_lane *lane, struct ocm_rdma *rdma);

/* Has a worker post what is queued. Does not sleep. Must not race with ocm_lane_stop(). */
void ocm_lane_kick(struct ocm_lane *lane);

/* Limits the bytes in flight for a while, so that another lane's reads are not delayed. */
void ocm_lane_yield(struct ocm_lane *lane);

/* Whether posted operations are overdue. A dead peer need not cause an error, so poll this. */
bool ocm_lane_stalled(struct ocm_lane *lane, unsigned long timeout);

/* Calls @visit, which must not sleep, for each operation. */
void ocm_lane_visit(struct ocm_lane *lane,
		    void (*visit)(const struct ocm_rdma *rdma, bool posted, void *data), void *data);

/* Ends every operation with -ENOTCONN. The caller excludes submitting, queueing and kicking. */
void ocm_lane_stop(struct ocm_lane *lane);
void ocm_lane_destroy(struct ocm_lane *lane);

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The owner of a managed store chooses its replicas, and says when I/O may run. Others may
 * be reading and writing the same memory on the donors, so the store decides nothing alone:
 *
 * - Every page counts as written. A read asks a donor, and a write changes only its own bytes.
 * - No replica is dropped or repaired. A write waits for all of them.
 * - It is never thin, and has no snapshots and no discard.
 */
#ifndef OCM_STORE_MANAGED_H
#define OCM_STORE_MANAGED_H

#include "cluster/loan.h"
#include "store/store.h"

/* Each gets &ocm_store_params.owner, in any context. */
struct ocm_store_ops {
	/* Around each attempt at I/O. -EAGAIN parks the I/O, and other errors fail it. */
	int (*io_begin)(void *owner, bool write);
	void (*io_end)(void *owner);
	/* Whether io_begin would return -EAGAIN. */
	bool (*is_quiesced)(void *owner);
};

/* No extent has a replica yet. */
struct ocm_store *ocm_store_create_managed(const struct ocm_store_params *params,
					   const struct ocm_store_ops *ops);
bool ocm_store_is_aborted(const struct ocm_store *store);
bool ocm_store_extent_is_lost(struct ocm_store *store, u32 index);

/* While no I/O runs. Takes over the references. With none, the extent is lost for good. */
void ocm_store_set_replicas(struct ocm_store *store, u32 index, struct ocm_loan **loans,
			    unsigned int count);
void ocm_store_lose_all(struct ocm_store *store);
/* After either: retries parked I/O, and reports losses to the owner. */
void ocm_store_resume(struct ocm_store *store);

/* A reachable replica of the byte at @offset, which is at *@within there. -EAGAIN or -EIO. */
struct ocm_loan *ocm_store_get_replica(struct ocm_store *store, u64 offset, u32 *within);

/* Copies all of @source to @target, outside any store. Stops early if *@aborted is set. */
int ocm_copy_loan(const bool *aborted, struct ocm_loan *source, struct ocm_loan *target);

#endif

// SPDX-License-Identifier: GPL-2.0-only
/* Stands in for the store layer: keeps each extent's replicas, and does I/O on them. */
#include "store.h"

#include "named/internal.h"

struct ocm_store {
	const struct ocm_store_ops *ops;
	bool aborted;
	struct extent {
		bool lost;
		unsigned int nr_replicas;
		struct ocm_loan *replica[OCM_MAX_COPIES];
	} extent[MAX_EXTENTS];
};

struct transfer {
	struct ocm_access access;
	struct scatterlist sg;
	int result;			/* 1 until it ends */
};

static void transfer_done(struct ocm_rdma *rdma, int error)
{
	struct transfer *transfer = container_of(rdma, struct transfer, access.rdma);

	transfer->result = error;
	wake_up_var(transfer);
}

static void transfer_start(struct transfer *transfer, struct ocm_loan *loan, bool write,
			   void *buffer, u32 offset, u32 length)
{
	*transfer = (struct transfer){
		.access.loan = ocm_loan_get(loan),
		.access.lane = write ? OCM_LANE_WRITE : OCM_LANE_DEMAND,
		.access.rdma = {
			.sg = &transfer->sg,
			.dir = write ? DMA_TO_DEVICE : DMA_FROM_DEVICE,
			.addr = offset,
			.length = length,
			.done = transfer_done,
		},
		.sg.buffer = buffer,
		.result = 1,
	};
	ocm_loan_submit(&transfer->access);
}

static int transfer_wait(struct transfer *transfer)
{
	wait_var_event(transfer, transfer->result <= 0);
	ocm_loan_put(transfer->access.loan);
	return transfer->result;
}

static int extent_access(struct extent *extent, unsigned int slot, bool write,
			 struct version *version)
{
	unsigned int first = write ? 0 : random_below(extent->nr_replicas);
	unsigned int count = write ? extent->nr_replicas : 1;
	struct transfer transfers[OCM_MAX_COPIES];
	int err = 0;

	for (unsigned int i = 0; i < count; i++)
		transfer_start(&transfers[i], extent->replica[first + i], write, version,
			       slot * sizeof(*version), sizeof(*version));
	for (unsigned int i = 0; i < count; i++)
		err = transfer_wait(&transfers[i]) ? -EAGAIN : err;
	return err;
}

int store_access(struct ocm_named *named, unsigned int index, unsigned int slot, bool write,
		 struct version *version, u64 *epoch)
{
	struct ocm_store *store = ocm_named_store(named);
	int err = store->ops->io_begin(named, write);

	if (err)
		return err;
	*epoch = named->committed;
	version->epoch = *epoch;
	err = store->extent[index].lost ? -EIO :
	      extent_access(&store->extent[index], slot, write, version);
	store->ops->io_end(named);
	return err;
}

int ocm_copy_loan(const bool *aborted, struct ocm_loan *source, struct ocm_loan *target)
{
	struct version slots[MAX_CLIENTS] = {};
	struct transfer transfer;
	int err;

	transfer_start(&transfer, source, false, slots, 0, sizeof(slots));
	err = transfer_wait(&transfer);
	if (err)
		return err;
	transfer_start(&transfer, target, true, slots, 0, sizeof(slots));
	return transfer_wait(&transfer);
}

struct ocm_store *ocm_store_create_managed(const struct ocm_store_params *params,
					   const struct ocm_store_ops *ops)
{
	struct ocm_store *store = kzalloc(sizeof(*store), GFP_KERNEL);

	store->ops = ops;
	return store;
}

void ocm_store_set_replicas(struct ocm_store *store, u32 index, struct ocm_loan **loans,
			    unsigned int count)
{
	struct extent *extent = &store->extent[index];

	while (extent->nr_replicas)
		ocm_loan_put(extent->replica[--extent->nr_replicas]);
	for (; extent->nr_replicas < count; extent->nr_replicas++)
		extent->replica[extent->nr_replicas] = loans[extent->nr_replicas];
	extent->lost |= !count;
}

void ocm_store_lose_all(struct ocm_store *store)
{
	for (u32 index = 0; index < MAX_EXTENTS; index++)
		ocm_store_set_replicas(store, index, NULL, 0);
}

bool ocm_store_extent_is_lost(struct ocm_store *store, u32 index)
{
	return store->extent[index].lost;
}

/* Clients try again by themselves. */
void ocm_store_resume(struct ocm_store *store)
{
}

void ocm_store_abort(struct ocm_store *store)
{
	store->aborted = true;
}

bool ocm_store_is_aborted(const struct ocm_store *store)
{
	return store->aborted;
}

void ocm_store_destroy(struct ocm_store *store)
{
	ocm_store_lose_all(store);
	kfree(store);
}

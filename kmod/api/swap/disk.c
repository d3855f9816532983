// SPDX-License-Identifier: GPL-2.0-only
/*
 * A blk-mq request becomes one struct ocm_io, which is in the request's driver data so
 * that the I/O path does not allocate. A block is a page, the store's unit of discard.
 *
 * There is no timeout handler. The store ends every I/O by its own deadline, and
 * until then the RDMA device may be using the pages, so the request cannot end sooner.
 *
 * Unlike zram, the device is not flagged as synchronous. Swap would then
 * write one page for each round trip, and stop reading ahead.
 */
#include <linux/module.h>

#include "api/swap/disk.h"
#include "compat.h"
#include "region/monitor/stats.h"

#define MAX_BYTES	SZ_512K
#define MAX_VECS	128
/* Bounded, since a discard runs to its end in swap_queue_rq(). */
#define MAX_DISCARD	SZ_1G
/* All queues lead to the same few lanes, so more would only cost memory. */
#define MAX_QUEUES	4U
#define QUEUE_DEPTH	128
/* Swap does not flag read-ahead, so size tells: by default, a fault reads at most this much. */
#define DEMAND_BYTES	(8 * PAGE_SIZE)
#define RETRY_MS	10

struct swap_cmd {
	struct ocm_io io;
	unsigned long started;
	struct bio_vec vec[MAX_VECS];
};

/* For the list, and for the traffic of the disks that have left it. */
static DEFINE_MUTEX(live_disks_lock);
static LIST_HEAD(live_disks);
static u64 past_read, past_written;

static void swap_requeue(struct request *rq, unsigned int delay_ms)
{
	struct request_queue *queue = rq->q;

	/* Once requeued, @rq can end and the queue can be freed before the kick. */
	percpu_ref_get(&queue->q_usage_counter);
	blk_mq_requeue_request(rq, false);
	blk_mq_delay_kick_requeue_list(queue, delay_ms);
	percpu_ref_put(&queue->q_usage_counter);
}

/* Ends the bytes that @io covered, and goes on with the next page if @rq has more. */
static void swap_end_io(struct request *rq, struct ocm_io *io, blk_status_t status)
{
	if (likely(io->length == blk_rq_bytes(rq))) {
		blk_mq_end_request(rq, status);
		return;
	}
	blk_update_request(rq, status, io->length);
	io->offset += io->length;
	io->skip += io->length;
	swap_requeue(rq, 0);
}

static void swap_io_done(struct ocm_io *io)
{
	struct swap_cmd *cmd = container_of(io, struct swap_cmd, io);
	struct request *rq = blk_mq_rq_from_pdu(cmd);
	struct ocm_disk *disk = rq->q->queuedata;

	if (likely(!io->error)) {
		atomic64_add(io->length, io->kind == OCM_IO_WRITE ? &disk->written : &disk->read);
		swap_end_io(rq, io, BLK_STS_OK);
	} else if (io->error == -EIO && io->kind != OCM_IO_WRITE && io->length > PAGE_SIZE) {
		/* Read-ahead merges pages of several programs. Fail only those that are lost. */
		io->length = PAGE_SIZE;
		swap_requeue(rq, 0);
	} else if (io->error == -EIO) {
		swap_end_io(rq, io, BLK_STS_IOERR);
	} else if (io->error == -ENOMEM &&
		   time_before(jiffies, cmd->started + ocm_store_timeout())) {
		swap_requeue(rq, RETRY_MS);
	} else {
		blk_mq_end_request(rq, io->error == -ENOSPC ? BLK_STS_NOSPC : BLK_STS_IOERR);
	}
}

static enum ocm_io_kind swap_io_kind(struct request *rq)
{
	if (req_op(rq) == REQ_OP_WRITE)
		return OCM_IO_WRITE;
	if (rq->cmd_flags & REQ_RAHEAD || blk_rq_bytes(rq) > DEMAND_BYTES)
		return OCM_IO_READ;
	return OCM_IO_DEMAND;
}

static bool swap_prepare_cmd(struct swap_cmd *cmd, struct request *rq, u64 offset)
{
	struct req_iterator iter;
	unsigned int count = 0;
	struct bio_vec vec;

	rq_for_each_bvec(vec, rq, iter) {
		if (WARN_ON_ONCE(count == MAX_VECS))
			return false;
		cmd->vec[count++] = vec;
	}
	cmd->io = (struct ocm_io){
		.kind = swap_io_kind(rq),
		.offset = offset,
		.length = blk_rq_bytes(rq),
		.vec = cmd->vec,
		.done = swap_io_done,
	};
	cmd->started = jiffies;
	rq->rq_flags |= RQF_DONTPREP;
	return true;
}

/* Lets a write to a lost page succeed, as a disk remaps a bad sector. Swap would retry forever. */
static void swap_replace_lost(struct ocm_store *store, u64 offset, u32 length)
{
	u64 end = offset + length;

	if (likely(!ocm_store_is_lost(store, offset, length)))
		return;
	for (; offset < end; offset += PAGE_SIZE)
		if (ocm_store_is_lost(store, offset, PAGE_SIZE))
			ocm_store_unreserve(store, offset, PAGE_SIZE);
}

static blk_status_t swap_queue_rq(struct blk_mq_hw_ctx *hctx, const struct blk_mq_queue_data *data)
{
	struct ocm_disk *disk = hctx->queue->queuedata;
	struct request *rq = data->rq;
	struct swap_cmd *cmd = blk_mq_rq_to_pdu(rq);
	u64 offset = blk_rq_pos(rq) << SECTOR_SHIFT;
	u32 length = blk_rq_bytes(rq);

	/* Older kernels leave this check to the driver. */
	if (unlikely(!length || !PAGE_ALIGNED(offset | length)))
		return BLK_STS_IOERR;

	switch (req_op(rq)) {
	case REQ_OP_READ:
	case REQ_OP_WRITE:
		if (!(rq->rq_flags & RQF_DONTPREP) && !swap_prepare_cmd(cmd, rq, offset))
			return BLK_STS_IOERR;
		blk_mq_start_request(rq);
		if (rq->cmd_flags & REQ_SWAP && !READ_ONCE(disk->swapped_to))
			WRITE_ONCE(disk->swapped_to, true);
		if (req_op(rq) == REQ_OP_WRITE)
			swap_replace_lost(disk->store, offset, length);
		ocm_store_submit(disk->store, &cmd->io);
		return BLK_STS_OK;
	case REQ_OP_DISCARD:
		blk_mq_start_request(rq);
		ocm_store_unreserve(disk->store, offset, length);
		blk_mq_end_request(rq, BLK_STS_OK);
		return BLK_STS_OK;
	default:
		return BLK_STS_NOTSUPP;
	}
}

/* Reads have queues of their own, so that a fault never waits for the tag of a write. */
static void swap_map_queues(struct blk_mq_tag_set *tags)
{
	unsigned int each = tags->nr_hw_queues / 2;

	tags->map[HCTX_TYPE_DEFAULT].nr_queues = each ?: 1;
	tags->map[HCTX_TYPE_READ].nr_queues = each ?: 1;
	tags->map[HCTX_TYPE_READ].queue_offset = each;
	blk_mq_map_queues(&tags->map[HCTX_TYPE_DEFAULT]);
	blk_mq_map_queues(&tags->map[HCTX_TYPE_READ]);
}

static const struct blk_mq_ops swap_mq_ops = {
	.queue_rq = swap_queue_rq,
	.map_queues = swap_map_queues,
};

static int swap_open(ocm_blk_opened *opened, ocm_blk_mode mode)
{
	struct gendisk *gendisk = ocm_blk_disk(opened);
	struct ocm_disk *disk = gendisk->private_data;

	if (!disk_openers(gendisk))
		WRITE_ONCE(disk->swapped_to, false);
	return disk->retired ? -ENXIO : 0;
}

static const struct block_device_operations swap_fops = {
	.owner = THIS_MODULE,
	.open = swap_open,
};

bool ocm_disk_retire(struct ocm_disk *disk)
{
	struct gendisk *gendisk = disk->gendisk;
	bool idle;

	/* A holder of open_mutex is opening or closing the disk, which can wait for a donor. */
	if (!mutex_trylock(&gendisk->open_mutex))
		return false;
	idle = !disk_openers(gendisk);
	disk->retired = idle;
	mutex_unlock(&gendisk->open_mutex);
	return idle;
}

/* No program owns the device, so changes of its health go to the kernel log. */
static void swap_health_changed(void *owner)
{
	struct ocm_disk *disk = owner;
	struct ocm_store *store = READ_ONCE(disk->store);
	struct ocm_store_status status;

	if (!store)
		return;
	ocm_store_status(store, &status);
	if (status.health == disk->health)
		return;
	disk->health = status.health;
	if (status.health == OCM_LOST)
		this_cpu_inc(ocm_node_stats->losses);
	if (status.health == OCM_LOST)
		pr_err(OCM_DISK_NAME "%u: data is lost with its donor\n", disk->id);
	else if (status.health == OCM_DEGRADED)
		pr_warn_ratelimited(OCM_DISK_NAME "%u: a copy is missing or silent\n", disk->id);
	else
		pr_info_ratelimited(OCM_DISK_NAME "%u: healthy again\n", disk->id);
}

static struct gendisk *swap_alloc_gendisk(struct ocm_disk *disk)
{
	struct queue_limits limits = {
		.logical_block_size = PAGE_SIZE,
		.max_hw_sectors = MAX_BYTES >> SECTOR_SHIFT,
		.max_segments = MAX_VECS,
		.max_segment_size = MAX_BYTES,
		.max_hw_discard_sectors = disk->reserve ? 0 : MAX_DISCARD >> SECTOR_SHIFT,
		.discard_granularity = disk->reserve ? 0 : PAGE_SIZE,
	};
	struct ocm_store_status status;

	/* Copies are written separately, and would differ if the page changed meanwhile. */
	ocm_store_status(disk->store, &status);
	return ocm_blk_alloc_disk(&disk->tags, &limits, status.copies > 1, disk);
}

static int swap_add_gendisk(struct ocm_disk *disk)
{
	struct gendisk *gendisk;
	int err;

	disk->tags.ops = &swap_mq_ops;
	disk->tags.nr_maps = HCTX_TYPE_READ + 1;
	disk->tags.nr_hw_queues = 2 * min(num_online_cpus(), MAX_QUEUES);
	disk->tags.queue_depth = QUEUE_DEPTH;
	disk->tags.cmd_size = sizeof(struct swap_cmd);
	disk->tags.numa_node = NUMA_NO_NODE;
	disk->tags.flags = OCM_BLK_MQ_F_MERGE | BLK_MQ_F_BLOCKING;
	err = blk_mq_alloc_tag_set(&disk->tags);
	if (err)
		return err;

	gendisk = swap_alloc_gendisk(disk);
	if (IS_ERR(gendisk)) {
		err = PTR_ERR(gendisk);
		goto free_tags;
	}
	disk->gendisk = gendisk;
	snprintf(gendisk->disk_name, sizeof(gendisk->disk_name), OCM_DISK_NAME "%u", disk->id);
	gendisk->fops = &swap_fops;
	gendisk->flags |= GENHD_FL_NO_PART;
	gendisk->private_data = disk;
	set_capacity(gendisk, disk->length >> SECTOR_SHIFT);
	err = add_disk(gendisk);
	if (err)
		goto put_gendisk;
	return 0;

put_gendisk:
	put_disk(gendisk);
free_tags:
	blk_mq_free_tag_set(&disk->tags);
	return err;
}

struct ocm_disk *ocm_disk_create(u32 id, u64 length, u32 copies, bool reserve, bool encrypt)
{
	struct ocm_store *store;
	struct ocm_disk *disk;
	int err;

	disk = kzalloc(sizeof(*disk), GFP_KERNEL);
	if (!disk)
		return ERR_PTR(-ENOMEM);
	disk->id = id;
	disk->length = length;
	disk->reserve = reserve;
	disk->health = OCM_HEALTHY;

	/* What other stores have only borrowed ahead must not count as taken. */
	ocm_store_return_spares();
	store = ocm_store_create(&(struct ocm_store_params){
		.length = length,
		.flags = OCM_STORE_SWAP | (encrypt ? OCM_STORE_ENCRYPT : 0),
		.copies = copies,
		.node = OCM_ANY_NODE,
		.changed = swap_health_changed,
		.owner = disk,
	});
	if (IS_ERR(store)) {
		err = PTR_ERR(store);
		goto free_disk;
	}
	WRITE_ONCE(disk->store, store);

	err = reserve ? ocm_store_reserve(store, 0, length) : 0;
	if (err)
		goto destroy_store;
	err = swap_add_gendisk(disk);
	if (err)
		goto destroy_store;

	mutex_lock(&live_disks_lock);
	list_add(&disk->entry, &live_disks);
	mutex_unlock(&live_disks_lock);
	return disk;

destroy_store:
	ocm_store_destroy(store);
free_disk:
	kfree(disk);
	return ERR_PTR(err);
}

void ocm_disk_destroy(struct ocm_disk *disk)
{
	/* Waits for every request, and for any open() that has yet to be refused. */
	del_gendisk(disk->gendisk);

	mutex_lock(&live_disks_lock);
	list_del(&disk->entry);
	past_read += atomic64_read(&disk->read);
	past_written += atomic64_read(&disk->written);
	mutex_unlock(&live_disks_lock);

	put_disk(disk->gendisk);
	blk_mq_free_tag_set(&disk->tags);
	ocm_store_destroy(disk->store);
	kfree(disk);
}

void ocm_disk_totals(struct ocm_disk_totals *totals)
{
	struct ocm_store_status status;
	struct ocm_disk *disk;

	mutex_lock(&live_disks_lock);
	*totals = (struct ocm_disk_totals){ .read = past_read, .written = past_written };
	list_for_each_entry(disk, &live_disks, entry) {
		ocm_store_status(disk->store, &status);
		totals->length += disk->length;
		totals->used += min(status.placed, disk->length);
		totals->degraded += min(status.degraded, disk->length);
		totals->lost += min(status.lost, disk->length);
		totals->read += atomic64_read(&disk->read);
		totals->written += atomic64_read(&disk->written);
	}
	mutex_unlock(&live_disks_lock);
}

bool ocm_disks_hold_swap(void)
{
	struct ocm_disk *disk;
	bool found = false;

	mutex_lock(&live_disks_lock);
	/* The kernel does not tell a driver of swapoff(2), but closes the disk. */
	list_for_each_entry(disk, &live_disks, entry)
		found |= READ_ONCE(disk->swapped_to) && disk_openers(disk->gendisk);
	mutex_unlock(&live_disks_lock);
	return found;
}

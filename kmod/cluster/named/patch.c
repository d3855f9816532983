// SPDX-License-Identifier: GPL-2.0-only
/*
 * The borrower's half of a patch. ocm_link_stop() waits for link->users before it ends the link's
 * writes. So drop the link reference before waiting for a write, or ocm_link_stop() deadlocks.
 */
#include <linux/sched/mm.h>

#include "cluster/config.h"
#include "cluster/loan.h"

/* Patches must not take all of a link's request slots. */
static_assert(OCM_WIRE_STAGE_SLOTS < OCM_WIRE_REQUESTS);

struct stage_write {
	struct ocm_access access;
	struct completion done;
	int error;
};

static int patch_request(struct ocm_link *link, struct ocm_wire_msg *msg)
{
	int err;

	if (!percpu_ref_tryget(&link->users))
		return -ENOTCONN;
	err = ocm_link_request(link, msg, ocm_request_timeout());
	ocm_link_put(link);
	return err;
}

static int patch_get_stage(struct ocm_link *link, struct ocm_wire_msg *msg)
{
	struct ocm_patch_queue *queue = &link->patch_queue;
	int err = 0;

	mutex_lock(&queue->stage_lock);
	if (!queue->staged) {
		ocm_wire_init(msg, OCM_WIRE_STAGE, 0);
		err = patch_request(link, msg);
		if (!err && le16_to_cpu(msg->reply.nr_keys) != 1) {
			ocm_link_fail(link, -EPROTO);
			err = -ENOTCONN;
		}
		if (!err)
			queue->key = le32_to_cpu(msg->reply.key[0]);
		queue->staged = !err;
	}
	mutex_unlock(&queue->stage_lock);
	return err;
}

static void patch_stage_written(struct ocm_rdma *rdma, int error)
{
	struct stage_write *write = container_of(rdma, struct stage_write, access.rdma);

	write->error = error;
	complete(&write->done);
}

static int patch_write_stage(struct ocm_link *link, unsigned int slot,
			     const struct ocm_access *access)
{
	struct stage_write write = {
		.access = *access,
		.done = COMPLETION_INITIALIZER_ONSTACK(write.done),
	};

	write.access.rdma.key = link->patch_queue.key;
	write.access.rdma.addr = slot * OCM_WIRE_SLOT_SIZE;
	write.access.rdma.done = patch_stage_written;
	if (!percpu_ref_tryget(&link->users))
		return -ENOTCONN;
	ocm_lane_submit(ocm_link_lane(link, OCM_LANE_WRITE, slot), &write.access.rdma);
	ocm_link_put(link);

	/* No timeout: ocm_link_check() fails a link whose lane has stalled. */
	wait_for_completion_state(&write.done, TASK_IDLE);
	return write.error;
}

static int patch_send(struct ocm_link *link, unsigned int slot, const struct ocm_access *access)
{
	struct ocm_wire_msg msg;
	int err = patch_get_stage(link, &msg) ?: patch_write_stage(link, slot, access);

	if (err)
		return err;
	ocm_wire_init(&msg, OCM_WIRE_PATCH, 0);
	msg.patch = (struct ocm_wire_patch){
		.id = cpu_to_le64(access->loan->id),
		.offset = cpu_to_le32(access->rdma.addr),
		.length = cpu_to_le32(access->rdma.length),
		.slot = cpu_to_le32(slot),
	};
	return patch_request(link, &msg);
}

static struct ocm_access *patch_queue_next(struct ocm_patch_queue *queue, unsigned int slot)
{
	struct ocm_access *access;

	spin_lock(&queue->lock);
	access = list_first_entry_or_null(&queue->queued, struct ocm_access, rdma.entry);
	if (access)
		list_del(&access->rdma.entry);
	else
		__clear_bit(slot, &queue->busy);
	spin_unlock(&queue->lock);
	return access;
}

static void patch_slot_work(struct work_struct *work)
{
	struct ocm_patch_slot *slot = container_of(work, struct ocm_patch_slot, work);
	struct ocm_link *link = slot->link;
	unsigned int nr = slot - link->patch_queue.slot, flags = memalloc_noio_save();
	struct ocm_access *access;

	while ((access = patch_queue_next(&link->patch_queue, nr))) {
		int err = READ_ONCE(link->error) ?: patch_send(link, nr, access);

		/* Report a refusal as a revoked key would be: the store finds out why. */
		access->rdma.done(&access->rdma, !err || err == -ENOMEM ? err : -ENOTCONN);
		cond_resched();
	}
	memalloc_noio_restore(flags);
}

void ocm_patch_queue_submit(struct ocm_link *link, struct ocm_access *access)
{
	struct ocm_patch_queue *queue = &link->patch_queue;
	unsigned int slot;

	spin_lock(&queue->lock);
	list_add_tail(&access->rdma.entry, &queue->queued);
	slot = ffz(queue->busy);
	if (slot < OCM_WIRE_STAGE_SLOTS) {
		__set_bit(slot, &queue->busy);
		queue_work(ocm_patch_wq, &queue->slot[slot].work);
	}
	spin_unlock(&queue->lock);
}

void ocm_patch_queue_init(struct ocm_link *link)
{
	struct ocm_patch_queue *queue = &link->patch_queue;
	unsigned int i;

	mutex_init(&queue->stage_lock);
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->queued);
	for (i = 0; i < OCM_WIRE_STAGE_SLOTS; i++) {
		INIT_WORK(&queue->slot[i].work, patch_slot_work);
		queue->slot[i].link = link;
	}
}

void ocm_patch_queue_stop(struct ocm_link *link)
{
	unsigned int i;

	for (i = 0; i < OCM_WIRE_STAGE_SLOTS; i++)
		flush_work(&link->patch_queue.slot[i].work);
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * The borrower's half of a patch. A link that stops first waits for its users and
 * only then ends its writes, so a slot does not count as one while it waits for its.
 */
#include <linux/sched/mm.h>

#include "cluster/config.h"
#include "cluster/loan.h"

/* Other requests must get through too. */
static_assert(OCM_WIRE_STAGE_SLOTS < OCM_WIRE_REQUESTS);

struct stage_write {
	struct ocm_access access;
	struct completion done;
	int error;
};

static struct workqueue_struct *patch_wq;

static int request(struct ocm_link *link, struct ocm_wire_msg *msg)
{
	int err;

	if (!percpu_ref_tryget(&link->users))
		return -ENOTCONN;
	err = ocm_link_request(link, msg, ocm_request_timeout());
	ocm_link_put(link);
	return err;
}

static int get_stage(struct ocm_link *link, struct ocm_wire_msg *msg)
{
	struct ocm_patcher *patcher = &link->patcher;
	int err = 0;

	mutex_lock(&patcher->stage_lock);
	if (!patcher->staged) {
		ocm_wire_init(msg, OCM_WIRE_STAGE, 0);
		err = request(link, msg);
		if (!err && le16_to_cpu(msg->reply.nr_keys) != 1) {
			ocm_link_fail(link, -EPROTO);
			err = -ENOTCONN;
		}
		if (!err)
			patcher->key = le32_to_cpu(msg->reply.key[0]);
		patcher->staged = !err;
	}
	mutex_unlock(&patcher->stage_lock);
	return err;
}

static void stage_written(struct ocm_rdma *rdma, int error)
{
	struct stage_write *write = container_of(rdma, struct stage_write, access.rdma);

	write->error = error;
	complete(&write->done);
}

static int write_stage(struct ocm_link *link, unsigned int slot, const struct ocm_access *access)
{
	struct stage_write write = {
		.access = *access,
		.done = COMPLETION_INITIALIZER_ONSTACK(write.done),
	};

	write.access.rdma.key = link->patcher.key;
	write.access.rdma.addr = slot * OCM_WIRE_SLOT_SIZE;
	write.access.rdma.done = stage_written;
	if (!percpu_ref_tryget(&link->users))
		return -ENOTCONN;
	ocm_lane_submit(&link->lane[access->lane], &write.access.rdma);
	ocm_link_put(link);

	/* The link's watchdog is the deadline. */
	wait_for_completion_state(&write.done, TASK_IDLE);
	return write.error;
}

static int patch(struct ocm_link *link, unsigned int slot, const struct ocm_access *access)
{
	struct ocm_wire_msg msg;
	int err = get_stage(link, &msg) ?: write_stage(link, slot, access);

	if (err)
		return err;
	ocm_wire_init(&msg, OCM_WIRE_PATCH, 0);
	msg.patch = (struct ocm_wire_patch){
		.id = cpu_to_le64(access->loan->id),
		.offset = cpu_to_le32(access->rdma.addr),
		.length = cpu_to_le32(access->rdma.length),
		.slot = cpu_to_le32(slot),
	};
	return request(link, &msg);
}

static struct ocm_access *next_patch(struct ocm_patcher *patcher, unsigned int slot)
{
	struct ocm_access *access;

	spin_lock(&patcher->lock);
	access = list_first_entry_or_null(&patcher->queued, struct ocm_access, rdma.entry);
	if (access)
		list_del(&access->rdma.entry);
	else
		__clear_bit(slot, &patcher->busy);
	spin_unlock(&patcher->lock);
	return access;
}

static void slot_work(struct work_struct *work)
{
	struct ocm_patch_slot *slot = container_of(work, struct ocm_patch_slot, work);
	struct ocm_link *link = slot->link;
	unsigned int nr = slot - link->patcher.slot, flags = memalloc_noio_save();
	struct ocm_access *access;

	while ((access = next_patch(&link->patcher, nr))) {
		int err = READ_ONCE(link->error) ?: patch(link, nr, access);

		/* A refusal is like a key that was revoked: the store finds out why. */
		access->rdma.done(&access->rdma, !err || err == -ENOMEM ? err : -ENOTCONN);
		cond_resched();
	}
	memalloc_noio_restore(flags);
}

void ocm_patcher_submit(struct ocm_link *link, struct ocm_access *access)
{
	struct ocm_patcher *patcher = &link->patcher;
	unsigned int slot;

	spin_lock(&patcher->lock);
	list_add_tail(&access->rdma.entry, &patcher->queued);
	slot = ffz(patcher->busy);
	if (slot < OCM_WIRE_STAGE_SLOTS) {
		__set_bit(slot, &patcher->busy);
		queue_work(patch_wq, &patcher->slot[slot].work);
	}
	spin_unlock(&patcher->lock);
}

void ocm_patcher_init(struct ocm_link *link)
{
	struct ocm_patcher *patcher = &link->patcher;
	unsigned int i;

	mutex_init(&patcher->stage_lock);
	spin_lock_init(&patcher->lock);
	INIT_LIST_HEAD(&patcher->queued);
	for (i = 0; i < OCM_WIRE_STAGE_SLOTS; i++) {
		INIT_WORK(&patcher->slot[i].work, slot_work);
		patcher->slot[i].link = link;
	}
}

void ocm_patcher_stop(struct ocm_link *link)
{
	unsigned int i;

	for (i = 0; i < OCM_WIRE_STAGE_SLOTS; i++)
		flush_work(&link->patcher.slot[i].work);
}

int ocm_patch_init(void)
{
	patch_wq = alloc_workqueue("ocm_patch", WQ_UNBOUND | WQ_MEM_RECLAIM, WQ_MAX_ACTIVE);
	return patch_wq ? 0 : -ENOMEM;
}

void ocm_patch_exit(void)
{
	destroy_workqueue(patch_wq);
}

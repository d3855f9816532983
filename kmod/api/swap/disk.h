/* SPDX-License-Identifier: GPL-2.0-only */
/* A block device whose sectors are a store. */
#ifndef OCM_API_SWAP_DISK_H
#define OCM_API_SWAP_DISK_H

#include <linux/blk-mq.h>

#include "store/store.h"

#define OCM_DISK_NAME	"ocmswap"

struct ocm_disk {
	u32 id;
	u64 length;
	bool reserve;			/* takes all its memory at the start, and keeps it */
	bool retired;			/* refuses to open; under gendisk->open_mutex */
	bool swapped_to;		/* since it was last opened while idle */
	struct list_head entry;		/* in the list that reports read */
	enum ocm_health health;		/* as last logged */
	struct ocm_store *store;
	struct gendisk *gendisk;
	struct blk_mq_tag_set tags;
	atomic64_t read;
	atomic64_t written;
};

/* @length is in whole pages, and @copies may be 0. Fails as ocm_store_create(). */
struct ocm_disk *ocm_disk_create(u32 id, u64 length, u32 copies, bool reserve, bool encrypt);

/* Makes later opens of @disk fail. Returns false, and does nothing, if @disk is open now. */
bool ocm_disk_retire(struct ocm_disk *disk);

void ocm_disk_destroy(struct ocm_disk *disk);

/* Of all disks, in bytes and counting one copy. */
struct ocm_disk_totals {
	u64 length;
	u64 used;
	u64 degraded;
	u64 lost;
	u64 read;			/* these two include the disks that are gone */
	u64 written;
};

/* These never wait for a donor. */
void ocm_disk_totals(struct ocm_disk_totals *totals);
/* Whether a disk is a swap area that the kernel has written to. */
bool ocm_disks_hold_swap(void);

#endif

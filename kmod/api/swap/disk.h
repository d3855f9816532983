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

#endif

/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the supported kernels. See compat.mk. */
#ifndef OCM_COMPAT_H
#define OCM_COMPAT_H

#include <linux/blk-mq.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/pagevec.h>
#include <linux/slab.h>
#include <linux/swap.h>
#include <linux/version.h>
#include <net/genetlink.h>

#include "probed.h"

/* Compile probes cannot detect changed behaviour, such as how long a folio stays in its cgroup. */
#if LINUX_VERSION_MAJOR != 6 || LINUX_VERSION_PATCHLEVEL < 1 || LINUX_VERSION_PATCHLEVEL > 12
#error "This kernel is not supported. Oncilla is tested on Linux 6.1 and 6.12."
#endif

#ifdef GENL_MCAST_CAP_NET_ADMIN
#define OCM_MCAST_ADMIN		GENL_MCAST_CAP_NET_ADMIN
#else
#define OCM_MCAST_ADMIN		GENL_UNS_ADMIN_PERM
#endif

#ifdef OCM_HAVE_MNT_IDMAP
#define ocm_idmap		mnt_idmap
#else
#define ocm_idmap		user_namespace
#endif

/* Returns a shrinker to fill in and pass to ocm_shrinker_start(), or NULL. */
static inline struct shrinker *ocm_shrinker_alloc(unsigned int flags)
{
#ifdef OCM_HAVE_SHRINKER_ALLOC
	return shrinker_alloc(flags, KBUILD_MODNAME);
#else
	struct shrinker *shrinker = kzalloc(sizeof(*shrinker), GFP_KERNEL);

	if (shrinker)
		shrinker->flags = flags;
	return shrinker;
#endif
}

/* Frees the shrinker if it fails. */
static inline int ocm_shrinker_start(struct shrinker *shrinker)
{
#ifdef OCM_HAVE_SHRINKER_ALLOC
	shrinker_register(shrinker);
	return 0;
#else
	int err = register_shrinker(shrinker, KBUILD_MODNAME);

	if (err)
		kfree(shrinker);
	return err;
#endif
}

static inline void ocm_shrinker_free(struct shrinker *shrinker)
{
#ifdef OCM_HAVE_SHRINKER_ALLOC
	shrinker_free(shrinker);
#else
	unregister_shrinker(shrinker);
	kfree(shrinker);
#endif
}

#ifdef CONFIG_MEMCG
/* As set_shrinker_bit(), which is not exported. */
static inline void ocm_shrinker_info_set(struct shrinker_info *info, int id)
{
#ifdef SHRINKER_UNIT_BITS
	unsigned long *map = info->unit[id / SHRINKER_UNIT_BITS]->map;

	id %= SHRINKER_UNIT_BITS;
#else
	unsigned long *map = info->map;
#endif
	if (!test_bit(id, map))
		set_bit(id, map);
}
#endif

/*
 * Whether a shrinker must stop waiting for pages and return, because this kernel runs shrinkers
 * under a global lock. Where reclaimed_slab exists, it claims progress so that reclaim retries.
 */
static inline bool ocm_shrinker_must_yield(void)
{
#ifdef OCM_HAVE_RECLAIMED_SLAB
	if (current->reclaim_state)
		current->reclaim_state->reclaimed_slab++;
#endif
#ifdef OCM_HAVE_SHRINKER_ALLOC
	return false;
#else
	return true;
#endif
}

/* Unmaps a locked folio and takes it out of the page cache, dirty or not. */
static inline void ocm_folio_remove(struct folio *folio)
{
#ifdef OCM_HAVE_ERROR_REMOVE_FOLIO
	generic_error_remove_folio(folio->mapping, folio);
#else
	generic_error_remove_page(folio->mapping, &folio->page);
#endif
}

/* For a folio that no PMD maps. */
static inline int ocm_folio_mapcount(struct folio *folio)
{
#ifdef OCM_HAVE_LARGE_MAPCOUNT
	return folio_mapcount(folio);
#else
	int i, maps = 0;

	for (i = 0; i < folio_nr_pages(folio); i++)
		maps += page_mapcount(folio_page(folio, i));
	return maps;
#endif
}

/* Releasing a batch is the exported way to empty this CPU's LRU caches. */
static inline void ocm_lru_drain(void)
{
	struct folio_batch batch;

	folio_batch_init(&batch);
#ifdef OCM_HAVE_FOLIO_BATCH_RELEASE
	__folio_batch_release(&batch);
#else
	__pagevec_release((struct pagevec *)&batch);
#endif
}

static inline void ocm_vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
#ifdef OCM_HAVE_VM_FLAGS_SET
	vm_flags_set(vma, flags);
#else
	vma->vm_flags |= flags;
#endif
}

static inline void ocm_vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
#ifdef OCM_HAVE_VM_FLAGS_SET
	vm_flags_clear(vma, flags);
#else
	vma->vm_flags &= ~flags;
#endif
}

static inline void ocm_release_fault_lock(struct vm_fault *vmf)
{
#ifdef OCM_HAVE_RELEASE_FAULT_LOCK
	release_fault_lock(vmf);
#else
	mmap_read_unlock(vmf->vma->vm_mm);
#endif
}

/* The arguments of a block device's open(). */
#ifdef OCM_HAVE_BLK_MODE
#define ocm_blk_opened		struct gendisk
#define ocm_blk_mode		blk_mode_t
#define ocm_blk_disk(opened)	(opened)
#else
#define ocm_blk_opened		struct block_device
#define ocm_blk_mode		fmode_t
#define ocm_blk_disk(opened)	((opened)->bd_disk)
#endif

/* A disk that does not rotate. Of @limits, older kernels get only those named here. */
static inline struct gendisk *ocm_blk_alloc_disk(struct blk_mq_tag_set *tags,
						 struct queue_limits *limits, bool stable_writes,
						 void *queuedata)
{
	struct gendisk *disk;

#ifdef OCM_HAVE_BLK_FEATURES
	if (stable_writes)
		limits->features |= BLK_FEAT_STABLE_WRITES;
#endif
#ifdef OCM_HAVE_QUEUE_LIMITS_SET
	disk = blk_mq_alloc_disk(tags, limits, queuedata);
#else
	disk = blk_mq_alloc_disk(tags, queuedata);
#endif
	if (IS_ERR(disk))
		return disk;
#ifndef OCM_HAVE_QUEUE_LIMITS_SET
	blk_queue_logical_block_size(disk->queue, limits->logical_block_size);
	blk_queue_max_hw_sectors(disk->queue, limits->max_hw_sectors);
	blk_queue_max_segments(disk->queue, limits->max_segments);
	blk_queue_max_segment_size(disk->queue, limits->max_segment_size);
	blk_queue_max_discard_sectors(disk->queue, limits->max_hw_discard_sectors);
	disk->queue->limits.discard_granularity = limits->discard_granularity;
#endif
#ifndef OCM_HAVE_BLK_FEATURES
	blk_queue_flag_set(QUEUE_FLAG_NONROT, disk->queue);
	if (stable_writes)
		blk_queue_flag_set(QUEUE_FLAG_STABLE_WRITES, disk->queue);
#endif
	return disk;
}

#endif

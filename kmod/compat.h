/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between kernels. Distributions backport, so a version number says nothing:
 * each OCM_HAVE_NAME comes from probes/NAME.c, and stands only for what that file compiles.
 * Where kernels differ in behaviour alone, the caller must be right on all of them.
 */
#ifndef OCM_COMPAT_H
#define OCM_COMPAT_H

#include "probed.h"

#include <linux/blk-mq.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/slab.h>
#include <linux/swap.h>
#include <linux/version.h>
#include <linux/workqueue.h>
#include <net/genetlink.h>

#ifdef OCM_HAVE_FOLIO_BATCH_H
#include <linux/folio_batch.h>
#else
#include <linux/pagevec.h>
#endif

#ifdef OCM_HAVE_WQ_PERCPU
#define OCM_WQ_PERCPU		WQ_PERCPU
#else
#define OCM_WQ_PERCPU		0
#endif

#ifdef OCM_HAVE_SYSTEM_DFL_WQ
#define ocm_system_unbound_wq	system_dfl_wq
#else
#define ocm_system_unbound_wq	system_unbound_wq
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

static inline void ocm_fillattr(struct ocm_idmap *idmap, u32 mask, struct inode *inode,
				struct kstat *stat)
{
#ifdef OCM_HAVE_FILLATTR_MASK
	generic_fillattr(idmap, mask, inode, stat);
#else
	generic_fillattr(idmap, inode, stat);
#endif
}

#ifdef OCM_HAVE_COPY_SPLICE_READ
#define ocm_splice_read		copy_splice_read
#else
#define ocm_splice_read		generic_file_splice_read
#endif

/* The parameters of d_revalidate() that come before the dentry. */
#ifdef OCM_HAVE_REVALIDATE_DIR
#define OCM_REVALIDATE_PARENT	struct inode *dir, const struct qstr *name,
#else
#define OCM_REVALIDATE_PARENT
#endif

static inline void ocm_set_default_d_op(struct super_block *sb, const struct dentry_operations *ops)
{
#ifdef OCM_HAVE_SET_DEFAULT_D_OP
	set_default_d_op(sb, ops);
#else
	sb->s_d_op = ops;
#endif
}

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
#ifdef OCM_HAVE_SHRINKER_TRY_GET
	return false;
#else
	return true;
#endif
}

/* Allows large folios. Where the kernel can make them by itself, it keeps to @max_order. */
static inline void ocm_mapping_set_large_folios(struct address_space *mapping,
						unsigned int max_order)
{
#ifdef OCM_HAVE_FOLIO_ORDER_RANGE
	mapping_set_folio_order_range(mapping, 0, max_order);
#else
	mapping_set_large_folios(mapping);
#endif
}

static inline struct folio *ocm_filemap_alloc_folio(gfp_t gfp, unsigned int order)
{
#ifdef OCM_HAVE_ALLOC_FOLIO_POLICY
	return filemap_alloc_folio(gfp, order, NULL);
#else
	return filemap_alloc_folio(gfp, order);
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

/* The references from the page cache and from page tables. A race makes it too low. */
static inline int ocm_folio_expected_refs(struct folio *folio)
{
#if defined(OCM_HAVE_LARGE_MAPCOUNT) && defined(OCM_HAVE_EXPECTED_REF_COUNT)
	return folio_expected_ref_count(folio);
#elif defined(OCM_HAVE_LARGE_MAPCOUNT)
	return folio_nr_pages(folio) + folio_mapcount(folio);
#else
	/* Here folio_mapcount() may call a function that is not exported. */
	int i, refs = folio_nr_pages(folio);

	/* A PMD has one reference, but counts in every page. */
	if (folio_test_large(folio))
		refs -= folio_entire_mapcount(folio) * (refs - 1);
	smp_rmb();	/* Mappings of a locked folio only go away. */
	for (i = 0; i < folio_nr_pages(folio); i++)
		refs += page_mapcount(folio_page(folio, i));
	return refs;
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

/* Whether ocm_release_fault_lock() knows the lock that this fault holds. */
static inline bool ocm_can_release_fault_lock(struct vm_fault *vmf)
{
#if defined(CONFIG_PER_VMA_LOCK) && !defined(OCM_HAVE_RELEASE_FAULT_LOCK)
	return !(vmf->flags & FAULT_FLAG_VMA_LOCK);
#else
	return true;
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

/* Newer kernels always merge requests. */
#ifdef OCM_HAVE_SHOULD_MERGE
#define OCM_BLK_MQ_F_MERGE	BLK_MQ_F_SHOULD_MERGE
#else
#define OCM_BLK_MQ_F_MERGE	0
#endif

/* Needs @mm's mmap_lock, and never drops it. */
static inline long ocm_get_user_page_remote(struct mm_struct *mm, unsigned long address,
					    unsigned int flags, struct page **page)
{
#ifdef OCM_HAVE_GUP_VMAS
	return get_user_pages_remote(mm, address, 1, flags, page, NULL, NULL);
#else
	return get_user_pages_remote(mm, address, 1, flags, page, NULL);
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
	/* The disk would not get the features. */
	BUILD_BUG_ON(!__is_defined(OCM_HAVE_ALLOC_DISK_LIMITS));
	if (stable_writes)
		limits->features |= BLK_FEAT_STABLE_WRITES;
#endif
#ifdef OCM_HAVE_ALLOC_DISK_LIMITS
	disk = blk_mq_alloc_disk(tags, limits, queuedata);
#else
	disk = blk_mq_alloc_disk(tags, queuedata);
#endif
	if (IS_ERR(disk))
		return disk;
#ifndef OCM_HAVE_ALLOC_DISK_LIMITS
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

/*
 * bnxt_re once ignored the page size of a fast registration, which no probe can see. This errs on
 * the safe side: an older kernel with the fix only takes more keys.
 */
#define OCM_BNXT_RE_SETS_PAGE_SIZE \
	(LINUX_VERSION_MAJOR > 6 || (LINUX_VERSION_MAJOR == 6 && LINUX_VERSION_PATCHLEVEL >= 12))

#endif

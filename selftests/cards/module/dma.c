// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives the device DMA operations, which record every mapping and check its use.
 *
 * The software driver takes a DMA address for a kernel address. So that is what it gets: the
 * memory's own, or a bounce buffer's. Memory that is mapped twice has the same address twice.
 */
#include <linux/dma-map-ops.h>
#include <linux/genalloc.h>
#include <linux/interval_tree.h>
#include <linux/module.h>

#include "card.h"

static bool bounce;
module_param(bounce, bool, 0644);
MODULE_PARM_DESC(bounce, "The next device uses bounce buffers");

#if defined(CONFIG_ARCH_HAS_DMA_OPS) || defined(CONFIG_DMA_OPS)

/* drivers/iommu/iova.c: iova_rcache_range() */
#define OPT_MAPPING_SIZE	SZ_128K
/* kernel/dma/swiotlb.c: swiotlb_max_mapping_size() */
#define MAX_BOUNCE_SIZE		SZ_256K
#define BOUNCE_CHUNK_SIZE	SZ_2M
#define BOUNCE_CHUNKS		16

struct mapping {
	struct interval_tree_node node;
	enum dma_data_direction dir;
	void *memory;
};

static struct device *dma_device;
static struct gen_pool *bounce_pool;
static DEFINE_SPINLOCK(mappings_lock);
static struct rb_root_cached mappings = RB_ROOT_CACHED;

static size_t mapping_size(const struct mapping *mapping)
{
	return mapping->node.last - mapping->node.start + 1;
}

/* The next mapping after @prev, or the first, that holds all of the range. */
static struct mapping *mapping_next(struct mapping *prev, u64 addr, size_t size)
{
	struct interval_tree_node *node = prev ? interval_tree_iter_next(&prev->node, addr, addr) :
						 interval_tree_iter_first(&mappings, addr, addr);

	while (node && node->last < addr + size - 1)
		node = interval_tree_iter_next(node, addr, addr);
	return node ? container_of(node, struct mapping, node) : NULL;
}

unsigned int card_dma_rights(u64 addr, size_t size)
{
	struct mapping *mapping = NULL;
	unsigned int rights = 0;
	unsigned long flags;

	spin_lock_irqsave(&mappings_lock, flags);
	while ((mapping = mapping_next(mapping, addr, size))) {
		if (mapping->dir != DMA_FROM_DEVICE)
			rights |= CARD_DMA_READ;
		if (mapping->dir != DMA_TO_DEVICE)
			rights |= CARD_DMA_WRITE;
	}
	spin_unlock_irqrestore(&mappings_lock, flags);
	return rights;
}

static void mapping_bounce(struct mapping *mapping, u64 addr, size_t size, bool to_device)
{
	void *memory = mapping->memory + (addr - mapping->node.start), *buffer = (void *)addr;

	if (buffer == memory)
		return;
	memcpy(to_device ? buffer : memory, to_device ? memory : buffer, size);
	atomic_long_add(size, &card.count.bounced_bytes);
}

static void mapping_free(struct mapping *mapping)
{
	unsigned long start = mapping->node.start;

	if (bounce_pool)
		gen_pool_free(bounce_pool, start & PAGE_MASK,
			      offset_in_page(start) + mapping_size(mapping));
	kfree(mapping);
	atomic_long_dec(&card.count.dma_mappings);
}

static dma_addr_t card_map(void *memory, size_t size, enum dma_data_direction dir)
{
	unsigned long addr = (unsigned long)memory, flags;
	struct mapping *mapping;

	if (!card_check(size && virt_addr_valid(memory) && virt_addr_valid(memory + size - 1),
			"%zu bytes cannot be mapped", size))
		return DMA_MAPPING_ERROR;
	if (bounce_pool && size > MAX_BOUNCE_SIZE)
		return DMA_MAPPING_ERROR;
	mapping = kzalloc(sizeof(*mapping), GFP_ATOMIC | __GFP_NOWARN);
	if (!mapping)
		return DMA_MAPPING_ERROR;
	if (bounce_pool) {
		addr = gen_pool_alloc(bounce_pool, offset_in_page(memory) + size);
		if (!addr) {
			kfree(mapping);
			return DMA_MAPPING_ERROR;
		}
		addr += offset_in_page(memory);
	}
	mapping->node.start = addr;
	mapping->node.last = addr + size - 1;
	mapping->dir = dir;
	mapping->memory = memory;
	/* As swiotlb does in any direction, since the card may write only a part. */
	mapping_bounce(mapping, addr, size, true);

	spin_lock_irqsave(&mappings_lock, flags);
	interval_tree_insert(&mapping->node, &mappings);
	spin_unlock_irqrestore(&mappings_lock, flags);
	atomic_long_inc(&card.count.dma_mappings);
	return addr;
}

static void card_unmap(struct device *dev, dma_addr_t addr, size_t size,
		       enum dma_data_direction dir, unsigned long attrs)
{
	struct mapping *mapping = NULL;
	unsigned long flags;

	spin_lock_irqsave(&mappings_lock, flags);
	while ((mapping = mapping_next(mapping, addr, size))) {
		if (mapping->node.start == addr && mapping_size(mapping) == size &&
		    mapping->dir == dir) {
			interval_tree_remove(&mapping->node, &mappings);
			break;
		}
	}
	spin_unlock_irqrestore(&mappings_lock, flags);
	if (!card_check(mapping, "an unmap of %zu bytes, direction %d, matches no mapping", size, dir))
		return;
	if (dir != DMA_TO_DEVICE && !(attrs & DMA_ATTR_SKIP_CPU_SYNC))
		mapping_bounce(mapping, addr, size, false);
	mapping_free(mapping);
}

static void card_unmap_sg(struct device *dev, struct scatterlist *sgl, int nents,
			  enum dma_data_direction dir, unsigned long attrs)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(sgl, sg, nents, i)
		card_unmap(dev, sg_dma_address(sg), sg_dma_len(sg), dir, attrs);
}

static int card_map_sg(struct device *dev, struct scatterlist *sgl, int nents,
		       enum dma_data_direction dir, unsigned long attrs)
{
	struct scatterlist *sg;
	size_t size = 0;
	int i;

	for_each_sg(sgl, sg, nents, i) {
		size += sg->length;
		sg_dma_address(sg) = card_map(sg_virt(sg), sg->length, dir);
		sg_dma_len(sg) = sg->length;
		if (sg_dma_address(sg) == DMA_MAPPING_ERROR) {
			card_unmap_sg(dev, sgl, i, dir, DMA_ATTR_SKIP_CPU_SYNC);
			return -EIO;
		}
	}
	card_count_max(&card.count.largest_dma_list, size);
	return nents;
}

#ifndef HAVE_MAP_PHYS
#define MAP_SINGLE_OPS	.map_page = card_map_page, .unmap_page = card_unmap

static dma_addr_t card_map_page(struct device *dev, struct page *page, unsigned long offset,
				size_t size, enum dma_data_direction dir, unsigned long attrs)
{
	return card_map(page_address(page) + offset, size, dir);
}
#else
#define MAP_SINGLE_OPS	.map_phys = card_map_phys, .unmap_phys = card_unmap

static dma_addr_t card_map_phys(struct device *dev, phys_addr_t phys, size_t size,
				enum dma_data_direction dir, unsigned long attrs)
{
	return card_map(phys_to_virt(phys), size, dir);
}
#endif

static void card_sync(dma_addr_t addr, size_t size, enum dma_data_direction dir, bool to_device)
{
	struct mapping *mapping;
	unsigned long flags;

	spin_lock_irqsave(&mappings_lock, flags);
	mapping = mapping_next(NULL, addr, size);
	if (card_check(mapping && (mapping->dir == dir || mapping->dir == DMA_BIDIRECTIONAL),
		       "a sync of %zu bytes, direction %d, matches no mapping", size, dir) &&
	    dir != (to_device ? DMA_FROM_DEVICE : DMA_TO_DEVICE))
		mapping_bounce(mapping, addr, size, to_device);
	spin_unlock_irqrestore(&mappings_lock, flags);
}

static void card_sync_for_cpu(struct device *dev, dma_addr_t addr, size_t size,
			      enum dma_data_direction dir)
{
	card_sync(addr, size, dir, false);
}

static void card_sync_for_device(struct device *dev, dma_addr_t addr, size_t size,
				 enum dma_data_direction dir)
{
	card_sync(addr, size, dir, true);
}

static void card_sync_sg_for_cpu(struct device *dev, struct scatterlist *sgl, int nents,
				 enum dma_data_direction dir)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(sgl, sg, nents, i)
		card_sync(sg_dma_address(sg), sg_dma_len(sg), dir, false);
}

static void card_sync_sg_for_device(struct device *dev, struct scatterlist *sgl, int nents,
				    enum dma_data_direction dir)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(sgl, sg, nents, i)
		card_sync(sg_dma_address(sg), sg_dma_len(sg), dir, true);
}

static size_t card_opt_mapping_size(void)
{
	return OPT_MAPPING_SIZE;
}

static size_t card_max_bounce_size(struct device *dev)
{
	return MAX_BOUNCE_SIZE;
}

/* The absence of sync operations is what makes dma_need_sync() false. */
static const struct dma_map_ops coherent_ops = {
	MAP_SINGLE_OPS,
	.map_sg = card_map_sg,
	.unmap_sg = card_unmap_sg,
	.opt_mapping_size = card_opt_mapping_size,
};

static const struct dma_map_ops bounce_ops = {
	MAP_SINGLE_OPS,
	.map_sg = card_map_sg,
	.unmap_sg = card_unmap_sg,
	.sync_single_for_cpu = card_sync_for_cpu,
	.sync_single_for_device = card_sync_for_device,
	.sync_sg_for_cpu = card_sync_sg_for_cpu,
	.sync_sg_for_device = card_sync_sg_for_device,
	.max_mapping_size = card_max_bounce_size,
};

static void bounce_chunk_free(struct gen_pool *pool, struct gen_pool_chunk *chunk, void *unused)
{
	free_pages(chunk->start_addr, get_order(BOUNCE_CHUNK_SIZE));
}

static void bounce_pool_destroy(void)
{
	if (!bounce_pool)
		return;
	gen_pool_for_each_chunk(bounce_pool, bounce_chunk_free, NULL);
	gen_pool_destroy(bounce_pool);
	bounce_pool = NULL;
}

static int bounce_pool_create(void)
{
	unsigned int order = get_order(BOUNCE_CHUNK_SIZE), i;

	bounce_pool = gen_pool_create(PAGE_SHIFT, NUMA_NO_NODE);
	if (!bounce_pool)
		return -ENOMEM;
	for (i = 0; i < BOUNCE_CHUNKS; i++) {
		unsigned long chunk = __get_free_pages(GFP_KERNEL | __GFP_RETRY_MAYFAIL, order);

		if (!chunk || gen_pool_add(bounce_pool, chunk, BOUNCE_CHUNK_SIZE, NUMA_NO_NODE)) {
			free_pages(chunk, order);
			bounce_pool_destroy();
			return -ENOMEM;
		}
	}
	return 0;
}

int card_dma_attach(struct ib_device *ib)
{
	static struct device_dma_parameters parameters = { .max_segment_size = SZ_2G };
	int err;

	err = READ_ONCE(bounce) ? bounce_pool_create() : 0;
	if (err)
		return err;
	dma_device = root_device_register(KBUILD_MODNAME);
	if (IS_ERR(dma_device)) {
		bounce_pool_destroy();
		return PTR_ERR(dma_device);
	}
	dma_device->dma_parms = &parameters;
	set_dma_ops(dma_device, bounce_pool ? &bounce_ops : &coherent_ops);
	dma_coerce_mask_and_coherent(dma_device, DMA_BIT_MASK(64));
	ib->dma_device = dma_device;
	return 0;
}

void card_dma_detach(void)
{
	long left = atomic_long_read(&card.count.dma_mappings);
	struct mapping *mapping, *next;

	card_check(!left, "%ld DMA mappings outlive the device", left);
	rbtree_postorder_for_each_entry_safe(mapping, next, &mappings.rb_root, node.rb)
		mapping_free(mapping);
	mappings = RB_ROOT_CACHED;
	root_device_unregister(dma_device);
	bounce_pool_destroy();
}

#else /* This kernel lets no device have DMA operations of its own. */

unsigned int card_dma_rights(u64 addr, size_t size)
{
	return CARD_DMA_READ | CARD_DMA_WRITE;
}

int card_dma_attach(struct ib_device *ib)
{
	return bounce ? -EOPNOTSUPP : 0;
}

void card_dma_detach(void)
{
}

#endif

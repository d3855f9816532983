// SPDX-License-Identifier: GPL-2.0-only
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "cluster/config.h"
#include "donor/memory.h"

#define GFP_LENT	(GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)
/* Runs of pages make short DMA lists, but are not worth compacting for. */
#define GFP_LENT_RUN	((GFP_KERNEL & ~__GFP_RECLAIM) | __GFP_ZERO | __GFP_NOWARN)
#define RUN_ORDER	get_order(SZ_2M)

/* What lending leaves available to the machine's own programs, in pages. */
static long memory_reserve(void)
{
	long total = totalram_pages();

	return max(total / 20, min_t(long, total / 4, SZ_64M >> PAGE_SHIFT));
}

void ocm_memory_balance(u64 *spare, u64 *needed)
{
	long kept = memory_reserve(), over = si_mem_available() - kept;

	*spare = over > 0 ? (u64)over << PAGE_SHIFT : 0;
	/* Hysteresis: a donor that has just lent all it can must not ask for it back at once. */
	*needed = -over > kept / 4 ? (u64)-over << PAGE_SHIFT : 0;
}

/* Returns how many pages it added. @order only falls: a size that failed will fail again. */
static unsigned int memory_alloc_run(struct page **pages, unsigned int wanted, unsigned int *order)
{
	/* Prefer the NUMA node of the RDMA device, which does nearly all accesses. */
	int node = READ_ONCE(ocm_card_node);
	struct page *page = NULL;
	unsigned int i;

	*order = min_t(unsigned int, *order, ilog2(wanted));
	while (*order && !(page = alloc_pages_node(node, GFP_LENT_RUN, *order)))
		--*order;
	if (!page)
		page = alloc_pages_node(node, GFP_LENT, 0);
	if (!page)
		return 0;

	split_page(page, *order);
	for (i = 0; i < 1U << *order; i++)
		pages[i] = page + i;
	return i;
}

struct page **ocm_memory_alloc(unsigned int nr_pages)
{
	unsigned int have = 0, order = RUN_ORDER, added;
	struct page **pages;

	pages = kvmalloc_array(nr_pages, sizeof(*pages), GFP_LENT);
	if (!pages)
		return NULL;

	for (; have < nr_pages; have += added) {
		added = 0;
		/* Check the reserve before each run, since others allocate too. */
		if (si_mem_available() - memory_reserve() >= (long)(nr_pages - have))
			added = memory_alloc_run(pages + have, nr_pages - have, &order);
		if (!added) {
			ocm_memory_free(pages, have);
			return NULL;
		}
		cond_resched();
	}
	return pages;
}

void ocm_memory_copy(struct page **to, struct page **from, unsigned int nr_pages)
{
	unsigned int i;

	for (i = 0; i < nr_pages; i++) {
		memcpy_page(to[i], 0, from[i], 0, PAGE_SIZE);
		cond_resched();
	}
}

void ocm_memory_free(struct page **pages, unsigned int nr_pages)
{
	release_pages(pages, nr_pages);
	kvfree(pages);
}

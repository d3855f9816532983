// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lent pages cannot be moved or reclaimed, so each NUMA node keeps a reserve for the programs
 * that are bound to it. Only the zones that can hold such pages count.
 */
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "cluster/config.h"
#include "compat.h"
#include "donor/memory.h"

#define GFP_TRY_HARD	(GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)
#define GFP_IF_FREE	((GFP_KERNEL & ~__GFP_RECLAIM) | __GFP_ZERO | __GFP_NOWARN)
#define RUN_ORDER	get_order(SZ_2M)
/* Once reclaim and compaction have failed to make a run, they get this long a rest. */
#define COMPACT_PAUSE	HZ
/* CPUs that zero the pages of one request. */
#define MAX_SLICES	4U

/* A part of a request, which starts at a whole run. */
struct memory_slice {
	struct work_struct work;
	struct completion done;
	int preferred;			/* NUMA node */
	struct page **pages;
	unsigned int wanted;
	unsigned int have;
};

static unsigned long compact_after[MAX_NUMNODES];

/* As si_mem_available(), for the zones of one node that GFP_KERNEL can use. In pages. */
static long memory_node_available(int nid, long *total)
{
	struct pglist_data *pgdat = NODE_DATA(nid);
	long free = 0, cache = 0, low = 0, slab;
	int i;

	*total = 0;
	for (i = 0; i <= ZONE_NORMAL; i++) {
		struct zone *zone = &pgdat->node_zones[i];
		long managed = zone_managed_pages(zone);
		long kept = high_wmark_pages(zone) + zone->lowmem_reserve[ZONE_NORMAL];

		if (!managed)
			continue;
		*total += managed;
		free += zone_page_state(zone, NR_FREE_PAGES) - min(kept, managed) -
			zone_page_state(zone, NR_FREE_CMA_PAGES);
		cache += zone_page_state(zone, NR_ZONE_ACTIVE_FILE) +
			 zone_page_state(zone, NR_ZONE_INACTIVE_FILE);
		low += low_wmark_pages(zone);
	}
	/* This counter is in pages, despite its name. */
	slab = max(atomic_long_read(&pgdat->vm_stat[NR_SLAB_RECLAIMABLE_B]), 0L);
	return max(free + cache - min(cache / 2, low) + slab - min(slab / 2, low), 0L);
}

/* What lending leaves available on a node of @total pages. */
static long memory_reserve(long total)
{
	return max(total / 20, min_t(long, total / 4, SZ_64M >> PAGE_SHIFT));
}

void ocm_memory_balance(u64 *spare, u64 *needed)
{
	long kept = 0, over = 0, total;
	int nid;

	/* A sum, since borrowers cannot choose on which node the pages that they return lie. */
	for_each_node_state(nid, N_MEMORY) {
		over += memory_node_available(nid, &total);
		kept += memory_reserve(total);
	}
	over -= kept;

	*spare = over > 0 ? (u64)over << PAGE_SHIFT : 0;
	/* Hysteresis: a donor that has just lent all it can must not ask for it back at once. */
	*needed = -over > kept / 4 ? (u64)-over << PAGE_SHIFT : 0;
}

/*
 * Picks @preferred while half of it is available, and then the emptiest of @nodes.
 * NUMA_NO_NODE if all are down to their reserves.
 */
static int memory_pick_node(const nodemask_t *nodes, int preferred)
{
	int nid, best = NUMA_NO_NODE;
	long best_share = -1;

	for_each_node_mask(nid, *nodes) {
		long total, available = memory_node_available(nid, &total), share;

		if (!total || available <= memory_reserve(total))
			continue;
		if (nid == preferred && available > total / 2)
			return nid;
		share = available * 1024 / total;
		if (share > best_share) {
			best_share = share;
			best = nid;
		}
	}
	return best;
}

/* A card can map a whole run with one entry, so that is worth reclaim and compaction. */
static struct page *memory_alloc_pages(int nid, unsigned int order)
{
	bool compact = order == RUN_ORDER && time_after(jiffies, READ_ONCE(compact_after[nid]));
	gfp_t gfp = compact || !order ? GFP_TRY_HARD : GFP_IF_FREE;
	struct page *page = alloc_pages_node(nid, gfp | __GFP_THISNODE, order);

	if (!page && compact)
		WRITE_ONCE(compact_after[nid], jiffies + COMPACT_PAUSE);
	return page;
}

/* Picks a node before each run, since others allocate too. */
static void memory_slice_fill(struct memory_slice *slice)
{
	nodemask_t nodes = node_states[N_MEMORY];	/* that have not failed at this order */
	unsigned int order = RUN_ORDER, i;

	while (slice->have < slice->wanted) {
		int nid = memory_pick_node(&nodes, slice->preferred);
		struct page *page;

		/* The order only falls: a size that failed on every node will fail again. */
		if (nid == NUMA_NO_NODE) {
			if (!order--)
				return;
			nodes = node_states[N_MEMORY];
			continue;
		}
		order = min_t(unsigned int, order, ilog2(slice->wanted - slice->have));
		page = memory_alloc_pages(nid, order);
		if (page) {
			split_page(page, order);
			for (i = 0; i < 1U << order; i++)
				slice->pages[slice->have++] = page + i;
		} else {
			node_clear(nid, nodes);
		}
		cond_resched();
	}
}

static void memory_slice_work(struct work_struct *work)
{
	struct memory_slice *slice = container_of(work, struct memory_slice, work);

	memory_slice_fill(slice);
	complete(&slice->done);
}

/* Fills the slices side by side. It never waits for a worker to start, which takes memory. */
static void memory_slices_fill(struct memory_slice *slices, unsigned int count)
{
	unsigned int i;

	for (i = 1; i < count; i++) {
		init_completion(&slices[i].done);
		INIT_WORK_ONSTACK(&slices[i].work, memory_slice_work);
		queue_work(ocm_system_unbound_wq, &slices[i].work);
	}
	memory_slice_fill(slices);
	for (i = 1; i < count; i++) {
		if (cancel_work(&slices[i].work))
			memory_slice_fill(&slices[i]);
		else
			wait_for_completion(&slices[i].done);
		destroy_work_on_stack(&slices[i].work);
	}
}

struct page **ocm_memory_alloc(unsigned int nr_pages)
{
	unsigned int runs = nr_pages >> RUN_ORDER, have = 0, i;
	unsigned int count = clamp(min(runs, num_online_cpus()), 1U, MAX_SLICES);
	unsigned int each = (runs / count) << RUN_ORDER;
	int preferred = READ_ONCE(ocm_card_node);
	struct memory_slice slices[MAX_SLICES];
	struct page **pages;
	u64 spare, needed;

	ocm_memory_balance(&spare, &needed);
	if (spare < PFN_PHYS(nr_pages))
		return NULL;
	pages = kvmalloc_array(nr_pages, sizeof(*pages), GFP_TRY_HARD);
	if (!pages)
		return NULL;

	/* The card does nearly all accesses. A software provider leaves them to the CPUs. */
	if (preferred == NUMA_NO_NODE)
		preferred = numa_mem_id();
	for (i = 0; i < count; i++)
		slices[i] = (struct memory_slice){
			.preferred = preferred,
			.pages = pages + i * each,
			.wanted = i + 1 < count ? each : nr_pages - i * each,
		};
	memory_slices_fill(slices, count);

	for (i = 0; i < count; i++)
		have += slices[i].have;
	if (have == nr_pages)
		return pages;
	for (i = 0; i < count; i++)
		release_pages(slices[i].pages, slices[i].have);
	kvfree(pages);
	return NULL;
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

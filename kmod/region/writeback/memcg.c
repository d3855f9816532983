// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cgroup.h>
#include <linux/mm.h>

#include "compat.h"
#include "region/writeback/memcg.h"

#ifdef CONFIG_MEMCG
/*
 * A cgroup's statistics are not exported and can be seconds old, so read the sizes of its LRU
 * lists. Either the classic or the multi-generational lists are in use, never both.
 */
static long memcg_file_pages(struct mem_cgroup_per_node *node, long *unevictable)
{
	long pages = 0;
	int zone;

	for (zone = 0; zone < MAX_NR_ZONES; zone++) {
		*unevictable += READ_ONCE(node->lru_zone_size[zone][LRU_UNEVICTABLE]);
		pages += READ_ONCE(node->lru_zone_size[zone][LRU_INACTIVE_FILE]);
		pages += READ_ONCE(node->lru_zone_size[zone][LRU_ACTIVE_FILE]);
#ifdef CONFIG_LRU_GEN
		for (int gen = 0; gen < MAX_NR_GENS; gen++)
			pages += READ_ONCE(node->lruvec.lrugen.nr_pages[gen][LRU_GEN_FILE][zone]);
#endif
	}
	return pages;
}

static long memcg_limit(struct mem_cgroup *memcg)
{
	return min(READ_ONCE(memcg->memory.max), READ_ONCE(memcg->memory.high));
}

static long memcg_measure_headroom(struct mem_cgroup *memcg, long *unevictable)
{
	long limit = memcg_limit(memcg);
	struct cgroup_subsys_state *css;
	long other;
	int nid;

	*unevictable = 0;
	if (limit >= totalram_pages())
		return OCM_HEADROOM_UNLIMITED;

	other = page_counter_read(&memcg->memory);
	rcu_read_lock();
	css_for_each_descendant_pre(css, &memcg->css)
		for_each_node_state(nid, N_MEMORY)
			other -= memcg_file_pages(mem_cgroup_from_css(css)->nodeinfo[nid],
						  unevictable);
	rcu_read_unlock();
	return limit - clamp(other, 0L, limit);
}
#endif

long ocm_memcg_headroom(struct mem_cgroup *memcg, long *unevictable)
{
#ifdef CONFIG_MEMCG
	if (memcg)
		return memcg_measure_headroom(memcg, unevictable);
#endif
	*unevictable = global_node_page_state(NR_UNEVICTABLE);
	return si_mem_available();
}

long ocm_memcg_free(struct mem_cgroup *memcg)
{
	long pages;
	int nid;

#ifdef CONFIG_MEMCG
	if (memcg)
		return memcg_limit(memcg) - (long)page_counter_read(&memcg->memory);
#endif
	pages = global_zone_page_state(NR_FREE_PAGES);
	for_each_node_state(nid, N_MEMORY)
		pages -= READ_ONCE(NODE_DATA(nid)->totalreserve_pages);
	return pages;
}

bool ocm_memcg_limit_is_soft(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	if (memcg)
		return memcg_limit(memcg) < READ_ONCE(memcg->memory.max);
#endif
	return false;
}

/*
 * Sets the shrinker's bit directly. The exported way is to put an object that is charged to the
 * cgroup on a list_lru, but with cgroup.memory=nokmem no object is charged.
 */
void ocm_memcg_attach_shrinker(struct mem_cgroup *memcg, struct shrinker *shrinker)
{
#ifdef CONFIG_MEMCG
	int nid;

	/* Reclaim calls no shrinker for a removed cgroup. */
	if (!memcg || !mem_cgroup_online(memcg))
		return;
	rcu_read_lock();
	for_each_node_state(nid, N_MEMORY)
		ocm_shrinker_info_set(rcu_dereference(memcg->nodeinfo[nid]->shrinker_info),
				      shrinker->id);
	rcu_read_unlock();
#endif
}

/* On newer kernels a folio does not keep its cgroup alive, but moves to the parent. */
struct mem_cgroup *ocm_memcg_of_folio(struct folio *folio)
{
	struct mem_cgroup *memcg = NULL;

#ifdef CONFIG_MEMCG
	rcu_read_lock();
	do {
		memcg = folio_memcg(folio);
	} while (memcg && !css_tryget(&memcg->css));
	rcu_read_unlock();
#endif
	return memcg;
}

bool ocm_memcg_has_current(struct mem_cgroup *memcg)
{
	return !memcg || (current->mm && mm_match_cgroup(current->mm, memcg));
}

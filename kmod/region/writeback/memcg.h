/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Helpers for memory cgroups. A NULL memcg stands for the whole machine: it replaces the root
 * cgroup, and is the parent of the topmost cgroups.
 */
#ifndef OCM_REGION_WRITEBACK_MEMCG_H
#define OCM_REGION_WRITEBACK_MEMCG_H

#include <linux/memcontrol.h>

#define OCM_HEADROOM_UNLIMITED	(LONG_MAX / 16)

/*
 * Returns @memcg's headroom: how many pages of page cache fit under its own limit, beside its
 * other memory. Unevictable pages count as other memory; sets *@unevictable to their number.
 */
long ocm_memcg_headroom(struct mem_cgroup *memcg, long *unevictable);

/* How many pages can be added under @memcg's own limit before reclaim starts. */
long ocm_memcg_free(struct mem_cgroup *memcg);

/* Whether that limit is memory.high, which charges can exceed. */
bool ocm_memcg_limit_is_soft(struct mem_cgroup *memcg);

/* Makes reclaim in @memcg call @shrinker. */
void ocm_memcg_attach_shrinker(struct mem_cgroup *memcg, struct shrinker *shrinker);

/* Returns the cgroup that @folio is charged to now, for mem_cgroup_put(). It may be the root. */
struct mem_cgroup *ocm_memcg_of_folio(struct folio *folio);

/* Whether the caller is in @memcg or below. */
bool ocm_memcg_has_current(struct mem_cgroup *memcg);

static inline struct mem_cgroup *ocm_memcg_nonroot(struct mem_cgroup *memcg)
{
	return memcg && parent_mem_cgroup(memcg) ? memcg : NULL;
}

static inline struct mem_cgroup *ocm_memcg_parent(struct mem_cgroup *memcg)
{
	return ocm_memcg_nonroot(parent_mem_cgroup(memcg));
}

static inline bool ocm_memcg_is_removed(struct mem_cgroup *memcg)
{
	return memcg && !mem_cgroup_online(memcg);
}

static inline void ocm_memcg_get(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	if (memcg)
		css_get(&memcg->css);
#endif
}

#endif

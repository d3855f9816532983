// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the module cannot do without. Each #line names a feature, in the words that the user is
 * told: the compiler then prints that name in place of the file's.
 */

#line 1 "needs a 64-bit architecture"
#include <linux/build_bug.h>
#include <linux/types.h>
static_assert(sizeof(long) == 8);

#line 1 "needs C11 for modules (Linux 5.18)"
static_assert(__STDC_VERSION__ >= 201112L);

#line 1 "needs HMAC with SHA-256 (CONFIG_CRYPTO_HMAC, CONFIG_CRYPTO_SHA256)"
static_assert(IS_ENABLED(CONFIG_CRYPTO_HMAC) && IS_ENABLED(CONFIG_CRYPTO_SHA256));

#line 1 "needs folios in the page cache (Linux 6.0)"
#include <linux/pagemap.h>
#include <linux/rmap.h>
HAS_FIELD(address_space_operations, dirty_folio);
HAS_FIELD(address_space_operations, migrate_folio);
HAS(folio_maybe_dma_pinned);
EXPORTS(filemap_add_folio);
EXPORTS(filemap_get_folios);
EXPORTS(folio_end_writeback);
EXPORTS(folio_mkclean);

#line 1 "needs large folios in the page cache (Linux 5.18)"
HAS(mapping_large_folio_support);

#line 1 "needs the functions with which a module maps and unmaps an inode of its own"
#include <linux/file.h>
#include <linux/mount.h>
EXPORTS(alloc_anon_inode);
EXPORTS(alloc_file_pseudo);
EXPORTS(filemap_map_pages);
EXPORTS(may_umount_tree);
EXPORTS(unmap_mapping_pages);
EXPORTS(vma_set_file);

#line 1 "needs shrinkers for each memory cgroup (Linux 5.13)"
#include <linux/memcontrol.h>
#ifdef CONFIG_MEMCG
HAS_FIELD(mem_cgroup_per_node, shrinker_info);
HAS_FIELD(mem_cgroup_per_node, lru_zone_size);
#endif

#line 1 "needs the block layer (CONFIG_BLOCK)"
static_assert(IS_ENABLED(CONFIG_BLOCK));

#line 1 "needs netlink groups that only administrators can join"
#include <net/genetlink.h>
HAS_FIELD(genl_multicast_group, flags);

#line 1 "needs RDMA (CONFIG_INFINIBAND)"
#include <rdma/rw.h>
EXPORTS(ib_map_mr_sg);
EXPORTS(rdma_rw_ctx_init);

#line 1 "needs the RDMA connection manager (CONFIG_INFINIBAND_ADDR_TRANS)"
#include <rdma/rdma_cm.h>
EXPORTS(rdma_connect);
EXPORTS(rdma_lock_handler);

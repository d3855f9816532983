/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The tags of an encrypted extent's pages. Like page tables they are kept in tables, each made by
 * the first write to one of its pages. A snapshot shares the tables, which are copied on write.
 */
#ifndef OCM_STORE_TAGS_H
#define OCM_STORE_TAGS_H

#include "store/cipher.h"

struct mem_cgroup;
struct ocm_extent;

unsigned int ocm_tags_nr_tables(u32 extent_length);

/* Lets ocm_tags_set() work on [@start, @end), which the caller is writing. Takes the lock. */
int ocm_tags_prepare(struct ocm_extent *extent, u32 start, u32 end, struct mem_cgroup *memcg);

/* These need the extent's lock, unless nobody else has the extent. */

/* Without @tags, the pages get none. */
void ocm_tags_set(struct ocm_extent *extent, u32 start, u32 end, const struct ocm_tag *tags);
/* Returns false if the page at @offset has none: it was never written, or that failed. */
bool ocm_tags_get(struct ocm_extent *extent, u32 offset, struct ocm_tag *tag);
void ocm_tags_share(struct ocm_extent *extent, struct ocm_extent *to);
void ocm_tags_drop(struct ocm_extent *extent);

#endif

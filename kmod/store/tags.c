// SPDX-License-Identifier: GPL-2.0-only
#include <linux/pfn.h>
#include <linux/slab.h>

#include "store/internal.h"

struct ocm_tag_table {
	refcount_t ref;			/* extents; only a sole owner changes @tag */
	struct ocm_tag tag[];
};

#define TABLE_TAGS	((u32)((SZ_4K - sizeof(struct ocm_tag_table)) / sizeof(struct ocm_tag)))

unsigned int ocm_tags_nr_tables(u32 extent_length)
{
	return DIV_ROUND_UP(PFN_DOWN(extent_length), TABLE_TAGS);
}

static void tags_put_table(struct ocm_tag_table *table)
{
	if (table && refcount_dec_and_test(&table->ref))
		kfree(table);
}

static bool tags_table_is_own(const struct ocm_tag_table *table)
{
	return table && refcount_read(&table->ref) == 1;
}

static int tags_own_table(struct ocm_extent *extent, u32 index, struct mem_cgroup *memcg)
{
	u32 count = min(PFN_DOWN(extent->length) - index * TABLE_TAGS, TABLE_TAGS);
	struct ocm_tag_table **slot = &extent->tags[index], *table;
	bool own;

	spin_lock_bh(&extent->lock);
	own = tags_table_is_own(*slot);
	spin_unlock_bh(&extent->lock);
	if (own)
		return 0;

	table = ocm_io_alloc(memcg, struct_size(table, tag, count));
	if (!table)
		return -ENOMEM;
	refcount_set(&table->ref, 1);
	memset(table->tag, 0, flex_array_size(table, tag, count));

	spin_lock_bh(&extent->lock);
	if (!tags_table_is_own(*slot)) {
		if (*slot)
			memcpy(table->tag, (*slot)->tag, flex_array_size(table, tag, count));
		swap(*slot, table);
	}
	spin_unlock_bh(&extent->lock);
	tags_put_table(table);
	return 0;
}

int ocm_tags_prepare(struct ocm_extent *extent, u32 start, u32 end, struct mem_cgroup *memcg)
{
	u32 index = PFN_DOWN(start) / TABLE_TAGS, last = PFN_DOWN(end - 1) / TABLE_TAGS;
	int err = 0;

	for (; !err && index <= last; index++)
		err = tags_own_table(extent, index, memcg);
	return err;
}

void ocm_tags_set(struct ocm_extent *extent, u32 start, u32 end, const struct ocm_tag *tags)
{
	u32 page;

	lockdep_assert_held(&extent->lock);

	for (page = PFN_DOWN(start); page < PFN_DOWN(end); page++)
		extent->tags[page / TABLE_TAGS]->tag[page % TABLE_TAGS] =
			tags ? *tags++ : (struct ocm_tag){};
}

bool ocm_tags_get(struct ocm_extent *extent, u32 offset, struct ocm_tag *tag)
{
	struct ocm_tag_table *table = extent->tags[PFN_DOWN(offset) / TABLE_TAGS];

	lockdep_assert_held(&extent->lock);

	*tag = table ? table->tag[PFN_DOWN(offset) % TABLE_TAGS] : (struct ocm_tag){};
	return tag->nonce;
}

void ocm_tags_share(struct ocm_extent *extent, struct ocm_extent *to)
{
	unsigned int i;

	for (i = 0; extent->cipher && i < ocm_tags_nr_tables(extent->length); i++) {
		to->tags[i] = extent->tags[i];
		if (to->tags[i])
			refcount_inc(&to->tags[i]->ref);
	}
}

void ocm_tags_drop(struct ocm_extent *extent)
{
	unsigned int i;

	for (i = 0; extent->cipher && i < ocm_tags_nr_tables(extent->length); i++) {
		tags_put_table(extent->tags[i]);
		extent->tags[i] = NULL;
	}
}

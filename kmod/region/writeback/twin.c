// SPDX-License-Identifier: GPL-2.0-only

#include <linux/highmem.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "region/writeback/budget.h"
#include "region/writeback/twin.h"

#define TWIN_GFP	(GFP_NOFS | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
#define TWIN_OPEN	XA_MARK_1
#define PAGE_WORDS	(PAGE_SIZE / sizeof(u64))
#define LOW_BITS	0x7f7f7f7f7f7f7f7fULL

/* The top bit of each byte that is not zero. */
static u64 nonzero_bytes(u64 word)
{
	return (((word & LOW_BITS) + LOW_BITS) | word) & ~LOW_BITS;
}

/* Bit N for the byte at address N, if that is not zero. */
static u8 bytes_to_bits(u64 word)
{
	return nonzero_bytes(le64_to_cpu((__force __le64)word)) * 0x0002040810204081ULL >> 56;
}

/* All of the byte at address N for each bit N. */
static u64 bits_to_bytes(u8 bits)
{
	u64 spread = bits * 0x0101010101010101ULL & 0x8040201008040201ULL;

	return (__force u64)cpu_to_le64((nonzero_bytes(spread) >> 7) * 0xff);
}

/*
 * Charged like the page, so that it takes from the room of that page's budget.
 * A cgroup that is full of locked pages must still be able to store to them.
 */
static struct page *twin_alloc(struct mem_cgroup *memcg)
{
	u8 *unsent = kzalloc(OCM_TWIN_MASK_SIZE, TWIN_GFP);
	struct page *twin = NULL;

	if (!unsent)
		return NULL;
	if (memcg) {
		struct mem_cgroup *old = set_active_memcg(memcg);

		twin = alloc_page(TWIN_GFP | __GFP_ACCOUNT);
		set_active_memcg(old);
	}
	twin = twin ?: alloc_page(TWIN_GFP);
	if (twin)
		set_page_private(twin, (unsigned long)unsent);
	else
		kfree(unsent);
	return twin;
}

static void twin_free(struct page *twin)
{
	kfree(ocm_twin_unsent(twin));
	set_page_private(twin, 0);
	__free_page(twin);
}

static int twin_open(struct ocm_wb *wb, struct folio *folio, pgoff_t index)
{
	struct xarray *twins = &wb->region->twins;
	struct page *twin;
	int err;

	/* A write that ends now either sees the mark or has taken its twin away. */
	xa_lock_bh(twins);
	twin = xa_load(twins, index);
	__xa_set_mark(twins, index, TWIN_OPEN);
	xa_unlock_bh(twins);
	if (twin)
		return 0;

	twin = twin_alloc(wb->budget->memcg);
	if (!twin)
		return -ENOMEM;
	copy_highpage(twin, folio_file_page(folio, index));

	xa_lock_bh(twins);
	err = __xa_insert(twins, index, twin, TWIN_GFP);
	__xa_set_mark(twins, index, TWIN_OPEN);
	xa_unlock_bh(twins);
	if (err)
		twin_free(twin);
	return err;
}

int ocm_twin_prepare(struct ocm_wb *wb, struct folio *folio, u16 pages)
{
	pgoff_t base = round_down(folio->index, OCM_BLOCK_PAGES);
	int err = 0;

	for (; pages && !err; pages &= pages - 1)
		err = twin_open(wb, folio, base + __ffs(pages));
	return err;
}

static void twin_take_changes(struct page *twin, struct page *page)
{
	u64 *then = page_address(twin), *now = page_address(page);
	u8 *unsent = ocm_twin_unsent(twin);
	unsigned int i;

	for (i = 0; i < PAGE_WORDS; i++) {
		/* A device may be storing to it. */
		u64 word = READ_ONCE(now[i]);

		if (word == then[i])
			continue;
		unsent[i] |= bytes_to_bits(word ^ then[i]);
		then[i] = word;
	}
}

u16 ocm_twin_seal(struct ocm_region *region, struct folio *folio, bool pinned, struct bio_vec *vec)
{
	unsigned long index;
	struct page *twin;
	u16 pages = 0;

	xa_for_each_range(&region->twins, index, twin, folio->index, folio_next_index(folio) - 1) {
		twin_take_changes(twin, folio_file_page(folio, index));
		if (!pinned) {
			xa_lock_bh(&region->twins);
			__xa_clear_mark(&region->twins, index, TWIN_OPEN);
			xa_unlock_bh(&region->twins);
		}
		vec[index % OCM_BLOCK_PAGES].bv_page = twin;
		pages |= ocm_block_mask(index, 1);
	}
	return pages;
}

void ocm_twin_written(struct ocm_region *region, unsigned long nr, unsigned long pages)
{
	struct xarray *twins = &region->twins;
	unsigned int i;

	xa_lock_bh(twins);
	for_each_set_bit(i, &pages, OCM_BLOCK_PAGES) {
		pgoff_t index = (nr << OCM_BLOCK_ORDER) + i;

		if (xa_get_mark(twins, index, TWIN_OPEN))
			memset(ocm_twin_unsent(xa_load(twins, index)), 0, OCM_TWIN_MASK_SIZE);
		else
			twin_free(__xa_erase(twins, index));
	}
	xa_unlock_bh(twins);
}

/* Puts to neighbouring bytes share the bytes of the bitmap at their ends. */
static void flag_unsent(struct page *twin, size_t at, size_t end, bool unsent)
{
	u8 *bitmap = ocm_twin_unsent(twin);

	while (at < end) {
		size_t whole = at % BITS_PER_BYTE ? 0 : (end - at) / BITS_PER_BYTE;

		if (whole)
			memset(bitmap + at / BITS_PER_BYTE, unsent ? U8_MAX : 0, whole);
		else if (unsent)
			set_bit_le(at, bitmap);
		else
			clear_bit_le(at, bitmap);
		at += whole * BITS_PER_BYTE ?: 1;
	}
}

void ocm_twin_sent(struct ocm_region *region, u64 start, size_t length)
{
	u64 end = start + length;
	unsigned long index;
	struct page *twin;

	xa_lock_bh(&region->twins);
	xa_for_each_range(&region->twins, index, twin, start >> PAGE_SHIFT, (end - 1) >> PAGE_SHIFT) {
		u64 base = (u64)index << PAGE_SHIFT;

		flag_unsent(twin, max(start, base) - base, min_t(u64, end - base, PAGE_SIZE), false);
	}
	xa_unlock_bh(&region->twins);
}

void ocm_twin_replace(struct ocm_region *region, u64 start, size_t length,
		      const struct iov_iter *from)
{
	u64 end = start + length;
	unsigned long index;
	struct page *twin;

	xa_for_each_range(&region->twins, index, twin, start >> PAGE_SHIFT, (end - 1) >> PAGE_SHIFT) {
		u64 at = max_t(u64, start, index << PAGE_SHIFT);
		size_t offset = offset_in_page(at), size = min_t(u64, end - at, PAGE_SIZE - offset);
		struct iov_iter part = *from;

		flag_unsent(twin, offset, offset + size, true);
		iov_iter_advance(&part, at - start);
		WARN_ON_ONCE(copy_page_from_iter(twin, offset, size, &part) != size);
	}
}

/* Threads and devices go on storing to the word's other bytes. */
static void merge_word(u64 *word, u64 then, u64 fresh, u8 unsent)
{
	u64 old = READ_ONCE(*word), ours;

	do {
		ours = bits_to_bytes(bytes_to_bits(old ^ then) | unsent);
	} while (!try_cmpxchg(word, &old, (old & ours) | (fresh & ~ours)));
}

void ocm_twin_merge(struct ocm_region *region, struct folio *folio, pgoff_t index,
		    struct page *fresh)
{
	struct page *twin = xa_load(&region->twins, index), *page = folio_file_page(folio, index);
	u64 *now = page_address(page), *theirs = page_address(fresh);
	u64 *then = twin ? page_address(twin) : now;
	unsigned int i;

	for (i = 0; i < PAGE_WORDS; i++) {
		if (then[i] == theirs[i])
			continue;
		if (twin)
			merge_word(&now[i], then[i], theirs[i], ocm_twin_unsent(twin)[i]);
		WRITE_ONCE(then[i], theirs[i]);
	}
	flush_dcache_page(page);
}

void ocm_twin_forget(struct ocm_region *region, pgoff_t first, pgoff_t last)
{
	unsigned long index;
	struct page *twin;

	xa_for_each_range(&region->twins, index, twin, first, last) {
		xa_erase_bh(&region->twins, index);
		twin_free(twin);
		cond_resched();
	}
}
